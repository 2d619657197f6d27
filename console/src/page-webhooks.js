import { duration, number } from "./format.js";
import { link } from "./links.js";
import { listTable } from "./table.js";
import { webhookFormButton } from "./webhook-form.js";
import { webhookStatus } from "./webhook-state.js";
import { card, code } from "./widgets.js";

/** @type {Column<Api.Webhook>[]} */
const COLUMNS = [
  ["Name", (it) => link("webhook", it.name)],
  ["State", webhookStatus],
  ["URL", (it) => code(it.url)],
  ["Delivered", (it) => number(it.delivered), "number"],
  ["Failed", (it) => number(it.failed), "number"],
  ["Lag", (it) => duration(it.lag_ms), "number"],
];

/** @type {Render} */
export async function webhooksPage() {
  return {
    title: "Webhooks",
    summary: "Where events are sent, signed by the Standard Webhooks specification.",
    actions: webhookFormButton(),
    pollMs: 5000,
    body: card(
      null,
      await listTable("admin/webhooks", {}, COLUMNS, "None yet. Register your backend to hear of each purchase."),
    ),
  };
}
