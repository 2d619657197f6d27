import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { standIn } from "./app.js";
import { app, eventually, scenario } from "./operator.js";

function isSignedWith(secret, { headers, body }) {
  const hmac = createHmac("sha256", Buffer.from(secret.replace("whsec_", ""), "base64"));
  const signature = hmac.update(`${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${body}`).digest("base64");
  return headers["webhook-signature"].includes(signature);
}

async function takeSecret(operator) {
  const secret = await operator.dialog.locator("pre").textContent();
  await operator.press("Copy", operator.dialog);
  await operator.sees("Copied", operator.dialog);
  assert.equal(await operator.page.evaluate(() => navigator.clipboard.readText()), secret);
  await operator.answer("Done");
  await eventually("the secret to leave the page", async () => !(await operator.page.content()).includes(secret));
  return secret;
}

async function sendTest(operator, receiver) {
  const earlier = receiver.requests.length;
  await operator.press("Send a test");
  return eventually("the test", () => receiver.requests[earlier]);
}

export function webhookTests() {
  scenario("a webhook is registered, tested, given a new secret and deleted", async (operator, t) => {
    const receiver = await standIn(t, 200);
    await operator.open("webhooks");
    await operator.press("Register a webhook");
    await operator.answer("Register", {
      Name: "demo",
      URL: receiver.url,
      "Event types": "product.*\npurchase.grunted",
    });
    await operator.sees("has this name already", operator.dialog);
    await operator.answer("Register", { Name: "backend" });
    await operator.sees("No event has the type purchase.grunted", operator.dialog);
    const secret = await takeSecret(operator);
    await operator.follow("backend");
    assert.ok(isSignedWith(secret, await sendTest(operator, receiver)));
    await operator.sees("Delivered", operator.row("webhook.test"));

    await operator.press("Rotate the secret");
    await operator.answer("Rotate");
    const rotated = await takeSecret(operator);
    assert.notEqual(rotated, secret);
    assert.ok(isSignedWith(rotated, await sendTest(operator, receiver)));

    await operator.press("Delete");
    await operator.answer("Delete");
    await operator.seesTitle("Webhooks");
    assert.ok((await app.get("admin/webhooks")).data.every((webhook) => webhook.name !== "backend"));
  });

  scenario(
    "an edit keeps the pause and the limits and drops no header unasked, and events are replayed",
    async (operator, t) => {
      const receiver = await standIn(t, 200);
      await app.put("admin/webhooks/edited", { url: receiver.url, headers: { "x-token": "old" }, max_attempts: 7 });
      await operator.open("webhook", { id: "edited" });
      await operator.press("Pause");
      await operator.answer("Pause");
      await operator.isTold("Paused.");
      await operator.press("Edit");
      await operator.answer("Save", { "Event types": "product.updated" });
      await operator.sees("Give the header “x-token” a value", operator.dialog);
      await operator.answer("Save", { Headers: "x-token: new:one" });
      await operator.isTold("Saved.");
      const { paused, max_attempts, types } = await app.get("admin/webhooks/edited");
      assert.deepEqual([paused, max_attempts, types], [true, 7, ["product.updated"]]);
      await operator.press("Resume");
      await operator.isTold("Resumed.");
      await operator.press("Replay");
      await operator.answer("Replay", { "After sequence": "0" });
      const first = await eventually("the first event", () =>
        receiver.requests.find((it) => JSON.parse(it.body).sequence === 1),
      );
      assert.equal(first.headers["x-token"], "new:one");
      await app.remove("admin/webhooks/edited");
    },
  );

  scenario("dead letters are retried one by one, all at once, and from their webhook", async (operator, t) => {
    const receiver = await standIn(t, 500);
    await app.put("admin/webhooks/broken", { url: receiver.url, types: ["product.*"], max_attempts: 1 });
    async function makeDeadLetter() {
      receiver.status = 500;
      await app.post("admin/webhooks/broken/test");
      await eventually("a dead letter", async () => (await app.get("admin/dead-letters")).data.length);
      receiver.status = 200;
    }
    const delivered = (count) =>
      eventually("the delivery", async () => (await app.get("admin/webhooks/broken")).delivered === count);

    await makeDeadLetter();
    await operator.open("overview");
    await operator.sees("The webhook broken is failing");
    await operator.follow("1 dead letter");
    await operator.press("Retry", operator.row("500"));
    await operator.sees("No task has been given up.");
    await delivered(1);

    await makeDeadLetter();
    await operator.open("dead-letters");
    await operator.press("Retry all");
    await operator.answer("Retry");
    await delivered(2);

    await makeDeadLetter();
    await operator.open("webhook", { id: "broken", failed: true });
    assert.deepEqual(await operator.card("Attempts").locator(".badge").allTextContents(), [
      "Failed",
      "Failed",
      "Failed",
    ]);
    await operator.press("Retry failures");
    await delivered(3);
    await app.remove("admin/webhooks/broken");
  });
}
