import { number, UNITS_NOTE } from "./format.js";
import { filters, input } from "./forms.js";
import { link } from "./links.js";
import { listTable } from "./table.js";
import { card } from "./widgets.js";

/** @type {Column<Api.Balance>[]} */
const COLUMNS = [
  ["Account", (it) => link("account", it.id)],
  ["Asset", (it) => it.asset],
  ["Balance", (it) => number(it.balance), "number"],
  ["Held", (it) => number(it.held), "number"],
  ["Available", (it) => number(it.available), "number"],
];

/** @type {Render} */
export async function accountsPage(params) {
  const [prefix, asset] = [params.get("prefix"), params.get("asset")];
  return {
    title: "Accounts",
    summary: UNITS_NOTE,
    body: card(null, [
      filters(input("Id starts with", "prefix", { value: prefix }), input("Asset", "asset", { value: asset })),
      await listTable("balances", { prefix, asset }, COLUMNS, "No account matches."),
    ]),
  };
}
