"""An experiment in a store of its own, driven without a service."""

import json
import time
from contextlib import contextmanager

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import zstandard

from interleave.analysis import analyze
from interleave.experiment.definition import define
from interleave.records import batches
from interleave.records.folders import Folder
from interleave.records.record_types import Alias, Impression
from interleave_service.store import experiments, open_store
from interleave_service.worker.archive import start_archive
from interleave_service.worker.erasure import erase
from interleave_service.worker.housekeeping import move_to_archive
from interleave_service.worker.reports import Reports
from interleave_service.worker.storage import Storage
from tests.traffic import traffic

METRICS = [{"event": "click"}, {"event": "purchase"}]


class Shop:
    def __init__(self, location, cache, archive=None):
        self.location, self.store, self.cache = str(location), open_store(str(location)), str(cache)
        self.dask, self.records = None, []
        if archive:
            start_archive(self.store, str(archive))
        self.folder = archive and Folder.at(archive)
        self.experiment = self.create("search")

    def create(self, name):
        return experiments.create(self.store, define(name=name, rankers=["old", "new"], metrics=METRICS))[0]

    @property
    def storage(self):
        return Storage(self.store, None, self.cache, self.dask)

    def send(self, records, experiment=None, batch=5):
        self.records += [] if experiment else records
        by_kind = {}
        for record in records:
            by_kind.setdefault(kind_of(record), []).append(record)
        for kind, each in by_kind.items():
            log = experiments.log_name(experiment or self.experiment, kind)
            for start in range(0, len(each), batch):
                self.store.append(log, batches.pack(each[start : start + batch]))

    def visit(self, searches=60):
        seed = len(self.records)
        self.send(traffic(self.experiment, searches, {"f": 0.9}, units=50, seed=seed, spacing=60 + seed / 7))

    def logs(self):
        return experiments.LISTING.read(self.store).logs()

    def move(self, after=0, retention_days=None):
        return move_to_archive(self.storage, after, retention_days)

    def erase(self, unit):
        return erase(self.storage, unit)[0]

    def live(self):
        return sum(1 for log in self.logs() for _ in self.store.read(log.name, {}))

    def files(self, kind):
        return self.storage.archive.files(experiments.log_name(self.experiment, kind))

    def report(self):
        return Reports(self.storage).report("search")

    def check(self):
        assert timeless(self.report()) == timeless(analyze(self.experiment, self.records, as_of=time.time()))

    def stored_text(self):
        batches = [entry.batch for log in self.logs() for entry in self.store.read(log.name, {})]
        return "".join(zstandard.decompress(batch).decode() for batch in batches) + "".join(
            text_in(Folder.at(self.cache)) + (text_in(self.folder) if self.folder else "")
        )


def kind_of(record):
    if isinstance(record, Impression | Alias):
        return "impressions" if isinstance(record, Impression) else "aliases"
    return "events" if record.impression or record.search_id else "site_events"


def timeless(report):
    """What does not depend on when the report was made, to nine places: sums add up in any order."""
    fields = json.loads(msgspec.json.encode(report), parse_float=lambda text: round(float(text), 9))
    kept = ("verdict", "preference", "interval", "counts", "supply", "days", "queries", "pairs")
    return {name: fields[name] for name in kept}


def text_in(folder):
    """All that the files below a folder hold."""
    found = []
    for name in folder.sizes():
        content = folder.read(name)
        whole = content.startswith(b"PAR1") and content.endswith(b"PAR1")
        found.append(repr(pq.ParquetFile(pa.BufferReader(content)).read().to_pylist() if whole else content))
    return "".join(found)


@contextmanager
def failing(monkeypatch, owner, method, at_call):
    """Makes that call of the method fail. Yields a list that says whether it was reached."""
    real, calls, reached = getattr(owner, method), iter(range(10**6)), []

    def flaky(*arguments, **options):
        if next(calls) == at_call:
            reached.append(True)
            raise ZeroDivisionError
        return real(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(owner, method, flaky)
        try:
            yield reached
        except ZeroDivisionError:
            assert reached
