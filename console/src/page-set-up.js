import { actionButton } from "./actions.js";
import { get } from "./api.js";
import { html } from "./dom.js";
import { href } from "./links.js";
import { startRun } from "./page-run.js";
import { badge, card, items, note, progress } from "./widgets.js";

/**
 * Where a step is done, if that is in the console.
 * @type {Record<string, string>}
 */
const STEP_PAGES = {
  products: "products",
  purchase: "purchases",
  reconciliation: "reconciliation",
  webhook: "webhooks",
};

/** @type {Render} */
export async function setUpPage() {
  /** @type {Api.Overview} */
  const { checklist } = await get("admin/overview");
  const done = checklist.filter((item) => item.done).length;
  const steps = items(
    checklist.map((item) => [
      item.done ? badge("good", "Done") : badge("warn", "To do"),
      [
        STEP_PAGES[item.id] ? html("a", { href: href(STEP_PAGES[item.id]) }, item.title) : item.title,
        item.advice && note(item.advice),
      ],
    ]),
  );
  return {
    title: "Set-up",
    summary: `${done} of ${checklist.length} steps are done.`,
    actions: actionButton("Ask Apple for a test notification", () =>
      startRun("test-notifications", "test-notification", {}),
    ),
    body: card(null, [progress(done, checklist.length), steps]),
    pollMs: done < checklist.length && 5000,
  };
}
