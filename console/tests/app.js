// The built app, with the demo's stand-ins and sample data.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer } from "node:http";
import { basename, dirname } from "node:path";
import { fileURLToPath } from "node:url";

export const ADMIN_KEY = "demo-admin-key";
const ROOT = fileURLToPath(new URL("../../", import.meta.url));

/** Listens on a free loopback port. */
export async function serve(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  const address = `127.0.0.1:${server.address().port}`;
  const close = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  return { address, url: `http://${address}`, close };
}

/** A webhook's receiver or a flow's participant, which answers with whatever its `status` is. */
export async function standIn(test, status) {
  const service = { status, requests: [] };
  const { url, close } = await serve(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    service.requests.push({ headers: request.headers, body });
    response.writeHead(service.status).end("{}");
  });
  test.after(close);
  return Object.assign(service, { url });
}

function untilServing(demo) {
  let output = "";
  return new Promise((resolve, reject) => {
    const collect = (chunk) => (output += chunk).includes("Ctrl-C") && resolve(output);
    demo.stdout.on("data", collect);
    demo.stderr.on("data", collect);
    demo.on("error", reject).on("exit", () => reject(new Error(`The demo stopped:\n${output}`)));
  });
}

export async function startApp() {
  const { address, url, close } = await serve();
  await close();
  // With CI set, the demo would exit after its walk.
  const demo = spawn(`${ROOT}target/debug/demo`, { cwd: ROOT, env: { ...process.env, CI: "", LISTEN: address } });
  process.on("exit", () => demo.kill());
  const output = await untilServing(demo);
  const storeUrl = /curl -s (\S+)\/purchases/.exec(output)[1];
  const stateFolder = dirname(/Its log is (.+)\. Buy/.exec(output)[1]);

  async function call(method, route, body) {
    const headers = {
      authorization: `Bearer ${ADMIN_KEY}`,
      ...(method === "POST" && { "idempotency-key": randomUUID() }),
    };
    const reply = await fetch(`${url}/v1/${route}`, { method, headers, body: JSON.stringify(body) });
    const answer = await reply.json();
    assert.ok(reply.ok, `${method} ${route}: ${answer.detail}`);
    return answer;
  }

  async function buyFromApple(order) {
    return (await fetch(`${storeUrl}/purchases`, { method: "POST", body: JSON.stringify(order) })).json();
  }

  return {
    url,
    get: (route) => call("GET", route),
    put: (route, body) => call("PUT", route, body),
    post: (route, body) => call("POST", route, body),
    remove: (route) => call("DELETE", route),
    buyFromApple,
    buy: async (order) => call("POST", "receipts", await buyFromApple(order)),
    async stop() {
      demo.kill();
      await once(demo, "exit");
      if (basename(stateFolder).startsWith("state-"))
        rmSync(stateFolder, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
