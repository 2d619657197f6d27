// Charges a customer's coins for an order, once, however often it is run: charge.js ORDER CUSTOMER AMOUNT

import { setTimeout as sleep } from "node:timers/promises";

const { ONCEWARD_URL: url, ONCEWARD_API_KEY: apiKey } = process.env;
const [order, customer, amount] = process.argv.slice(2);
if (!url || !apiKey || !order || !customer || !amount) {
  throw new Error("Set ONCEWARD_URL and ONCEWARD_API_KEY, and give an order, a customer and an amount.");
}

/** Sends the same request until it has an answer. */
const post = async (path: string, key: string, body: object): Promise<unknown> => {
  const request = {
    method: "POST",
    headers: new Headers({ authorization: `Bearer ${apiKey}`, "idempotency-key": key, "content-type": "application/json" }),
    body: JSON.stringify(body),
  };
  for (let attempt = 0; attempt < 8; attempt++) {
    const reply = await fetch(url + path, { ...request, signal: AbortSignal.timeout(30_000) })
      .then(async (response) => ({ response, text: await response.text() }))
      // It may have taken effect. The key makes it safe to ask again.
      .catch(() => undefined);
    if (reply?.response.ok) return JSON.parse(reply.text);
    if (reply && reply.response.status < 500 && reply.response.status !== 429) {
      throw new Error(`Refused: ${reply.text}`);
    }
    const askedMs = 1000 * (Number(reply?.response.headers.get("retry-after")) || 0);
    await sleep(Math.max(askedMs, 125 * 2 ** attempt * (1 + Math.random())));
  }
  throw new Error("The outcome is unknown. Run it again later with the same order.");
};

// The key comes from the order, so a later run sends the same one. The body must not change either.
const body = { from: `customer:${customer}:coins`, to: "shop", amount: Number(amount), reference: order };
const transfer = (await post("/v1/transfers", `order:${order}:charge`, body)) as { id: string };
console.log(transfer.id);
