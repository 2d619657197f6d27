// What Apple's and the banks' reports share.

import { get } from "./api.js";
import { PAGE_SIZE, pagedTable } from "./table.js";
import { callout, progress } from "./widgets.js";

export const REPORT_POLL_MS = 1000;

/**
 * @param {Api.Run | Api.Statement} report
 * @param {number | null} total
 */
export const reportState = (report, total) => [
  report.status === "running" && progress(report.checked, total),
  report.error && callout("bad", report.error),
];

/**
 * @template Row
 * @param {string} route
 * @param {Column<Row>[]} columns
 */
export function differencesTable(route, columns) {
  /** @param {string | undefined} after */
  async function load(after) {
    const { differences, next } = await get(route, { after, limit: PAGE_SIZE });
    return { data: differences, next };
  }
  return pagedTable(route, load, columns, "None found.");
}
