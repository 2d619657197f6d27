// Events as rows, each with a link to what it is about.

import { get } from "./api.js";
import { amount } from "./format.js";
import { link } from "./links.js";
import { time } from "./widgets.js";

/** @typedef {Api.TimelineItem} AnyEvent */

/**
 * The page for an event's `data.id`, by the subject of its type.
 * @type {Record<string, string>}
 */
const SUBJECT_PAGES = {
  account: "account",
  bank_transfer: "flow",
  import: "import",
  order: "flow",
  product: "products",
  reconciliation: "apple-run",
  statement: "statement",
  transaction: "flow",
  transfer: "transfer",
};

/** @param {AnyEvent} event */
export function subjectLink({ type, data }) {
  const page = SUBJECT_PAGES[type.split(".")[0]];
  return page ? link(page, data.id) : link("customer", data.customer_id);
}

/**
 * @param {AnyEvent} event
 * @returns {Child}
 */
export const gist = ({ data }) => data.product_id ?? data.entitlement ?? amount(data.amount, data.asset);

/** @type {Column<AnyEvent>[]} */
export const EVENT_COLUMNS = [
  ["Time", (event) => time(event.timestamp)],
  ["Event", (event) => link("event", String(event.sequence), event.type)],
  ["About", subjectLink],
  ["What", gist],
  ["Sequence", (event) => event.sequence, "number"],
];

/**
 * Newest first. The feed only runs forwards, but its sequence has no gaps.
 * @param {number} last
 * @param {number} count
 * @returns {Promise<Page<AnyEvent>>}
 */
export async function eventsUpTo(last, count) {
  if (last < 1) return { data: [], next: null };
  const after = Math.max(0, last - count);
  const { data } = await get("events", { after, limit: last - after });
  return { data: data.reverse(), next: after > 0 ? String(after) : null };
}
