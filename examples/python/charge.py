"""Charges a customer's coins for an order, once, however often it is run: charge.py ORDER CUSTOMER AMOUNT"""

import json
import os
import random
import sys
import time
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def post(path: str, key: str, body: dict[str, Any]) -> Any:
    """Sends the same request until it has an answer."""
    headers = {
        "Authorization": f"Bearer {os.environ['ONCEWARD_API_KEY']}",
        "Idempotency-Key": key,
        "Content-Type": "application/json",
    }
    request = Request(os.environ["ONCEWARD_URL"] + path, json.dumps(body).encode(), headers)
    for attempt in range(8):
        pause = 0.25 * 2**attempt * random.uniform(0.5, 1)
        try:
            with urlopen(request, timeout=30) as reply:
                return json.load(reply)
        except HTTPError as error:
            if error.code < 500 and error.code != 429:
                raise RuntimeError(f"Refused: {error.read().decode()}") from None
            if (asked := error.headers.get("Retry-After", "")).isdigit():
                pause = max(pause, int(asked))
        except (OSError, HTTPException):
            pass  # It may have taken effect. The key makes it safe to ask again.
        time.sleep(pause)
    raise TimeoutError("The outcome is unknown. Run it again later with the same order.")


def charge(order: str, customer: str, amount: int) -> Any:
    # The key comes from the order, so a later run sends the same one. The body must not change either.
    body = {"from": f"customer:{customer}:coins", "to": "shop", "amount": amount, "reference": order}
    return post("/v1/transfers", f"order:{order}:charge", body)


if __name__ == "__main__":
    print(charge(sys.argv[1], sys.argv[2], int(sys.argv[3]))["id"])
