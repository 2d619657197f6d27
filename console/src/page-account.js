import { get, path } from "./api.js";
import { number, UNITS_NOTE } from "./format.js";
import { filters, input } from "./forms.js";
import { idOf, link } from "./links.js";
import { listTable } from "./table.js";
import { badge, card, figures, status, time } from "./widgets.js";

/** @type {Column<Api.Entry>[]} */
const COLUMNS = [
  ["Transfer", (it) => link("transfer", it.transfer_id, time(it.timestamp))],
  ["Counterparty", (it) => link("account", it.counterparty)],
  ["Reference", (it) => it.reference],
  ["Amount", (it) => `${it.amount > 0 ? "+" : ""}${number(it.amount)}`, "number"],
  ["Balance", (it) => number(it.balance), "number"],
];

/** @type {Render} */
export async function accountPage(params) {
  const route = path`accounts/${idOf(params)}`;
  /** @type {Api.Account} */
  const account = await get(route);
  const [from, to] = [params.get("from"), params.get("to")];
  const period = { from: from && `${from}T00:00:00Z`, to: to && `${to}T00:00:00Z` };
  return {
    kind: "Account",
    title: account.id,
    summary: UNITS_NOTE,
    actions: [
      account.frozen && status("frozen"),
      account.allow_negative && badge("plain", "May go negative"),
      link("customer", /^customer:(.+):[^:]+$/.exec(account.id)?.[1], "Its customer"),
    ],
    body: [
      figures({
        Asset: account.asset,
        Balance: number(account.balance),
        Held: number(account.held),
        Available: number(account.available),
      }),
      card("Statement", [
        filters(
          input("From", "from", { type: "date", value: from }),
          input("Before", "to", { type: "date", value: to }),
        ),
        await listTable(`${route}/entries`, period, COLUMNS, "No entries."),
      ]),
    ],
  };
}
