import assert from "node:assert/strict";
import { app, scenario } from "./operator.js";

export function reconciliationTests() {
  scenario("Apple's reports show what was repaired, and a new one runs to its end", async (operator) => {
    await operator.open("reconciliation");
    await operator.main.locator("tbody a").last().click();
    await operator.sees("refunded", operator.row("Missing refund"));
    await operator.open("reconciliation");
    await operator.press("Reconcile now");
    await operator.sees("Finished");
    const [run] = (await app.get("admin/reconciliations")).data;
    await operator.seesTitle(run.id);
    assert.equal(await operator.fact("Checked"), String(run.checked));
  });

  scenario("a CSV file is imported, after a bad one is refused", async (operator) => {
    await operator.open("reconciliation");
    await operator.press("Import customers");
    const refusal = operator.page.waitForResponse("**/imports");
    await operator.answer("Import", {
      "CSV file": { file: "customer_id,transaction_id,balance:coins\nmover,,2E+15\n" },
    });
    await operator.sees((await (await refusal).json()).detail, operator.dialog);
    await operator.answer("Import", { "CSV file": { file: "customer_id,transaction_id,balance:coins\nmover,,40\n" } });
    await operator.sees("Finished");
    assert.equal(await operator.fact("Checked"), "1 of 1");
    assert.deepEqual((await app.get("customers/mover")).balances, { coins: 40 });
  });

  scenario("a bank's statement is uploaded, and its difference closed", async (operator) => {
    await operator.open("banks");
    await operator.press("Upload a statement");
    await operator.dialog.getByText("What the file does not say").click();
    await operator.answer("Upload", {
      Bank: "north",
      File: { file: "date,account,amount\n2020-01-02,fees,-12.34\n" },
      Asset: "EUR",
    });
    await operator.sees("Finished");
    await operator.press("Close", operator.row("-1,234 EUR"));
    await operator.answer("Close it", { Reason: "A monthly fee" });
    await operator.isTold("Closed.");
    await operator.open("banks");
    assert.equal(await operator.row("-1,234 EUR").count(), 0);
    await operator.follow("Closed");
    await operator.sees("A monthly fee", operator.row("-1,234 EUR"));
  });

  scenario("a statement is fetched from a bank", async (operator) => {
    await operator.open("banks");
    await operator.press("Fetch from a bank");
    await operator.answer("Fetch", { Bank: "south" });
    await operator.sees("Finished");
    await operator.sees("2,500 EUR", operator.row("Amount differs"));
  });
}
