import { get, path } from "./api.js";
import { amount, number, UNITS_NOTE } from "./format.js";
import { idOf, link } from "./links.js";
import { table } from "./table.js";
import { card, facts, json, note, status, time } from "./widgets.js";

/** @type {Column<Api.TransferLeg>[]} */
const COLUMNS = [
  ["From", (leg) => link("account", leg.from)],
  ["To", (leg) => link("account", leg.to)],
  ["Amount", (leg) => amount(leg.amount, leg.asset), "number"],
  ["Held", (leg) => number(leg.held_amount), "number"],
  ["Reversed", (leg) => number(leg.reversed_amount), "number"],
];

/** @type {Render} */
export async function transferPage(params) {
  /** @type {Api.Transfer} */
  const transfer = await get(path`transfers/${idOf(params)}`);
  return {
    kind: "Transfer",
    title: idOf(params),
    body: [
      card(
        null,
        facts({
          Status: status(transfer.expired ? "expired" : transfer.status),
          Made: time(transfer.created_at),
          "Hold ends": time(transfer.expires_at),
          Reference: transfer.reference,
          Reverses: link("transfer", transfer.reverses),
          Flow: link("flow", transfer.flow_id),
        }),
      ),
      card("Legs", [table(transfer.legs, COLUMNS), note(UNITS_NOTE)]),
      transfer.metadata && card("Metadata", json(transfer.metadata)),
    ],
  };
}
