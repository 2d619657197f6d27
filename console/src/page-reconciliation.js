import { actionButton, dialogButton } from "./actions.js";
import { number } from "./format.js";
import { fileOf, input } from "./forms.js";
import { link } from "./links.js";
import { startRun } from "./page-run.js";
import { listTable } from "./table.js";
import { card, status, time } from "./widgets.js";

/** @type {Column<Api.Run>[]} */
const COLUMNS = [
  ["Started", (run) => link("apple-run", run.id, time(run.started_at))],
  ["Status", (run) => status(run.status)],
  ["Checked", (run) => number(run.checked), "number"],
  ["Repaired", (run) => number(run.repaired), "number"],
  ["Unrepaired", (run) => number(run.unrepaired), "number"],
];

/** @type {Render} */
export async function reconciliationPage() {
  const importButton = dialogButton("Import customers", {
    title: "Import customers",
    text: "Define your products and set credits_since first. An opening balance is paid once, and a later import cannot change it.",
    fields: () =>
      input("CSV file", "file", {
        type: "file",
        required: true,
        hint: "With the columns customer_id, transaction_id and any such as balance:coins.",
      }),
    confirm: "Import",
    act: (_, form) => startRun("imports", "import", fileOf(form)),
  });
  return {
    title: "Reconciliation",
    summary: "Each day Onceward compares its purchases with Apple's, and repairs what it missed.",
    actions: [
      importButton,
      actionButton("Reconcile now", () => startRun("reconciliations", "apple-run", { kind: "apple" }), "primary"),
    ],
    pollMs: 5000,
    body: card("Reports", await listTable("admin/reconciliations", {}, COLUMNS, "None has run yet.")),
  };
}
