// The report of anything that asks Apple: a reconciliation, an import, an order look-up or a test notification.

import { get, path, post } from "./api.js";
import { html } from "./dom.js";
import { number, words } from "./format.js";
import { href, idOf, link } from "./links.js";
import { OWNED_PURCHASE_COLUMNS } from "./purchase-columns.js";
import { differencesTable, REPORT_POLL_MS, reportState } from "./report.js";
import { go } from "./router.js";
import { table } from "./table.js";
import { callout, card, facts, figures, status, time } from "./widgets.js";

/** @type {Column<Api.Difference>[]} */
const COLUMNS = [
  ["Kind", (it) => words(it.kind)],
  ["State", (it) => status(it.repaired ? "repaired" : "unrepaired")],
  ["Customer", (it) => link("customer", it.customer_id)],
  [
    "Transaction",
    ({ transaction_id }) =>
      transaction_id && html("a", { href: href("purchases", { transaction_id }) }, transaction_id),
  ],
  ["Detail", (it) => `${it.line ? `Line ${it.line}: ` : ""}${it.detail}`],
];

/**
 * @param {string} collection
 * @param {string} page
 * @param {object} body
 * @returns {Promise<import("./actions.js").Outcome>}
 */
export async function startRun(collection, page, body) {
  const { id } = await post(`admin/${collection}`, body);
  return () => go(page, { id });
}

/**
 * @param {string} collection
 * @param {string} kind
 * @returns {Render}
 */
export const runPage = (collection, kind) => async (params) => {
  const route = path`admin/${collection}/${idOf(params)}`;
  /** @type {Api.Run} */
  const run = await get(route, { limit: 1 });
  const compares = run.kind === "apple" || run.kind === "import";
  const checked = `${number(run.checked)}${run.total === null ? "" : ` of ${number(run.total)}`}`;
  return {
    kind,
    title: run.id,
    pollMs: run.status === "running" && REPORT_POLL_MS,
    body: [
      card(null, [
        facts({
          Status: status(run.status),
          Started: time(run.started_at),
          Finished: time(run.finished_at),
          "Calls to Apple": number(run.calls_to_apple),
        }),
        reportState(run, run.total),
      ]),
      run.kind === "test_notification" &&
        run.status === "done" &&
        callout("good", "Apple's test notification has arrived."),
      compares && figures({ Checked: checked, Repaired: number(run.repaired), Unrepaired: number(run.unrepaired) }),
      run.kind === "order_lookup" &&
        run.status === "done" &&
        card(
          "Purchases",
          table(run.purchases ?? [], OWNED_PURCHASE_COLUMNS, "Apple gave no purchases for this order."),
        ),
      (compares || run.differences.length > 0) && card("Differences", await differencesTable(route, COLUMNS)),
    ],
  };
};
