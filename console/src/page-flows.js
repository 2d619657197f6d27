import { actionButton, retrying } from "./actions.js";
import { post } from "./api.js";
import { words } from "./format.js";
import { choices, filters, input, select } from "./forms.js";
import { link } from "./links.js";
import { flowStatus } from "./page-flow.js";
import { listTable } from "./table.js";
import { card, time } from "./widgets.js";

/** @type {Column<Api.Flow>[]} */
const COLUMNS = [
  ["Flow", (flow) => link("flow", flow.id)],
  ["Kind", (flow) => words(flow.kind)],
  ["Status", flowStatus],
  ["Participants", (flow) => [...new Set(flow.steps.map((step) => step.participant ?? "the ledger"))].join(", ")],
  ["Started", (flow) => time(flow.created_at)],
];

/** @type {[string, string][]} */
const AGES = [
  ["", "Any age"],
  ["60000", "A minute"],
  ["3600000", "An hour"],
  ["86400000", "A day"],
];

/** @type {Render} */
export async function flowsPage(params) {
  const { status, kind, participant, older_than_ms } = Object.fromEntries(params);
  const retry = async () => retrying(await post("admin/flows/retry", { participant }), "call");
  return {
    title: "Flows",
    summary: "Sagas, commits, bank transfers and orders, newest first.",
    actions: actionButton(participant ? "Retry this participant's calls" : "Retry all waiting calls", retry),
    body: card(null, [
      filters(
        select("Status", "status", choices("Any", ["pending", "stuck", "committed", "rolled_back"]), status),
        select("Kind", "kind", choices("Any", ["saga", "two_phase", "three_phase", "bank_transfer", "order"]), kind),
        input("Participant", "participant", { value: participant }),
        select("Older than", "older_than_ms", AGES, older_than_ms),
      ),
      await listTable("admin/flows", { status, kind, participant, older_than_ms }, COLUMNS, "No flow matches."),
    ]),
  };
}
