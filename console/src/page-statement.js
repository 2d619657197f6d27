import { get, path } from "./api.js";
import { BANK_DIFFERENCE_COLUMNS } from "./bank-differences.js";
import { number, UNITS_NOTE } from "./format.js";
import { idOf, link } from "./links.js";
import { differencesTable, REPORT_POLL_MS, reportState } from "./report.js";
import { callout, card, facts, figures, note, status, time } from "./widgets.js";

/** @param {Api.Statement} statement */
export const period = ({ from, to }) => (from === to ? from : `${from} to ${to}`);

/** @type {Render} */
export async function statementPage(params) {
  const route = path`admin/statements/${idOf(params)}`;
  /** @type {Api.Statement} */
  const report = await get(route, { limit: 1 });
  return {
    kind: "Bank statement",
    title: report.id,
    pollMs: report.status === "running" && REPORT_POLL_MS,
    body: [
      card(null, [
        facts({
          Status: status(report.status),
          Bank: link("participants", report.bank),
          Account: report.account ?? "The whole bank",
          Covers: period(report),
          Started: time(report.started_at),
          Finished: time(report.finished_at),
        }),
        reportState(report, report.lines),
        report.notes.map((text) => callout("plain", text)),
      ]),
      figures({
        Checked: `${number(report.checked)} of ${number(report.lines)}`,
        Matched: number(report.matched),
        Repaired: number(report.repaired),
        Unrepaired: number(report.unrepaired),
      }),
      card("Differences", [await differencesTable(route, BANK_DIFFERENCE_COLUMNS), note(UNITS_NOTE)]),
    ],
  };
}
