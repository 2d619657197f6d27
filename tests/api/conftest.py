"""Each module gets an app of its own, which knows only the stand-in App Store."""

import re
import tomllib
from collections.abc import Iterator

import pytest

from client import Client
from processes import TARGET, eventually, free_port, running

APPLE_URLS = ["apple_api_url", "apple_sandbox_api_url", "apple_receipt_url", "apple_sandbox_receipt_url"]


@pytest.fixture(scope="module")
def port() -> int:
    return free_port()


@pytest.fixture(scope="module")
def sandbox(port: int, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """What the stand-ins print as they start."""
    notifications = f"http://127.0.0.1:{port}/v1/apple/notifications"
    command = [str(TARGET / "debug/onceward-sandbox"), "--listen", "127.0.0.1:0", "--deliver-to", notifications]
    with running(command, tmp_path_factory.mktemp("store") / "log", {}) as process:
        eventually("the store", lambda: "GET /settings" in process.output())
        yield process.output()


@pytest.fixture(scope="module")
def store(sandbox: str) -> Client:
    return Client(re.findall(r"App Store is at (\S+): ", sandbox)[0])


@pytest.fixture(scope="module")
def admin(port: int, sandbox: str, store: Client, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Client]:
    settings = tomllib.loads(sandbox.partition("The stand-in")[0])
    settings |= {"api_key": "app-key", "admin_key": "admin-key", "retry_base_ms": "200"}
    assert all(f"{settings[name]}/".startswith(f"{store.url}/") for name in APPLE_URLS)
    env = {f"SPIN_VARIABLE_{name.upper()}": value for name, value in settings.items()}
    folder = tmp_path_factory.mktemp("app")
    env |= {"LISTEN": f"127.0.0.1:{port}", "STATE_DIR": str(folder)}
    with running([TARGET / "debug/onceward", "up", "--project", TARGET.parent], folder / "log", env) as process:
        process.wait_for_port(port)
        yield Client(f"http://127.0.0.1:{port}", settings["admin_key"])


@pytest.fixture(scope="module")
def app(admin: Client) -> Client:
    return Client(admin.url, "app-key")
