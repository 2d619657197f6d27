"""Schemathesis against the built app. FUZZ_EXAMPLES and FUZZ_SEED make a longer or another run."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import pytest
import schemathesis

from client import Client
from processes import ROOT, TARGET, environment
from seed import participant, seed
from stand_in import serving

DOCUMENT = TARGET.parent / "openapi.json"
PATHS = json.loads(DOCUMENT.read_text())["paths"]
# The other checks judge which requests ought to be accepted, not whether a reply is as described.
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]


def fuzz(url: str, stand_in: str, folder: Path, config: str, *options: str) -> subprocess.CompletedProcess[str]:
    (folder / "schemathesis.toml").write_text(config)
    command = [sys.executable, "-m", "schemathesis.cli", "run", str(DOCUMENT), "--url", url, *options]
    command += ["--seed", os.environ.get("FUZZ_SEED", "1"), "--generation-database", "none", "--max-redirects", "0"]
    command += ["--suppress-health-check", "all", "--request-timeout", "90"]
    env = environment({"PYTHONPATH": str(ROOT / "tests/api"), "SCHEMATHESIS_HOOKS": "hooks", "STAND_IN_URL": stand_in})
    return subprocess.run(command, cwd=folder, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def known_ids(path: str, ids: dict[str, list[str]]) -> tuple[str, str] | None:
    """The path's first parameter and its kind, if it has one."""
    found = re.search(r"([\w-]+)/\{(\w+)\}", path)
    assert not found or ids.get(found[1]), f"seed.py makes nothing for {path}"
    return (found[2], found[1]) if found else None


def configuration(ids: dict[str, list[str]]) -> str:
    """Most generated requests name something that exists, or they would all end at a 404."""
    lines = [f"dictionaries.{kind}.values = {json.dumps(values)}" for kind, values in ids.items()]
    for path in PATHS:
        if known := known_ids(path, ids):
            lines += ["[[operations]]", f'include-path = "{path}"']
            lines += [f'parameters."path.{known[0]}" = {{ dictionary = "{known[1]}", probability = 0.8 }}']
    return "\n".join(lines)


@pytest.fixture(scope="module")
def stand_in() -> Iterator[str]:
    with serving(participant) as server:
        yield server.url


@pytest.fixture(scope="module")
def ids(admin: Client, store: Client, stand_in: str) -> dict[str, list[str]]:
    return seed(admin, store, stand_in)


@pytest.fixture(scope="module")
def rehearsed(stand_in: str, tmp_path_factory: pytest.TempPathFactory) -> None:
    """Shows on a recorder, before the app hears anything, that each phase sends only the stand-in's URL."""
    for phase in ["coverage", "fuzzing", "stateful"]:
        with serving(lambda _: (200, b'{"name": "a", "data": [{"name": "a"}]}')) as recorder:
            options = ["--phases", phase, "-n", "10", "-c", "not_a_server_error"]
            options += ["--include-path-regex", r"^/v1/admin/(webhooks|participants)(/\{name\})?$"]
            run = fuzz(recorder.url, stand_in, tmp_path_factory.mktemp(phase), "", *options)
        urls = {url for it in recorder.requests for url in re.findall(rb'"url": *("[^"]*"|[^,}]*)', it.body)}
        assert urls == {json.dumps(stand_in).encode()}, f"{phase}:\n{run.stdout}"


def test_everything_seeded_reads_as_described(admin: Client, ids: dict[str, list[str]]) -> None:
    schema = schemathesis.openapi.from_path(DOCUMENT)
    # A decision takes its participant's secret.
    for path in [path for path, methods in PATHS.items() if "get" in methods and "/decisions/" not in path]:
        known, operation = known_ids(path, ids), schema[path]["GET"]
        query = {"/v1/admin/search": {"q": "ann"}, "/v1/events": {"limit": "1000"}}.get(path, {})
        for parameters in [{known[0]: quote(it, safe="")} for it in ids[known[1]]] if known else [{}]:
            case = operation.Case(path_parameters=parameters, query=query)
            reply = case.call(base_url=admin.url, headers={"Authorization": f"Bearer {admin.key}"})
            assert reply.status_code == 200, f"{path} {parameters}: {reply.text}"
            operation.validate_response(reply)
            if not known and path.startswith("/v1/"):
                assert reply.json().get("data") != [], f"seed.py leaves {path} empty"


@pytest.mark.usefixtures("rehearsed")
def test_generated_requests_get_described_replies_and_no_5xx(
    admin: Client, ids: dict[str, list[str]], stand_in: str, tmp_path: Path
) -> None:
    options = ["--header", f"Authorization: Bearer {admin.key}", "--checks", ",".join(CHECKS), "--continue-on-failure"]
    options += ["--max-examples", os.environ.get("FUZZ_EXAMPLES", "6")]
    run = fuzz(admin.url, stand_in, tmp_path, configuration(ids), *options)
    print(run.stdout)
    assert run.returncode == 0
    for kind in ["webhooks", "participants"]:
        registered = admin.get(f"/v1/admin/{kind}?limit=1000")["data"]
        assert {it["url"].removesuffix("/fail") for it in registered} <= {stand_in}
    # Flows and runs put their types together from parts, so only the feed shows them.
    events = schemathesis.openapi.from_path(DOCUMENT)["/v1/events"]["GET"]
    query = {"limit": "1000"}
    while query.get("after", "") is not None:
        reply = events.Case(query=query).call(base_url=admin.url, headers={"Authorization": f"Bearer {admin.key}"})
        events.validate_response(reply)
        query = query | {"after": reply.json()["next"]}
