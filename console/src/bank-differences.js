import { dialogButton } from "./actions.js";
import { path, post } from "./api.js";
import { html } from "./dom.js";
import { amount, words } from "./format.js";
import { reasonInput } from "./forms.js";
import { href } from "./links.js";
import { note, row, status, time } from "./widgets.js";

/** @param {Api.BankDifference} difference */
function closeButton({ id, detail }) {
  return dialogButton("Close", {
    title: "Close this difference?",
    text: `${detail} Closing it moves no money, and cannot be undone.`,
    fields: reasonInput,
    confirm: "Close it",
    act: ({ reason }) => post(path`admin/bank-differences/${id}/close`, { reason }).then(() => "Closed."),
  });
}

/** @type {Column<Api.BankDifference>[]} */
export const BANK_DIFFERENCE_COLUMNS = [
  ["Difference", (it) => [words(it.kind), note(it.detail), it.reason && note(`Closed: ${it.reason}`)]],
  ["State", (it) => status(it.repaired ? "repaired" : it.status)],
  ["Bank", (it) => [it.bank, note(it.account), note(time(it.booked_on))]],
  // A bank may quote a voucher that is no flow of ours.
  ["Voucher", (it) => it.voucher && html("a", { href: href("search", { q: it.voucher }) }, it.voucher)],
  ["We moved", (it) => amount(it.expected, it.asset), "number"],
  ["It booked", (it) => amount(it.booked, it.asset), "number"],
  ["", (it) => it.status === "open" && row(closeButton(it))],
];
