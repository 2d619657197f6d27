import { dialogButton } from "./actions.js";
import { path, post } from "./api.js";
import { BANK_DIFFERENCE_COLUMNS } from "./bank-differences.js";
import { html } from "./dom.js";
import { number, UNITS_NOTE } from "./format.js";
import { choices, fileOf, input, select } from "./forms.js";
import { link } from "./links.js";
import { period } from "./page-statement.js";
import { go } from "./router.js";
import { listTable } from "./table.js";
import { card, status, tabs, time } from "./widgets.js";

/** @type {Column<Api.Statement>[]} */
const COLUMNS = [
  ["Started", (it) => link("statement", it.id, time(it.started_at))],
  ["Bank", (it) => it.bank],
  ["Status", (it) => status(it.status)],
  ["Covers", period],
  ["Lines", (it) => number(it.lines), "number"],
  ["Unrepaired", (it) => number(it.unrepaired), "number"],
];

/** @type {Render} */
export async function banksPage(params) {
  const [differences, statements] = await Promise.all([
    listTable("admin/bank-differences", { status: params.get("status") }, BANK_DIFFERENCE_COLUMNS, "None."),
    listTable("admin/statements", {}, COLUMNS, "No statement has been reconciled."),
  ]);
  return {
    title: "Bank statements",
    summary: `Each is held against the bank transfers. ${UNITS_NOTE}`,
    actions: [fetchButton(), uploadButton()],
    pollMs: 5000,
    body: [
      card("Differences", differences, tabs("status", { open: "Open", closed: "Closed" })),
      card("Reports", statements),
    ],
  };
}

const bankInput = () => input("Bank", "bank", { required: true, hint: "Its name as a participant." });
const dayInputs = () => [input("First day", "from", { type: "date" }), input("Last day", "to", { type: "date" })];
const opening =
  (/** @type {Api.Statement} */ { id }) =>
  () =>
    go("statement", { id });

function fetchButton() {
  return dialogButton("Fetch from a bank", {
    title: "Fetch a statement",
    text: "The bank needs a statement_path. Without days, it is asked for yesterday and today.",
    fields: () => [bankInput(), dayInputs()],
    confirm: "Fetch",
    act: async ({ bank, from, to }) =>
      opening(await post(path`admin/participants/${bank}/statements/fetch`, { from: from || null, to: to || null })),
  });
}

function uploadButton() {
  const options = () =>
    html(
      "div",
      { class: "stack" },
      dayInputs(),
      input("Account", "account", { hint: "Of rows that name none." }),
      input("Asset", "asset", { hint: "Of rows that name none." }),
      input("Decimal places", "decimals", {
        type: "number",
        min: 0,
        max: 18,
        hint: "Of an asset that is not a currency.",
      }),
      select("Decimal mark", "decimal_mark", choices("As the file shows", ["point", "comma"])),
      select("Date order", "date_order", choices("As the file shows", ["day_first", "month_first"])),
      select("Covers", "whole_bank", [
        ["", "As the file shows"],
        ["true", "The whole bank"],
      ]),
    );
  return dialogButton(
    "Upload a statement",
    {
      title: "Upload a statement",
      fields: () => [
        bankInput(),
        input("File", "file", { type: "file", required: true, hint: "CSV or camt.053." }),
        html("details", {}, html("summary", {}, "What the file does not say"), options()),
      ],
      confirm: "Upload",
      act: async ({ bank, ...query }, form) =>
        opening(await post(path`admin/participants/${bank}/statements`, fileOf(form), { query })),
    },
    "primary",
  );
}
