import assert from "node:assert/strict";
import { app, scenario } from "./operator.js";

export function customerTests() {
  scenario("a transaction id leads to its customer, their purchases and their wallet", async (operator) => {
    await operator.search((await app.get("customers/player")).purchases[0].transaction_id);
    await operator.follow("player");
    await operator.sees("Revoked", operator.row("coins.100", operator.card("Purchases")));
    await operator.sees("purchase.refunded", operator.card("Timeline"));
    await operator.sees("-250", operator.card("Balances"));
    await operator.follow("coins");
    await operator.seesTitle("customer:player:coins");
  });

  scenario("an unknown id is offered to Apple as an order", async (operator) => {
    await operator.search(" MT0000000 ");
    const asked = operator.page.waitForRequest("**/order-lookups");
    await operator.press("Look up the order at Apple");
    assert.deepEqual((await asked).postDataJSON(), { order_id: "MT0000000" });
    await operator.sees("Order look-up");
    await operator.sees("Finished");
  });

  scenario("an entitlement is granted and revoked by hand", async (operator) => {
    const access = async () => (await app.get("customers/guest")).entitlements.vip;
    await operator.open("customer", { id: "guest" });
    await operator.press("Grant an entitlement");
    await operator.answer("Grant", { Entitlement: "vip", "Until (UTC)": "2099-03-04T05:06", Reason: "An apology" });
    await operator.sees("An apology", operator.card("Timeline"));
    assert.equal(Date.parse((await access()).expires_at), Date.parse("2099-03-04T05:06Z"));
    await operator.press("Revoke");
    await operator.answer("Revoke", { Reason: "A mistake" });
    await operator.isTold("Revoked.");
    assert.ok(!(await access())?.active);
  });

  scenario("an unclaimed purchase is given to a customer", async (operator) => {
    await app.buyFromApple({ customer_id: "stranger", product_id: "pro.monthly", type: "offer_code", notify: true });
    await operator.open("purchases");
    await operator.press("Move", operator.row("Unclaimed"));
    await operator.answer("Move", { Customer: "claimant", Reason: "They wrote in" });
    await operator.sees("Every purchase has its customer.");
    assert.equal((await app.get("customers/claimant")).entitlements.pro.active, true);
  });

  scenario("products are defined and edited, and never overwritten by accident", async (operator) => {
    await app.buy({ customer_id: "miner", product_id: "gems.5", type: "consumable" });
    await operator.open("products");
    await operator.press("Define", operator.row("gems.5"));
    await operator.answer("Save", { Credits: "five gems" });
    await operator.sees("a colon and a whole number", operator.dialog);
    await operator.answer("Save", { Credits: "gems: 5" });
    await operator.press("Edit", operator.row("5 gems"));
    await operator.answer("Save", { Entitlements: "a, b\nc" });
    await operator.sees("a, b");
    const { credits, entitlements } = await app.get("admin/products/gems.5");
    assert.deepEqual([credits, entitlements], [{ gems: 5 }, ["a, b", "c"]]);

    await operator.press("Define a product");
    await operator.answer("Save", { "Product id": "gems.5" });
    await operator.sees("defined already", operator.dialog);
    await operator.answer("Save", { "Product id": "pass", Entitlements: "season", Days: "90" });
    await operator.sees("90", operator.row("season"));
  });
}
