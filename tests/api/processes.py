"""Starts and stops the built programs."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
# A first start compiles the components.
PATIENCE_SECONDS = 600

T = TypeVar("T")


def eventually(what: str, probe: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.05)
    return found


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def environment(extra: Mapping[str, str]) -> dict[str, str]:
    """Leaves out a developer's own settings and proxies, which could lead to a real database or off the machine."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("SPIN_VARIABLE_", "OTEL_"))}
    return {name: value for name, value in inherited.items() if not name.lower().endswith("_proxy")} | dict(extra)


@dataclass
class Process:
    child: subprocess.Popen[bytes]
    log: Path

    def output(self) -> str:
        assert self.child.poll() is None, f"it has stopped:\n{self.log.read_text()}"
        return self.log.read_text()

    def wait_for_port(self, port: int) -> None:
        def listens() -> bool:
            self.output()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        eventually(f"port {port}", listens)


@contextmanager
def running(command: Sequence[str | Path], log: Path, env: Mapping[str, str]) -> Iterator[Process]:
    with log.open("wb") as file:
        child = subprocess.Popen(
            command, cwd=log.parent, env=environment(env), stdout=file, stderr=file, start_new_session=True
        )
    try:
        yield Process(child, log)
    finally:
        # Spin serves from child processes, so the whole group goes.
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
