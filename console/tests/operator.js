// One browser tab on the console, and the things that an operator does in it.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { ADMIN_KEY, startApp } from "./app.js";

const PATIENCE_MS = 30_000;
export const DESKTOP = { width: 1280, height: 800 };

export let app;
let browser;
let context;

function findChromium() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const found = names
    .flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)))
    .find(existsSync);
  assert.ok(found, `None of ${names.join(", ")} is on PATH.`);
  return found;
}

export function useAppAndBrowser() {
  before(async () => {
    browser = await chromium.launch({ executablePath: findChromium() });
    context = await browser.newContext({ viewport: DESKTOP, permissions: ["clipboard-read", "clipboard-write"] });
    context.setDefaultTimeout(PATIENCE_MS);
    app = await startApp();
  });
  after(() => Promise.all([browser?.close(), app?.stop()]));
}

export async function eventually(what, check) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(50)) {
    const result = await check();
    if (result) return result;
  }
  assert.fail(`Gave up waiting for ${what}.`);
}

class Operator {
  constructor(page) {
    this.page = page;
    this.main = page.locator("main");
    this.dialog = page.getByRole("dialog");
  }

  async signIn(key = ADMIN_KEY) {
    await this.page.getByLabel("Admin key").fill(key);
    await this.page.keyboard.press("Enter");
  }

  drawn() {
    return this.page.locator(".shell main:not([aria-busy]) h1").waitFor();
  }

  async open(name, query = {}) {
    await this.page.evaluate(
      (hash) =>
        new Promise((resolve) => {
          if (location.hash === hash) location.hash = "#/";
          addEventListener("hashchange", () => resolve(), { once: true });
          location.hash = hash;
        }),
      `#/${name}?${new URLSearchParams(query)}`,
    );
    await this.drawn();
  }

  async search(text) {
    await this.page.getByRole("searchbox").fill(text);
    await this.page.keyboard.press("Enter");
    await this.sees("Search");
  }

  card(name) {
    return this.page.getByRole("region", { name, exact: true });
  }

  row(text, within = this.main) {
    return within.locator("tbody tr", { hasText: text });
  }

  sees(text, within = this.main) {
    return within.getByText(text).first().waitFor();
  }

  seesTitle(name) {
    return this.page.getByRole("heading", { level: 1, name, exact: true }).waitFor();
  }

  isTold(text) {
    return this.sees(text, this.page.getByRole("status"));
  }

  press(name, within = this.main) {
    return within.getByRole("button", { name, exact: true }).click();
  }

  follow(name, within = this.main) {
    return within.getByRole("link", { name, exact: true }).first().click();
  }

  /** Fills in the open dialog by label, and confirms it. */
  async answer(confirm, values = {}) {
    for (const [label, value] of Object.entries(values)) {
      const field = this.dialog.getByLabel(label, { exact: true });
      if (value.file)
        await field.setInputFiles({ name: "file.csv", mimeType: "text/csv", buffer: Buffer.from(value.file) });
      else await field.fill(value);
    }
    await this.press(confirm, this.dialog);
  }

  fact(name) {
    return this.main.locator(`dt:text-is("${name}") + dd`).first().textContent();
  }
}

/** A test in a new tab. It also fails on any script error, console error or violation of the content policy. */
export function scenario(name, steps, { signedIn = true } = {}) {
  test(name, async (t) => {
    const page = await context.newPage();
    t.after(() => page.close());
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => {
      // Chromium logs each refusal by the API, which the page handles.
      const isRefusal = /status of 4\d\d/.test(message.text()) && message.location().url.includes("/v1/");
      if (message.type() === "error" && !isRefusal) faults.push(message.text());
    });
    await page.addInitScript(() =>
      addEventListener("securitypolicyviolation", (event) => console.error(event.violatedDirective)),
    );
    await page.goto(`${app.url}/console/`);
    const operator = new Operator(page);
    if (signedIn) await operator.signIn().then(() => operator.drawn());
    await steps(operator, t);
    assert.deepEqual(faults, []);
  });
}
