"""Random names all end at the same refusal, so most generated requests are given names that seed.py has made."""

import os
import random
from typing import Any

import schemathesis

ACCOUNTS = ("mint", "wallet", "cold", "customer:ann:coins")
VALUES: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(["from", "to", "account"], ACCOUNTS),
    **dict.fromkeys(["participant", "bank"], ("north", "south", "shop")),
    **dict.fromkeys(["action", "compensate", "check", "prepare", "commit", "rollback"], ("/do", "/refuse")),
    **dict.fromkeys(["amount", "quantity"], (1, 7, 2**53 - 1)),
    **dict.fromkeys(["ttl_ms", "timeout_ms", "expires_in_ms"], (1, 60_000)),
    "asset": ("EUR", "coins"),
    "customer_id": ("ann", "ben"),
    "sku": ("mug",),
    "owner": ("ann", "ben"),
    "reason": ("A test",),
    "order_id": ("MK5TTTVWJH",),
}
LONGEST_WAIT_MS = 60_000
dice = random.Random(os.environ.get("FUZZ_SEED", "1"))


def renamed(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {field: renamed(item, field) for field, item in value.items()}
    if isinstance(value, list):
        return [renamed(item) for item in value]
    fits = name in VALUES and type(value) is type(VALUES[name][0])
    return dice.choice(VALUES[name]) if fits and dice.random() < 0.9 else value


def make_plausible(case: schemathesis.Case[Any]) -> None:
    # A valid wait for a held lock would only spend the run's time.
    if isinstance(body := case.body, dict) and isinstance(wait := body.get("wait_ms"), int):
        body["wait_ms"] = 10 if 10 < wait <= LONGEST_WAIT_MS else wait
    if dice.random() < 0.25:
        return
    if "Idempotency-Key" in case.headers:
        case.headers["Idempotency-Key"] = f"{dice.getrandbits(64):x}"
    # There, `from` and `to` are days.
    if isinstance(case.body, dict) and not case.operation.path.endswith("/fetch"):
        case.body = renamed(case.body)
