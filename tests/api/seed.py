"""Fills the app with something of every kind, so that lists have items and ids lead somewhere."""

from datetime import UTC, datetime
from typing import Any

from client import Client
from processes import eventually
from stand_in import Answer, Request


def participant(request: Request) -> Answer:
    """Serves as every participant and webhook."""
    statuses = {"/refuse": 409, "/fail": 500}
    return statuses.get(request.path.partition("?")[0], 200), b"{}"


def seed(admin: Client, store: Client, url: str) -> dict[str, list[str]]:
    """Returns what can stand in a path, by the segment before it."""
    ids = webhooks(admin, url) | purchases(admin, store) | ledger(admin) | flows(admin, url) | statements(admin)
    letters = eventually("a dead letter", lambda: admin.get("/v1/admin/dead-letters")["data"])
    ids |= audit(admin)
    return ids | {"dead-letters": [str(letter["id"]) for letter in letters]}


def webhooks(admin: Client, url: str) -> dict[str, list[str]]:
    admin.put("/v1/admin/webhooks/working", {"url": url})
    admin.put("/v1/admin/webhooks/broken", {"url": f"{url}/fail", "types": ["product.*"], "max_attempts": 1})
    admin.post("/v1/admin/webhooks/working/test")
    return {"webhooks": ["working", "broken"]}


def purchases(admin: Client, store: Client) -> dict[str, list[str]]:
    def buy(customer: str, product: str, **terms: Any) -> str:
        proof = store.post("/purchases", {"customer_id": customer, "product_id": product, **terms})
        return str(admin.post("/v1/receipts", proof)["id"])

    admin.put("/v1/admin/products/pro", {"entitlements": ["pro"]})
    admin.put("/v1/admin/products/coins", {"credits": {"coins": 100}})
    admin.put("/v1/admin/products/pass", {"entitlements": ["pass"], "duration_days": 30})
    receipts = [
        buy("ann", "pro", notify=True),
        buy("ann", "coins", type="consumable"),
        buy("ben", "pro", legacy=True),
        buy("ben", "pass", type="non_renewing"),
        buy("guest", "pro", type="offer_code"),
    ]
    buy("gone", "pro", type="non_consumable")
    admin.put("/v1/customers/ann", {})
    admin.post("/v1/customers/ann/merge", {"from": "guest"})
    admin.post("/v1/admin/customers/gone/erase")
    gift = {"active": True, "until": "2999-01-01T00:00:00Z", "reason": "A gift"}
    admin.put("/v1/admin/customers/ben/entitlements/gold", gift)
    # Only the reconciliation finds this one.
    store.post("/purchases", {"customer_id": "ben", "product_id": "coins", "type": "consumable"})
    file = "customer_id,transaction_id,balance:coins\ncy,,40\ndee,1,\n"
    return {
        "customers": ["ann", "ben", "guest"],
        "products": ["pro", "coins", "pass"],
        "receipts": receipts,
        "purchases": [purchase["id"] for purchase in admin.get("/v1/admin/purchases")["data"]],
        "reconciliations": [admin.post("/v1/admin/reconciliations", {"kind": "apple"})["id"]],
        "imports": [admin.post("/v1/admin/imports", file)["id"]],
        "order-lookups": [admin.post("/v1/admin/order-lookups", {"order_id": "MK5TTTVWJH"})["id"]],
        "test-notifications": [admin.post("/v1/admin/test-notifications", {})["id"]],
    }


def ledger(admin: Client) -> dict[str, list[str]]:
    for account in ["mint", "wallet", "cold"]:
        admin.put(f"/v1/accounts/{account}", {"asset": "EUR", "allow_negative": account == "mint"})
    for action in ["freeze", "unfreeze"]:
        admin.post(f"/v1/accounts/cold/{action}")
    move = {"from": "mint", "to": "wallet", "amount": 1_000}
    paid = admin.post("/v1/transfers", move | {"reference": "rent", "metadata": {"month": 1}})["id"]
    holds = [admin.post("/v1/transfers", move | {"hold": {"expires_in_ms": 3_600_000}})["id"] for _ in range(4)]
    admin.post(f"/v1/transfers/{holds[0]}/commit", {"amount": 10})
    admin.post(f"/v1/transfers/{holds[1]}/rollback")
    reversal = admin.post(f"/v1/transfers/{paid}/reverse", {"amount": 5})["id"]
    admin.post("/v1/locks/door/acquire", {"owner": "ann", "ttl_ms": 3_600_000})
    accounts = ["mint", "wallet", "cold", "customer:ann:coins"]
    return {"accounts": accounts, "transfers": [paid, reversal, *holds], "locks": ["door"]}


def flows(admin: Client, url: str) -> dict[str, list[str]]:
    for name in ["north", "south", "shop"]:
        admin.put(f"/v1/admin/participants/{name}", {"url": url})
    admin.post("/v1/stock/mug/adjustments", {"quantity": 5})
    step = {"participant": "shop", "action": "/do", "compensate": "/undo", "body": {"n": 1}}
    phases = {"participant": "shop", "prepare": "/try", "commit": "/confirm", "rollback": "/cancel"}
    local = {"transfer": {"from": "mint", "to": "wallet", "amount": 1}}
    transactions = [
        admin.post("/v1/transactions", body)["id"]
        for body in [
            {"kind": "saga", "steps": [step, local], "locks": ["till"]},
            {"kind": "saga", "steps": [step, step | {"action": "/refuse"}]},
            {"kind": "two_phase", "steps": [phases, local]},
            {"kind": "three_phase", "steps": [phases | {"check": "/check"}]},
        ]
    ]
    pending = {"kind": "saga", "steps": [step | {"action": "/fail"}]}
    transactions.append(admin.send("POST", "/v1/transactions", pending, expect=202)["id"])
    orders = [admin.post("/v1/orders", {"lines": [{"sku": "mug", "quantity": n}], "payment": step}) for n in (1, 99)]
    payment = {"to": {"bank": "south", "account": "bo"}, "amount": 7, "asset": "EUR"}
    payers = [{"bank": "north", "account": "al"}, {"account": "wallet"}]
    payments = [admin.post("/v1/bank-transfers", payment | {"from": payer}) for payer in payers]
    ids = {
        "transactions": transactions,
        "orders": [order["id"] for order in orders],
        "bank-transfers": [payment["id"] for payment in payments],
    }
    every = [flow for kind in ids.values() for flow in kind]
    return ids | {"flows": every, "participants": ["north", "south", "shop"], "stock": ["mug"]}


def statements(admin: Client) -> dict[str, list[str]]:
    file = f"date,account,voucher,amount,currency\n{datetime.now(UTC).date()},bo,,-3.50,EUR\n"
    statement = admin.post("/v1/admin/participants/south/statements", file)
    differences = admin.get("/v1/admin/bank-differences")["data"]
    return {"statements": [statement["id"]], "bank-differences": [str(it["id"]) for it in differences]}


def audit(admin: Client) -> dict[str, list[str]]:
    admin.post("/v1/admin/audit/snapshots")
    return {"verifications": [admin.post(f"/v1/admin/audit/{run}", {})["id"] for run in ["verify", "rebuild"]]}
