import assert from "node:assert/strict";
import { request } from "node:http";
import { ADMIN_KEY, serve } from "./app.js";
import { app, scenario } from "./operator.js";

const stored = (page) => page.evaluate(() => [Object.values(sessionStorage), localStorage.length, document.cookie]);

export function accessTests() {
  scenario(
    "only the admin key signs in, and only the tab keeps it",
    async (operator) => {
      const { page } = operator;
      for (const key of ["wrong", "demo-app-key"]) {
        const { detail } = await (
          await fetch(`${app.url}/v1/admin/overview`, { headers: { authorization: `Bearer ${key}` } })
        ).json();
        await operator.signIn(key);
        await operator.sees(detail);
      }
      assert.deepEqual(await stored(page), [[], 0, ""]);
      await operator.signIn();
      await operator.seesTitle("Overview");
      await page.reload();
      await operator.seesTitle("Overview");
      assert.deepEqual(await stored(page), [[ADMIN_KEY], 0, ""]);
      await operator.press("Sign out", page);
      await operator.seesTitle("Sign in");
      assert.deepEqual(await stored(page), [[], 0, ""]);
    },
    { signedIn: false },
  );

  scenario("a key that stops working is asked for again, and the page is kept", async (operator) => {
    await operator.page.evaluate(() => {
      sessionStorage.setItem(sessionStorage.key(0), "rotated");
      location.hash = "#/locks";
    });
    await operator.signIn();
    await operator.seesTitle("Locks");
  });

  scenario(
    "it works under a path prefix",
    async (operator, t) => {
      const outside = [];
      const proxy = await serve((incoming, response) => {
        if (!incoming.url.startsWith("/money/")) outside.push(incoming.url);
        const forward = (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers));
        incoming.pipe(
          request(
            app.url + incoming.url.replace("/money", ""),
            { method: incoming.method, headers: incoming.headers },
            forward,
          ),
        );
      });
      t.after(proxy.close);
      await operator.page.goto(`${proxy.url}/money/console/#/customer?id=buyer`);
      await operator.signIn();
      await operator.sees("purchase.granted");
      assert.deepEqual(outside, []);
    },
    { signedIn: false },
  );

  scenario("what cannot be shown says why", async (operator) => {
    await operator.open("nowhere");
    await operator.seesTitle("No such page");
    const refusal = operator.page.waitForResponse("**/v1/accounts/absent");
    await operator.open("account", { id: "absent" });
    await operator.sees((await (await refusal).json()).detail);
    await app.put("accounts/absent", { asset: "coins" });
    await operator.press("Try again");
    await operator.seesTitle("absent");
    await operator.open("webhook", { id: ".." });
    await operator.sees("cannot put the id");
  });
}
