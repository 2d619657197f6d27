import assert from "node:assert/strict";
import { app, scenario } from "./operator.js";

export function ledgerTests() {
  scenario("a statement is paged and filtered, and leads to its transfers", async (operator) => {
    await app.put("accounts/mint", { asset: "stars", allow_negative: true });
    await app.put("accounts/vault", { asset: "stars" });
    const transfers = Array.from({ length: 30 }, (_, index) => ({
      from: "mint",
      to: "vault",
      amount: 100,
      reference: `drop-${index}`,
      idempotency_key: `drop-${index}`,
    }));
    await app.post("transfers/batch", { transfers });
    await operator.open("accounts");
    await operator.main.getByLabel("Id starts with").fill("vau");
    await operator.press("Filter");
    await operator.row("mint").waitFor({ state: "detached" });
    await operator.follow("vault");
    await operator.seesTitle("vault");
    assert.equal(await operator.fact("Balance"), "3,000");
    assert.equal(await operator.row("drop-").count(), 25);
    await operator.press("Next");
    await operator.row("drop-29").getByRole("link").first().click();
    await operator.sees("100 stars", operator.card("Legs"));
    assert.equal(await operator.fact("Reference"), "drop-29");
    await operator.page.goBack();
    await operator.main.getByLabel("Before").fill("2001-01-01");
    await operator.press("Filter");
    await operator.sees("No entries.");
  });
}
