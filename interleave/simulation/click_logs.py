"""Pages with their clicks, to fit click models to."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from msgspec import Struct

from interleave.base.errors import InputError
from interleave.experiment.definition import CLICK
from interleave.readers.text import Source
from interleave.readers.yandex import read_pages
from interleave.records.export_reading import Export
from interleave.records.record_types import Event, Impression, Record


class ClickedPage(Struct, frozen=True):
    """`clicked` holds positions, which start at 1."""

    query: str
    items: tuple[str, ...]
    clicked: tuple[int, ...]

    def __post_init__(self) -> None:
        if not all(1 <= position <= len(self.items) for position in self.clicked):
            raise InputError(f"clicked must hold positions from 1 to {len(self.items)}, not {self.clicked}")

    @classmethod
    def of(cls, query: str, items: Iterable[str], clicked_items: Iterable[str | None]) -> "ClickedPage":
        """An item counts once, and a click on an item that was not shown does not count."""
        shown, clicked = tuple(items), set(clicked_items)
        return cls(query, shown, tuple(position for position, item in enumerate(shown, 1) if item in clicked))


def clicked_pages(records: Iterable[Record]) -> list[ClickedPage]:
    """The first pages in an experiment's log. Later pages are left out: only users who went on have seen them.

    Args:
        records: Impressions and events.

    Returns:
        Each page with its clicks, for the `fit_` functions.
    """
    impressions: dict[str, Impression] = {}
    clicks: dict[str | None, list[str | None]] = {}
    for record in records:
        if isinstance(record, Impression):
            impressions.setdefault(record.id, record)
        elif isinstance(record, Event) and record.type == CLICK:
            clicks.setdefault(record.impression, []).append(record.item)
    return [
        ClickedPage.of(page.query, page.shown, clicks.get(page.id, ()))
        for page in impressions.values()
        if not page.offset
    ]


def read_click_log(source: Source) -> list[ClickedPage]:
    """Read pages and their clicks.

    Args:
        source: A folder that `interleave export` wrote, or a file in the Yandex format.

    Returns:
        Each page with its clicks, for the `fit_` functions.
    """
    if isinstance(source, bytes) or not Path(source).is_dir():
        return [ClickedPage.of(*page) for page in read_pages(source)]
    export = Export(source)
    return clicked_pages(chain(export.records("impressions"), export.records("events")))
