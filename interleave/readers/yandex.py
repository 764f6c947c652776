"""Click logs in the Yandex format: `query item,item,... : click , click`, each on a line or ended by a semicolon."""

import re
from collections.abc import Iterator

from interleave.readers.text import Source, read_text

_IDS = r"[^\s,:]+(?:\s*,\s*[^\s,:]+)*"
_PAGE = re.compile(rf"([^\s,]+)\s+({_IDS})\s*:\s*({_IDS})?")


def read_pages(source: Source) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each page's query, items and clicked items."""
    text = read_text(source)
    for line, content in text.lines():
        for page in filter(None, map(str.strip, content.split(";"))):
            if not (match := _PAGE.fullmatch(page)):
                cause = f"expected 'query item,item,... : click,click' but found {page!r:.80}"
                raise text.error(line, f"{cause}; for an export, give its folder")
            items, clicks = (re.findall(r"[^\s,]+", ids or "") for ids in match.group(2, 3))
            yield match[1], items, clicks
