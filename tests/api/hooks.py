"""Schemathesis loads this. It keeps generated requests from making the app call anything but the stand-in."""

import json
import os
from typing import Any

import requests
import schemathesis
from requests.adapters import HTTPAdapter

from plausible import make_plausible

STAND_IN = os.environ["STAND_IN_URL"]


def confined(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: STAND_IN if name == "url" else confined(item) for name, item in value.items()}
    if isinstance(value, list):
        return [confined(item) for item in value]
    # This covers a future field that takes a URL under another name.
    return STAND_IN if isinstance(value, str) and "://" in value else value


@schemathesis.hook
def before_call(context: schemathesis.HookContext, case: schemathesis.Case[Any], kwargs: dict[str, Any]) -> None:
    make_plausible(case)
    if isinstance(case.body, dict | list):
        case.body = confined(case.body)


def is_confined(body: str | bytes) -> bool:
    try:
        value = json.loads(body)
    except ValueError:
        return True
    return not isinstance(value, dict | list) or json.dumps(value) == json.dumps(confined(value))


def send_if_confined(adapter: HTTPAdapter, request: requests.PreparedRequest, *args: Any, **kwargs: Any) -> Any:
    """Some of Schemathesis's probes skip its hooks, so the bytes are checked again as they leave."""
    if isinstance(request.body, str | bytes) and not is_confined(request.body):
        raise RuntimeError(f"a generated URL got past the hook: {request.body!r}")
    return send(adapter, request, *args, **kwargs)


send = HTTPAdapter.send
HTTPAdapter.send = send_if_confined  # type: ignore[assignment]
