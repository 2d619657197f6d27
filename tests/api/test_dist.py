"""The archive works away from the checkout, with no Rust. ONCEWARD_DIST names one to test in place of a fresh one."""

import json
import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from processes import ROOT, TARGET, environment, free_port, running

PROGRAMS = ["cat", "curl", "dirname", "grep", "mktemp", "rm", "sed", "sleep", "tr"]


@pytest.fixture(scope="module")
def package(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("unpacked")
    assert not folder.is_relative_to(ROOT)
    pack = [ROOT / "tools/dist.sh", TARGET / "debug", tmp_path_factory.mktemp("packed")]
    archive = os.environ.get("ONCEWARD_DIST") or subprocess.check_output(pack, text=True).strip()
    subprocess.run(["tar", "-C", folder, "-xzf", archive], check=True)
    return folder / Path(archive).name.removesuffix(".tar.gz")


def test_it_has_the_manual_and_a_manifest_with_nothing_to_build(package: Path) -> None:
    components = tomllib.loads((package / "spin.toml").read_text())["component"].values()
    assert {package / it["source"] for it in components} == set(package.glob("wasm/*.wasm"))
    assert [it for it in components if "build" in it] == []
    wanted = ["README.md", "LICENSE-MIT", "openapi.json", "docs/deployment.md", "deploy/systemd/onceward.service"]
    assert [name for name in [*wanted, "examples/curl/charge.sh"] if not (package / name).is_file()] == []
    assert list(package.rglob("node_modules")) == []


@pytest.mark.parametrize("host", ["runner", "spin"])
def test_the_commands_that_it_prints_make_a_purchase(package: Path, host: str, tmp_path: Path) -> None:
    if host == "spin" and not shutil.which("spin"):
        pytest.skip("Spin is not on PATH")
    path = tmp_path / "path"
    path.mkdir()
    for program in PROGRAMS + ["spin"] * (host == "spin"):
        (path / program).symlink_to(shutil.which(program) or pytest.fail(f"{program} is missing"))
    # The runner's cache goes by content, so borrowing it only saves compiling the same files again.
    for cache in (TARGET / "wasm32-wasip2/release").glob("*.compiled"):
        shutil.copytree(cache, package / "wasm" / cache.name, dirs_exist_ok=True)

    port = free_port()
    env = {"PATH": str(path), "TMPDIR": str(tmp_path), "ONCEWARD_HOST": host, "LISTEN": f"127.0.0.1:{port}"}
    with running([package / "bin/onceward-try"], tmp_path / "log", env) as trial:
        trial.wait_for_port(port)
        commands = trial.output().split("\n\n")[1]
        replies = subprocess.check_output(["/bin/sh", "-ec", commands], env=environment(env), text=True)
        receipt = json.loads(replies[json.JSONDecoder().raw_decode(replies)[1] :])
        assert receipt["status"] == "confirmed"
        assert receipt["customer"]["entitlements"]["pro"]["active"] is True

        trial.child.terminate()
        assert trial.child.wait() == 0
        assert list(tmp_path.rglob("sqlite_db.db")) == []
