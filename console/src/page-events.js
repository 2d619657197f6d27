import { get } from "./api.js";
import { EVENT_COLUMNS, eventsUpTo } from "./event-list.js";
import { filters, input } from "./forms.js";
import { PAGE_SIZE, pagedTable } from "./table.js";
import { card } from "./widgets.js";

/** @type {Render} */
export async function eventsPage(params) {
  /** @type {Api.Overview} */
  const { last_sequence } = await get("admin/overview");
  const newest = Math.min(last_sequence, Number(params.get("upto")) || last_sequence);
  const events = await pagedTable(
    "events",
    (last) => eventsUpTo(Number(last ?? newest), PAGE_SIZE),
    EVENT_COLUMNS,
    "Nothing has happened yet.",
  );
  return {
    title: "Events",
    summary: "Everything that happened, newest first.",
    body: card(null, [
      filters(input("Up to sequence", "upto", { type: "number", min: 1, value: params.get("upto") })),
      events,
    ]),
  };
}
