import { actionButton } from "./actions.js";
import { get } from "./api.js";
import { html } from "./dom.js";
import { words } from "./format.js";
import { href, link } from "./links.js";
import { startRun } from "./page-run.js";
import { badge, card, items, note, row } from "./widgets.js";

/**
 * For the types that are not named as their page is.
 * @type {Record<string, string>}
 */
const HIT_PAGES = { participant: "participants", product: "products", reconciliation: "apple-run" };

/** @param {Api.SearchHit} hit */
function hitLink({ type, id }) {
  if (type === "unclaimed_purchase") return html("a", { href: href("purchases", { transaction_id: id }) }, id);
  return link(HIT_PAGES[type] ?? type, id);
}

/** @type {Render} */
export async function searchPage(params) {
  const q = params.get("q") ?? "";
  /** @type {Api.SearchResults} */
  const { data } = await get("admin/search", { q });
  const body = data.length
    ? card("Found", items(data.map((hit) => [badge("plain", words(hit.type)), hitLink(hit)])))
    : card("Nothing has this id", [
        note(
          "Only whole ids match. If it is the order id on a customer's invoice, Apple can say which purchases it holds.",
        ),
        row(
          actionButton(
            "Look up the order at Apple",
            () => startRun("order-lookups", "order-lookup", { order_id: q.trim() }),
            "primary",
          ),
          link("customer", q, "Open it as a new customer"),
        ),
      ]);
  return { kind: "Search", title: q, body };
}
