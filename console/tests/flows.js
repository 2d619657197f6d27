import assert from "node:assert/strict";
import { standIn } from "./app.js";
import { app, eventually, scenario } from "./operator.js";

/** A saga whose only participant is down. */
async function waitingSaga(t, participant) {
  const service = await standIn(t, 500);
  await app.put(`admin/participants/${participant}`, { url: service.url });
  const { id } = await app.post("transactions", {
    kind: "saga",
    steps: [{ participant, action: "/do", compensate: "/undo" }],
  });
  await eventually("the first call", () => service.requests.length);
  return { service, id };
}

export function flowTests() {
  scenario("flows are filtered, and show each attempt", async (operator) => {
    await operator.open("flows");
    await operator.main.getByLabel("Kind").selectOption("bank_transfer");
    await operator.press("Filter");
    await operator.row("Saga").waitFor({ state: "detached" });
    await operator.row("north, south").getByRole("link").click();
    await operator.sees("25,000 EUR");
    assert.deepEqual(await operator.row("remit").locator(".badge").allTextContents(), ["Unknown", "Done"]);
  });

  scenario("a flow is retried until it is stuck, and ends once its participant is back", async (operator, t) => {
    const { service, id } = await waitingSaga(t, "flaky");
    await operator.open("flows", { participant: "flaky" });
    await operator.press("Retry this participant's calls");
    await operator.isTold("Retrying");
    await eventually("it to be stuck", async () => (await app.post(`admin/flows/${id}/retry`)).stuck);
    await operator.open("overview");
    await operator.follow("1 stuck flow");
    await operator.follow(id);
    await operator.sees("A participant is not answering.");
    await operator.press("Retry now");
    await operator.isTold("Its calls are due now.");
    service.status = 200;
    await app.post(`admin/flows/${id}/retry`);
    await operator.sees("Committed");
  });

  scenario("a flow is cancelled only once that is confirmed, and its undoing is settled", async (operator, t) => {
    const { id } = await waitingSaga(t, "gone");
    await operator.open("flow", { id });
    await operator.press("Cancel the flow");
    await operator.answer("Back");
    assert.equal((await app.get(`admin/flows/${id}`)).decision, null);
    await operator.press("Cancel the flow");
    await operator.answer("Roll it back");
    await operator.sees("compensate");
    await operator.press("Settle");
    await operator.answer("Settle", { Reason: "Their log shows it", Reply: "{" });
    await operator.sees("not JSON", operator.dialog);
    await operator.answer("Settle", { Reply: "" });
    await operator.sees("Rolled back");
    await operator.sees("Their log shows it");
  });

  scenario("a participant is paused and resumed, and a lock shows its holder", async (operator) => {
    await operator.open("participants");
    await operator.press("Pause", operator.row("cards"));
    await operator.answer("Pause");
    await operator.isTold("Paused.");
    assert.equal((await app.get("admin/participants/cards")).paused, true);
    await operator.press("Resume");
    await operator.isTold("Resumed.");
    assert.equal((await app.get("admin/participants/cards")).paused, false);

    const { token } = await app.post("locks/payroll/acquire", { owner: "worker-1", ttl_ms: 600_000 });
    await operator.open("locks");
    assert.match(await operator.row("payroll").textContent(), new RegExp(`worker-1.*exclusive, token ${token}`));
  });
}
