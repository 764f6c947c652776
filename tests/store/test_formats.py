"""What earlier releases stored must open, whole. Add a folder for each new format, and never write these again."""

import json
import shutil
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from interleave import InputError
from interleave_service.cli.sources import reports_of
from interleave_service.store import StoreError, open_store
from interleave_service.store.experiments import LISTING
from interleave_service.store.keys import KEYS
from interleave_service.worker.migrations import is_current
from tests.servers import RedisServer


@pytest.fixture(params=["sqlite", "redis"])
def sample(request, tmp_path):
    """Gives a function from a format to the store and the archive of a copy of its sample."""

    def copy(format):
        folder = shutil.copytree(Path(__file__).with_name(f"format-{format}"), tmp_path / "sample")
        location = str(folder / "store.sqlite")
        if request.param == "redis":
            location = stack.enter_context(RedisServer(folder, "--appendonly", "no")).url
        return location, folder / f"{request.param}-archive"

    with ExitStack() as stack:
        yield copy


def report_from(location, archive):
    with reports_of(location, archive) as reports:
        return reports.report("search")


def test_format_1(sample):
    location, archive = sample(1)
    report = report_from(location, archive)
    with closing(open_store(location)) as store:
        assert [(key.label, key.revoked) for key in KEYS.read(store).values()] == [("sample", True)]
        assert LISTING.read(store).find("search").reserved == [(0, 1)]
        assert not is_current(store) and not (archive / "manifest").exists()  # reading upgrades nothing
    counts = report.counts
    assert (counts.impressions, counts.units, counts.events, counts.dropped_events) == (12, 7, 8, 2)
    assert (report.preference, report.metrics[1].wins) == (pytest.approx(0.8509044), 1)
    assert report.offline.rankers == {"old": {"P@2": 0}, "new": {"P@2": 0.5}}


def test_an_archive_of_format_1_is_adopted_once_and_guarded_from_then_on(sample, command):
    location, archive = sample(1)
    before, [old_file] = report_from(location, archive), archive.glob("*-events/*.parquet")
    command("archive", "--store", location, "--archive", archive)
    assert report_from(location, archive) == before
    with closing(open_store(location)) as store:
        # The release of format 1 reads these first, and refuses any other version by name.
        assert [json.loads(store.get(name))["v"] for name in ("experiments", "archive")] == [3, 3]
    old_file.rename(old_file.with_name("0000000002.parquet"))
    with pytest.raises(StoreError, match=r"0000000001\.parquet is missing"):
        report_from(location, archive)


def test_format_2(sample):
    report = report_from(*sample(2))
    assert (report.rankers, len(report.pairs)) == (["old", "new", "newer"], 3)
    assert (report.counts.impressions, report.counts.units, report.counts.events) == (29, 29, 29)
    assert [report.supply[ranker].impressions for ranker in report.rankers] == [19, 23, 16]


def test_the_facts_of_format_2_are_removed_so_that_no_erasure_misses_them(sample, command):
    location, archive = sample(2)
    places = [archive / "facts", *[archive.with_name("store-sqlite-facts")] * ("://" not in location)]
    for place in places:
        (place / "v1").mkdir(parents=True)
        (place / "v1" / "old.parquet").write_text("u7")
    before = report_from(location, archive)
    command("archive", "--store", location, "--archive", archive)
    assert (report_from(location, archive), [place for place in places if place.exists()]) == (before, [])


def test_format_3(sample):
    report = report_from(*sample(3))
    assert (report.counts.impressions, report.counts.events, report.counts.events_below_min_value) == (12, 18, 2)
    assert [(each.event, each.wins) for each in report.metrics] == [("click", 12), ("engagement", 12), ("dwell", 2)]
    assert [(each.cause, each.count) for each in report.accounting.refused] == [("bad position", 2)]


def test_a_store_of_a_later_format_is_refused_by_name(tmp_path):
    with closing(open_store(str(tmp_path / "store.db"))) as store:
        store.put("experiments", b'{"v": 4, "content": []}')
        with pytest.raises(InputError, match="format version 4 is unknown"):
            LISTING.read(store)
