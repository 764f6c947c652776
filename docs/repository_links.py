"""A MkDocs hook that makes links written for the repository work in the site.

The README and the changelog become pages, and so does each source file that a page links to.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[1]
TOP_PAGES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}
LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#\s]+(?=[#)])")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = [*TOP_PAGES, *(f"docs/{file.src_uri}" for file in files.documentation_pages())]
    linked = {_target(page, link) for page in pages for link in LINK.findall(_read(page))}
    for path in sorted(linked | set(TOP_PAGES)):
        # A link to a missing file gets no page, and so fails the build.
        if not path.startswith("docs/") and (ROOT / path).is_file():
            content = _read(path) if path in TOP_PAGES else _listing(path)
            files.append(File.generated(config, _in_site(path), content=content))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    name = page.file.src_uri
    if name.startswith("source/"):
        return markdown
    path = next((path for path in TOP_PAGES if TOP_PAGES[path] == name), f"docs/{name}")
    folder = posixpath.dirname(name) or "."
    return LINK.sub(lambda link: posixpath.relpath(_in_site(_target(path, link[0])), folder), markdown)


def _read(path: str) -> str:
    return (ROOT / path).read_text(encoding="utf-8")


def _listing(path: str) -> str:
    return f"---\nsearch:\n  exclude: true\n---\n# `{path}`\n\n````{Path(path).suffix[1:]}\n{_read(path)}\n````\n"


def _target(page: str, link: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(page), link))


def _in_site(path: str) -> str:
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return TOP_PAGES.get(path, f"source/{path}.md")
