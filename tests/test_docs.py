"""The manual's examples run and print what it shows, and its links lead somewhere.

A page's `python` and `sh` blocks run in order, and its `py` and `bash` blocks do not. A `text` block straight after one
that runs is its output, in which `...` stands for anything. Output that varies is set off by a sentence.
"""

import doctest
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from interleave_service.launch import ServiceProcess
from tests.calls import connect
from tests.servers import program

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)

# One process for a page, since its Python blocks share their names. A form feed ends each block's output.
PLAYER = """
import json, subprocess, sys
names = {"__name__": "__main__"}
for language, code in json.loads(sys.argv[1]):
    if language == "python":
        exec(code, names)
    else:
        subprocess.run(["bash", "-eo", "pipefail", "-c", code], stderr=subprocess.STDOUT, check=True)
    print(end="\\f", flush=True)
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def examples(page):
    """The language, the code and the shown output of each."""
    return EXAMPLE.findall(page.read_text())


def name(page):
    return page.relative_to(ROOT).as_posix()


def run(command, script, service, folder):
    script = script.replace("http://127.0.0.1:8000", service.url)
    result = subprocess.run([*command, script], cwd=folder, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def run_curl(page, service, folder):
    """Runs the page's shell examples, and gives the report of the experiment that they make."""
    program("curl")
    script = 'curl() { command curl --fail -sS "$@"; }\n' + "\n".join(blocks(page, "sh"))
    run(["bash", "-eo", "pipefail", "-c"], script, service, folder)
    with connect(service) as http:
        return http.get("/v1/experiments/shop/report").json()


@pytest.fixture(scope="module")
def readers_service(tmp_path_factory):
    """One for all pages, as a reader has."""
    with ServiceProcess(str(tmp_path_factory.mktemp("service") / "store.db")) as service:
        yield service


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name)
def test_examples(page, readers_service, tmp_path, monkeypatch):
    steps = [(language, code) for language, code, _ in examples(page)]
    if any("curl " in code for _, code in steps):
        program("curl")
    monkeypatch.setenv("INTERLEAVE_URL", readers_service.url)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    result = run([sys.executable, "-c", PLAYER], json.dumps(steps), readers_service, tmp_path)
    assert result.stderr == ""  # the client never raises, but it does log what went wrong
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    for (_, code, shown), printed in zip(examples(page), result.stdout.split("\f")[:-1], strict=True):
        assert not shown or doctest.OutputChecker().check_output(shown, printed, flags), f"{code}\nprints\n\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], anchor
