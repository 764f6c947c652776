"""The examples in the docs run, and their links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.calls import connect
from tests.servers import program

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def run(command, script, service, folder):
    script = script.replace("http://127.0.0.1:8000", service.url)
    result = subprocess.run([*command, script], cwd=folder, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples(page, shared_service, http, tmp_path):
    http.post("/v1/experiments", json={"name": "search", "rankers": ["bm25", "dense"]}).raise_for_status()
    # The client never raises, but it does log what went wrong.
    assert run([sys.executable, "-c"], "\n".join(blocks(page, "python")), shared_service, tmp_path).stderr == ""


def run_curl(page, service, folder):
    """Runs the page's shell examples, and gives the report of the experiment that they make."""
    program("curl")
    script = 'curl() { command curl --fail -sS "$@"; }\n' + "\n".join(blocks(page, "sh"))
    run(["bash", "-eo", "pipefail", "-c"], script, service, folder)
    with connect(service) as http:
        return http.get("/v1/experiments/shop/report").json()


def test_the_http_walk_through(service, tmp_path):
    report = run_curl(ROOT / "docs" / "api.md", service, tmp_path)
    assert report["preference"] in (0, 1)  # a coin decides whose item is first
    assert (report["offline"]["judged_queries"], report["state"]) == (1, "paused")


def test_from_install_to_rollout(service, tmp_path, monkeypatch):
    """Every step in order but the first, which installs and starts the service."""
    monkeypatch.setenv("INTERLEAVE_URL", service.url)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    commands = {"sh": ["bash", "-e", "-c"], "python": [sys.executable, "-c"]}
    steps = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs" / "start.md").read_text(), re.DOTALL | re.MULTILINE)
    printed = ""
    for language, text in steps[1:]:
        if language == "text":
            assert printed == text
        else:
            printed = run(commands[language], text, service, tmp_path).stdout
    assert printed.endswith("Everyone gets dense.\n")
    assert run(commands["sh"], "interleave apply experiments.toml", service, tmp_path).stdout.startswith("=")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], anchor
