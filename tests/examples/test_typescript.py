"""A client that a standard generator makes from the OpenAPI document is type-checked, and runs in Node."""

import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from interleave_service.launch import free_port
from tests.servers import program

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "typescript"


def run(folder, url, *command, timeout_ms=30_000):
    variables = os.environ | {"INTERLEAVE_URL": url, "MIX_TIMEOUT_MS": str(timeout_ms), "NO_PROXY": "127.0.0.1"}
    variables["npm_config_update_notifier"] = "false"
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def started(shared_service, tmp_path_factory):
    """A copy of the example after `npm start`, and what that printed."""
    if not (EXAMPLE / "node_modules").is_dir():
        pytest.skip("the example's packages are not installed: make node-packages")
    folder = tmp_path_factory.mktemp("typescript") / "example"
    shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns("node_modules", "dist", "api.d.ts"))
    (folder / "node_modules").symlink_to(EXAMPLE / "node_modules")
    return folder, run(folder, shared_service.url, program("npm"), "start").stdout


def test_from_creation_to_the_report(started, http):
    report = http.get("/v1/experiments/typescript-example/report").json()
    assert (report["winner"], report["counts"]["impressions"], report["counts"]["events"]) == ("dense", 150, 150)
    assert started[1].splitlines()[-2:] == ["150 clicks accepted, 0 rejected", f"winner: {report['summary']}"]


@pytest.mark.parametrize(
    ("trouble", "said"), [("silent", "TimeoutError"), ("down", "fetch failed"), ("refusing", "no experiment")]
)
def test_the_control_stands_in(started, shared_service, trouble, said):
    script = 'import { search } from "./dist/search.js";'
    script += 'console.log(JSON.stringify(await search("none", "u", "q", ["a", "b"], ["c"]))); process.exit()'
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = {"silent": silent.getsockname()[1], "down": free_port(), "refusing": shared_service.port}[trouble]
        node = ("node", "--input-type=module", "--eval", script)
        done = run(started[0], f"http://127.0.0.1:{port}", *node, timeout_ms=100 if trouble == "silent" else 30_000)
    assert json.loads(done.stdout) == {"items": ["a", "b"], "impression": None}
    assert said in done.stderr


def test_the_docs_show_this_code():
    assert (EXAMPLE / "search.ts").read_text() in (ROOT / "docs" / "guides" / "http.md").read_text()
