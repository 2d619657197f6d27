// Tables, whole or a page at a time.

import { get } from "./api.js";
import { html, nodes } from "./dom.js";
import { messageOf } from "./format.js";
import { callout, note } from "./widgets.js";

export const PAGE_SIZE = 25;

/**
 * The cursors that led to each table's page, kept so that a refresh stays on it.
 * @type {Map<string, string[]>}
 */
const trails = new Map();

export const forgetPaging = () => trails.clear();

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 * @param {string} empty
 */
export function table(rows, columns, empty = "None.") {
  if (rows.length === 0) return note(empty);
  const headings = columns.map(([heading, , kind]) =>
    html("th", { scope: "col", class: kind, "aria-label": !heading && "Actions" }, heading),
  );
  const cells = (/** @type {Row} */ row) =>
    columns.map(([heading, cell, kind]) => {
      const content = nodes(cell(row));
      return html("td", { "data-heading": heading, class: content.length ? kind : "blank" }, html("div", {}, content));
    });
  return html(
    "table",
    {},
    html("thead", {}, html("tr", {}, headings)),
    html(
      "tbody",
      {},
      rows.map((row) => html("tr", {}, cells(row))),
    ),
  );
}

/**
 * @template Row
 * @param {string} name Tells the tables of one page apart.
 * @param {(after: string | undefined) => Promise<Page<Row>>} load
 * @param {Column<Row>[]} columns
 * @param {string} empty
 */
export async function pagedTable(name, load, columns, empty) {
  const container = html("div", { class: "stack" });

  /** @param {string[]} trail */
  async function show(trail) {
    const { data, next } = await load(trail.at(-1));
    // An action may have taken the last row of this page.
    if (data.length === 0 && trail.length > 0 && !container.isConnected) return show(trail.slice(0, -1));
    const pager = html(
      "div",
      { class: "row end" },
      note(`Page ${trail.length + 1}`),
      turner("Previous", trail.length ? trail.slice(0, -1) : null),
      turner("Next", next ? [...trail, next] : null),
    );
    container.replaceChildren(...nodes([table(data, columns, empty), (next || trail.length > 0) && pager]));
  }

  /**
   * @param {string} label
   * @param {string[] | null} trail
   */
  function turner(label, trail) {
    async function click() {
      if (!trail) return;
      try {
        await show(trail);
        if (container.isConnected) trails.set(name, trail);
        [...container.querySelectorAll("button")].findLast((button) => button.textContent === label)?.focus();
      } catch (error) {
        container.querySelector(":scope > .callout")?.remove();
        container.append(callout("bad", messageOf(error)));
      }
    }
    // A disabled button would drop the keyboard's focus at either end.
    return html("button", { click, "aria-disabled": !trail && "true" }, label);
  }

  await show(trails.get(name) ?? []);
  return container;
}

/**
 * One of the API's lists.
 * @template Row
 * @param {string} route
 * @param {Query} query
 * @param {Column<Row>[]} columns
 * @param {string} empty
 */
export function listTable(route, query, columns, empty) {
  return pagedTable(route, (after) => get(route, { ...query, after, limit: PAGE_SIZE }), columns, empty);
}
