import assert from "node:assert/strict";
import { app, eventually, scenario } from "./operator.js";

export function overviewTests() {
  scenario("the charts add up to the events, in each span", async (operator) => {
    const { events } = await app.get("admin/overview");
    const chart = (name) => operator.page.getByRole("figure", { name });
    for (const [span, bars] of [
      ["Day", 48],
      ["Month", 30],
      ["Hour", 60],
    ]) {
      await operator.follow(span);
      await operator.sees(`committed, past ${span.toLowerCase()}`);
      assert.equal(await chart("Backlog").locator(".bar").count(), bars);
      assert.equal(await chart("Purchases").locator(".figure").textContent(), String(events["purchase.granted"]));
      assert.equal(await chart("Transfers").locator(".figure").textContent(), String(events["transfer.committed"]));
    }
    await operator.follow("1 open bank difference");
    await operator.seesTitle("Bank statements");
  });

  scenario("the checklist says what is missing, and Apple's test arrives", async (operator) => {
    await app.buy({ customer_id: "early", product_id: "not.defined" });
    const { advice } = (await app.get("admin/overview")).checklist.find((item) => item.id === "products");
    await operator.open("set-up");
    await operator.sees(advice, operator.main.getByRole("listitem").filter({ hasText: "To do" }));
    await operator.press("Ask Apple for a test notification");
    await operator.sees("Apple's test notification has arrived.");
  });

  scenario("events are paged newest first, and each can be found by its id", async (operator) => {
    const sequences = async () => (await operator.main.locator("td.number").allTextContents()).map(Number);
    await operator.open("events", { upto: 27 });
    assert.deepEqual(
      await sequences(),
      Array.from({ length: 25 }, (_, index) => 27 - index),
    );
    await operator.press("Next");
    await operator.sees("Page 2");
    assert.deepEqual(await sequences(), [2, 1]);
    await operator.press("Previous");
    await eventually("the first page", async () => (await sequences())[0] === 27);
    const [first] = (await app.get("events?limit=1")).data;
    await operator.search(first.id);
    await operator.follow("1");
    await operator.seesTitle(first.type);
    assert.deepEqual(JSON.parse(await operator.main.locator("pre").textContent()), first.data);
  });
}
