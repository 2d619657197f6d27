// Receives Onceward's events, and handles each genuine one once.

import { createServer, type IncomingMessage } from "node:http";
import { buffer } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";

const MAX_BYTES = 1 << 20;
const secret = process.env.WEBHOOK_SECRET;
if (!secret) throw new Error("Set WEBHOOK_SECRET.");
const webhook = new Webhook(secret);
// In a real service this is a unique column, written in the same transaction as the event's effect.
const handled = new Set<string>();

async function receive(request: IncomingMessage): Promise<number> {
  if (Number(request.headers["content-length"] ?? Infinity) > MAX_BYTES) return 413;
  let event;
  try {
    // The signature covers the bytes as they came, so verify before parsing.
    const headers = request.headers as Record<string, string>;
    event = webhook.verify(await buffer(request), headers) as { id: string; type: string };
  } catch {
    return 400;
  }
  if (!handled.has(event.id)) {
    console.log(event.type, event.id);
    handled.add(event.id);
  }
  return 204;
}

createServer((request, response) => {
  void receive(request)
    .catch(() => 500)
    .then((status) => response.writeHead(status).end());
}).listen(Number(process.env.PORT ?? 8080), "127.0.0.1");
