"""A client that fails on any status but those expected."""

import json
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import requests


@dataclass
class Client:
    url: str
    key: str = ""

    def send(self, method: str, path: str, body: Any = None, expect: int | None = None) -> Any:
        headers = {"Authorization": f"Bearer {self.key}"}
        if expect != 202:
            headers["Prefer"] = "wait=60"
        if method == "POST":
            headers["Idempotency-Key"] = str(uuid4())
        data = body if body is None or isinstance(body, str) else json.dumps(body)
        with requests.Session() as session:
            session.trust_env = False
            reply = session.request(method, self.url + path, data=data, headers=headers, timeout=120)
        assert reply.status_code in ([expect] if expect else [200, 201]), f"{method} {path}: {reply.text}"
        return reply.json()

    def get(self, path: str) -> Any:
        return self.send("GET", path)

    def put(self, path: str, body: Any) -> Any:
        return self.send("PUT", path, body)

    def post(self, path: str, body: Any = None) -> Any:
        return self.send("POST", path, body)
