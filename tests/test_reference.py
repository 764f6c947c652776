"""The reference holds what the examples use, and the site builds only with whole links."""

import ast
import pkgutil
import re
import shutil
import subprocess
import sys

import pytest

from tests.test_docs import PAGES, ROOT, blocks

LISTED = re.findall(r"^::: (\S+)", (ROOT / "docs" / "reference" / "python.md").read_text(), re.MULTILINE)


def names_used(code):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("interleave"):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "interleave":
            yield f"interleave.{node.attr}"


def written_docstring(thing):
    """Dataclasses and named tuples make one up from their fields."""
    text = thing.__doc__ or ""
    return "" if text.startswith(f"{thing.__name__}(") else text


def test_every_name_in_an_example_is_in_the_reference():
    used = {name for page in PAGES for code in blocks(page, "python") for name in names_used(code)}
    assert {"interleave.Client", "interleave.metrics.metric"} <= used
    assert sorted(used - set(LISTED)) == []


def test_every_name_in_the_reference_has_a_docstring():
    assert [name for name in LISTED if not written_docstring(pkgutil.resolve_name(name))] == []


def build(root, site):
    pytest.importorskip("mkdocstrings")
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", site]
    return subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=300)


def test_the_site_has_the_readme_the_docstrings_and_linked_sources(tmp_path):
    result = build(ROOT, tmp_path)
    assert result.returncode == 0, result.stderr
    assert 'href="reference/client.html"' in (tmp_path / "index.html").read_text()
    reference = (tmp_path / "reference" / "python.html").read_text()
    assert [name for name in LISTED if f'id="{name}"' not in reference] == []
    click = reference.split('id="interleave.Client.click"')[1].split("<h4")[0]
    assert "position" in click
    assert 'href="../source/tests/port.mjs.html"' in (tmp_path / "reference" / "hashing.html").read_text()


def test_broken_links_fail_the_build(tmp_path):
    (tmp_path / "docs").mkdir()
    for name in ("mkdocs.yml", "docs/repository_links.py", "docs/bound_methods.py"):
        shutil.copy(ROOT / name, tmp_path / name)
    for page in PAGES:
        (tmp_path / page.relative_to(ROOT)).parent.mkdir(exist_ok=True)
        (tmp_path / page.relative_to(ROOT)).write_text("# Title\n")
    (tmp_path / "README.md").write_text("[a](docs/no-page.md) [b](docs/start.md#no-anchor) [c](no-file.py)")
    result = build(tmp_path, tmp_path / "site")
    warnings = "".join(line for line in result.stderr.splitlines() if line.startswith("WARNING"))
    assert result.returncode != 0
    assert [name for name in ("no-page", "no-anchor", "no-file") if name not in warnings] == []
