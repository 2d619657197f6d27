import assert from "node:assert/strict";
import { standIn } from "./app.js";
import { app, DESKTOP, scenario } from "./operator.js";

const HOSTILE = `<img src=x onerror=alert(1)></td>"'/../#?a=%2F&b+ é${"W".repeat(40)}`;
const PHONE = { width: 360, height: 740 };

const overflow = (page) =>
  page.evaluate(() =>
    Math.max(...[...document.querySelectorAll("html, dialog")].map((it) => it.scrollWidth - it.clientWidth)),
  );
const focusedText = (page) => page.evaluate(() => document.activeElement.textContent);

/** Stores the hostile string wherever it can go, and gives the pages that then show it. */
async function plantHostileString(t) {
  const [id, segment] = [HOSTILE, encodeURIComponent(HOSTILE)];
  const { url } = await standIn(t, 200);
  await app.put(`admin/products/${segment}`, { entitlements: [id] });
  await app.buy({ customer_id: id, product_id: id });
  await app.put(`admin/customers/${segment}/entitlements/${segment}`, {
    active: true,
    until: "2099-01-01T00:00:00Z",
    reason: id,
  });
  await app.put(`accounts/${segment}`, { asset: "coins", allow_negative: true });
  const transfer = await app.post("transfers", {
    from: id,
    to: "shop",
    amount: 1,
    reference: id,
    metadata: { [id]: id },
  });
  await app.put(`admin/participants/${segment}`, { url, paused: true });
  const flow = await app.post("transactions", {
    kind: "saga",
    locks: [id],
    steps: [{ participant: id, action: "/do", compensate: "/undo" }],
  });
  await app.put(`admin/webhooks/${segment}`, { url, paused: true });
  const lists = ["overview", "products", "accounts", "flows", "participants", "locks", "webhooks", "events"];
  return [
    ...lists.map((name) => [name]),
    ...["customer", "account", "webhook"].map((name) => [name, { id }]),
    ["transfer", { id: transfer.id }],
    ["flow", { id: flow.id }],
    ["search", { q: id }],
  ];
}

export function presentationTests() {
  scenario("a hostile string stays text, fits the screen, and works as an id", async (operator, t) => {
    const { page, main } = operator;
    for (const [name, query] of await plantHostileString(t)) {
      await operator.open(name, query);
      assert.ok((await main.textContent()).includes(HOSTILE), `${name} shows it`);
      assert.equal(await main.locator("img").count(), 0, name);
      for (const size of [PHONE, DESKTOP]) {
        await page.setViewportSize(size);
        assert.equal(await overflow(page), 0, `${name} at ${size.width}`);
      }
    }
    await operator.follow(HOSTILE, main.getByRole("listitem").filter({ hasText: "Customer" }));
    await operator.sees("purchase.granted", operator.card("Timeline"));
    await operator.seesTitle(HOSTILE);
    await operator.open("webhook", { id: HOSTILE });
    await page.setViewportSize(PHONE);
    await operator.press("Delete");
    assert.equal(await overflow(page), 0);
    await operator.answer("Delete");
    await operator.seesTitle("Webhooks");
    assert.equal(await operator.row("onerror").count(), 0);
  });

  scenario("on a phone, the menu reaches every page and none overflows", async (operator) => {
    const { page } = operator;
    const menu = page.getByRole("navigation");
    const labels = await menu.getByRole("link").allTextContents();
    assert.ok(labels.length > 10);
    await page.setViewportSize(PHONE);
    for (const label of labels) {
      await operator.press("Menu", page);
      await operator.follow(label, menu);
      await page.locator("main:not([aria-busy])").getByRole("heading", { level: 1, name: label }).waitFor();
      assert.equal(await overflow(page), 0, label);
    }
  });

  scenario("the keyboard reads a chart, searches, and works a dialog", async (operator) => {
    const { page } = operator;
    const { keyboard } = page;
    async function tabTo(target) {
      for (let presses = 0; presses < 40; presses++) {
        await keyboard.press("Tab");
        if (await target.evaluate((it) => it === document.activeElement)) return;
      }
      assert.fail(`Tab never reached ${target}.`);
    }
    const plot = page.getByRole("slider", { name: "Purchases over time" });
    await tabTo(plot);
    await keyboard.press("Home");
    await keyboard.press("ArrowRight");
    assert.equal(await plot.getAttribute("aria-valuenow"), "1");
    await operator.sees(await plot.getAttribute("aria-valuetext"));

    await keyboard.press("/");
    await keyboard.type("buyer\n");
    await operator.sees("Found");
    await tabTo(operator.card("Found").getByRole("link"));
    await keyboard.press("Enter");
    await operator.sees("Entitlements");
    assert.equal(await focusedText(page), "buyer");

    await keyboard.press("Tab");
    await keyboard.press("Enter");
    await operator.dialog.waitFor();
    await keyboard.press("Escape");
    await operator.dialog.waitFor({ state: "detached" });
    await keyboard.press("Enter");
    await keyboard.type("beta/1");
    await tabTo(operator.dialog.getByLabel("Reason"));
    await keyboard.type("A tester\n");
    await operator.sees("beta/1", operator.card("Entitlements"));
    assert.equal(await focusedText(page), "Grant an entitlement");
  });

  scenario("it follows the system into the dark", async ({ page }) => {
    const brightness = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)));
    assert.ok((await brightness()) > 200);
    await page.emulateMedia({ colorScheme: "dark" });
    assert.ok((await brightness()) < 50);
  });
}
