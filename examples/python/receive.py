"""Receives Onceward's events, and handles each genuine one once."""

import os
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

MAX_BYTES = 1 << 20
webhook = Webhook(os.environ["WEBHOOK_SECRET"])
# In a real service this is a unique column, written in the same transaction as the event's effect.
handled: set[str] = set()


class Receiver(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self) -> None:
        self.send_response(self.receive())
        self.end_headers()

    def receive(self) -> int:
        try:
            length = int(self.headers.get("Content-Length", 0))
            if not 0 <= length <= MAX_BYTES:
                return 413
            # The signature covers the bytes as they came, so verify before parsing.
            event = webhook.verify(self.rfile.read(length), dict(self.headers))
        except (WebhookVerificationError, ValueError):
            return 400
        if event["id"] not in handled:
            print(event["type"], event["id"], flush=True)
            handled.add(event["id"])
        return 204


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(os.environ.get("PORT", 8080))), Receiver).serve_forever()
