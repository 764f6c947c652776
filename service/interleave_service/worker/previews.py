"""The pages of preview units, laid open as any other impression is. They earn no credit.

These are jobs, so importing this module loads nothing heavy.
"""

from functools import lru_cache
from typing import TYPE_CHECKING

import msgspec

from interleave.base.errors import InputError
from interleave.experiment.definition import Experiment
from interleave.records.record_types import Event, Impression
from interleave_service.store import Store, experiments
from interleave_service.store.experiments import LISTING, Log
from interleave_service.worker import jobs
from interleave_service.worker.checking import EVENTS, PAGES
from interleave_service.worker.newest import Newest
from interleave_service.worker.pool import JobSettings

if TYPE_CHECKING:
    from interleave.analysis.inspection import Inspection


def inspection(settings: JobSettings, name: str, id: str) -> bytes:
    return msgspec.json.encode(inspect(settings, name, id))


def inspect(settings: JobSettings, name: str, id: str) -> "Inspection":
    """A preview, or else an impression that counts."""
    found = newest_previews(settings, name, Newest(PAGES, keep=0, ids={id}))
    return found[0] if found else jobs.open_reports(settings).inspect(name, id)


def newest_previews(settings: JobSettings, name: str, newest: Newest) -> list["Inspection"]:
    store = jobs.open_storage(settings).store
    experiment = LISTING.read(store).find(name)
    pages = {page.id: page for page in newest.read(store, settings.archive, Log("previews", experiment)).records}
    events = Newest(EVENTS).read(store, settings.archive, Log("events", experiment)).records if pages else []
    return [_laid_open(experiment, page, events) for page in pages.values()]


def _laid_open(experiment: Experiment, page: Impression, events: list[Event]) -> "Inspection":
    from interleave.analysis.inspection import laid_open

    own = [
        each
        for each in events
        if each.impression == page.id or (not each.impression and page.search_id and each.search_id == page.search_id)
    ]
    slots = enumerate(page.shown, page.offset + 1)
    types = {at: {each.type: 1.0 for each in own if each.item == item} for at, item in slots}
    return laid_open(experiment, page, types, {}, {})


def titles(settings: JobSettings, name: str) -> dict[str, str]:
    """By item, as far as the experiment's catalog has them."""
    store = jobs.open_storage(settings).store
    listing = LISTING.read(store)
    file = listing.uploads.get(listing.find(name).id, {}).get("catalog")
    return _titles(store, file) if file else {}


@lru_cache(4)
def _titles(store: Store, file: str) -> dict[str, str]:
    """A file's name holds the hash of its content."""
    from interleave.readers.catalog import read_titles

    try:
        return read_titles(experiments.download(store, file))
    except InputError:  # the report says why a catalog cannot be read
        return {}
