"""Runs the programs in examples/ against the built app."""

import subprocess
import sys
from pathlib import Path

import pytest
import requests

from client import Client
from processes import ROOT, environment, eventually, free_port, running
from stand_in import Answer, Request, serving

EXAMPLES = ROOT / "examples"
CHARGES = {
    "curl": [f"{EXAMPLES}/curl/charge.sh"],
    "python": [sys.executable, f"{EXAMPLES}/python/charge.py"],
    "typescript": ["node", f"{EXAMPLES}/typescript/build/charge.js"],
}
RECEIVERS = {
    "python": [sys.executable, f"{EXAMPLES}/python/receive.py"],
    "typescript": ["node", f"{EXAMPLES}/typescript/build/receive.js"],
}


def charge(language: str, url: str, key: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    env = environment({"ONCEWARD_URL": url, "ONCEWARD_API_KEY": key})
    return subprocess.run([*CHARGES[language], *arguments], env=env, capture_output=True, text=True)


def forward(request: Request, url: str) -> tuple[int, bytes]:
    headers = {name: value for name, value in request.headers.items() if name not in ("host", "content-length")}
    with requests.Session() as session:
        session.trust_env = False
        reply = session.post(url + request.path, data=request.body, headers=headers, timeout=120)
    return reply.status_code, reply.content


@pytest.fixture(scope="module", autouse=True)
def shop(app: Client) -> None:
    app.put("/v1/accounts/shop", {"asset": "coins"})
    app.put("/v1/accounts/mint", {"asset": "coins", "allow_negative": True})


@pytest.mark.parametrize("language", CHARGES)
def test_an_order_is_charged_once_through_a_lost_reply_a_503_and_a_second_run(app: Client, language: str) -> None:
    customer, order = f"{language}-buyer", f"{language}-1"
    app.post("/v1/transfers", {"from": "mint", "to": f"customer:{customer}:coins", "amount": 100})
    faults: list[Answer] = [None, (503, b"{}")]

    def unreliable(request: Request) -> Answer:
        answer = forward(request, app.url)
        return faults.pop(0) if faults else answer

    with serving(unreliable) as proxy:
        first = charge(language, proxy.url, app.key, order, customer, "30")
    assert (first.returncode, len(proxy.requests)) == (0, 3), first.stderr
    [transfer] = app.get(f"/v1/transfers?reference={order}")["data"]
    for other in CHARGES:
        assert charge(other, app.url, app.key, order, customer, "30").stdout == first.stdout == f"{transfer['id']}\n"
    assert app.get(f"/v1/customers/{customer}")["balances"] == {"coins": 70}

    assert charge(language, app.url, app.key, f"{language}-2", customer, "30").returncode == 0
    assert app.get(f"/v1/customers/{customer}")["balances"] == {"coins": 40}


@pytest.mark.parametrize("language", CHARGES)
def test_a_refusal_is_reported_and_not_retried(app: Client, language: str) -> None:
    with serving(lambda request: forward(request, app.url)) as proxy:
        run = charge(language, proxy.url, app.key, f"{language}-3", "penniless", "30")
    assert (run.returncode, len(proxy.requests)) == (1, 1)
    assert "insufficient_funds" in run.stderr


@pytest.mark.parametrize("language", RECEIVERS)
def test_a_receiver_handles_a_purchase_once_and_refuses_a_forgery(
    admin: Client, app: Client, store: Client, language: str, tmp_path: Path
) -> None:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with serving(lambda request: forward(request, url)) as tap:
        secret = admin.put(f"/v1/admin/webhooks/{language}", {"url": tap.url, "types": ["purchase.*"]})["secret"]
        with running(RECEIVERS[language], tmp_path / "log", {"WEBHOOK_SECRET": secret, "PORT": str(port)}) as receiver:
            receiver.wait_for_port(port)
            app.post("/v1/receipts", store.post("/purchases", {"customer_id": language, "product_id": "pro"}))
            eventually("the event", lambda: "purchase.granted" in receiver.output())
            delivery = tap.requests[0]
            assert forward(delivery, url)[0] == 204
            assert receiver.output().count(f"purchase.granted {delivery.headers['webhook-id']}\n") == 1

            delivery.body = delivery.body.replace(b"purchase.granted", b"purchase.renewed")
            assert forward(delivery, url)[0] == 400
        admin.send("DELETE", f"/v1/admin/webhooks/{language}")
