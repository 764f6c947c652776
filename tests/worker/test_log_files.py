import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from interleave.analysis import Question
from interleave.records import arrow_tables
from interleave_service.store import open_store
from interleave_service.worker import chunks, housekeeping, log_files
from interleave_service.worker.reports import Reports
from tests.traffic import START, event, impression
from tests.worker.shop import Shop


@pytest.fixture
def decoded(monkeypatch):
    """How many records were parsed from JSON."""
    counts = []

    def counting(function):
        def call(*arguments):
            table = function(*arguments)
            counts.append(len(table))
            return table

        return call

    monkeypatch.setattr(arrow_tables, "decode", counting(arrow_tables.decode))
    return counts


@pytest.fixture
def plain_shop(tmp_path):
    shop = Shop(tmp_path / "store.db", tmp_path / "cache")
    with closing(shop.store):
        yield shop


def test_a_record_is_decoded_once_for_all_reports_and_experiments(plain_shop, decoded):
    shop = plain_shop
    shop.create("other")
    for n in range(3):
        shop.visit()
        shop.send([event(None, "f", START + n, type="purchase", unit="u1")])
        for name in ("search", "other", "search"):
            Reports(shop.storage).report(name)
    assert (shop.report().counts.impressions, sum(decoded)) == (180, len(shop.records))


def test_one_decoding_serves_reports_the_archive_and_an_erasure(shop, decoded):
    for _ in range(3):
        shop.visit()
        shop.report()
    shop.visit()
    shop.move()
    shop.visit()
    shop.report()
    shop.erase("u1")
    shop.report()
    assert sum(decoded) == len(shop.records)


def test_a_report_on_a_backlog_archives_it_in_the_same_pass(shop, decoded, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1)
    monkeypatch.setattr(housekeeping, "BACKLOG_WAIT", 0)
    shop.visit(20)
    assert Reports(shop.storage, archive_backlog=True).report("search").counts.impressions == 20
    assert (shop.live(), sum(decoded)) == (0, len(shop.records))
    shop.visit(20)
    with shop.storage.changing():  # as a long erasure would
        assert Reports(shop.storage, archive_backlog=True).report("search").counts.impressions == 40


def log_files_in(shop):
    return sum("-impressions/" in name for name in shop.storage.cache.sizes())


def test_small_files_are_merged_and_what_they_replace_is_swept(shop, decoded):
    for _ in range(8):
        shop.visit(20)
        shop.report()
    unused = housekeeping.sweep(shop.storage, {})
    assert set() < unused.keys() < shop.storage.cache.sizes().keys()
    housekeeping.sweep(shop.storage, dict.fromkeys(unused, 0.0))
    assert 0 < log_files_in(shop) <= 3
    shop.check()
    assert sum(decoded) == len(shop.records)


def test_long_pages_are_not_merged_past_what_memory_holds(shop, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1)
    monkeypatch.setattr(log_files, "CHUNK_BYTES", 30_000)
    items = [f"{n:0100}" for n in range(100)]
    shop.send([impression(shop.experiment, f"u{n}", [items, items[::-1]])[0] for n in range(16)], batch=1)
    shop.check()
    housekeeping.sweep(shop.storage)
    assert log_files_in(shop) == 16


def test_a_question_starts_from_the_stored_report(plain_shop):
    shop, reports = plain_shop, Reports(plain_shop.storage)
    shop.visit(200)
    stored = reports.current("search")
    shop.visit(200)
    [row, _] = reports.answer("search", Question(by="device"), stored).segments
    page = reports.answer("search", Question(where=row.values), stored)
    assert page.counts.impressions + page.filtered.impressions_left_out == 200
    assert page.preference == pytest.approx(row.preference)
    shop.storage.cache.clear()
    assert reports.answer("search", Question(by="device"), stored).counts.impressions == 400


def deleted(folder, name):
    folder.delete(name)


def cut(folder, name):
    folder.write(name, folder.read(name)[:-9])


def flipped(folder, name):
    content = folder.read(name)
    folder.write(name, content[:4] + bytes(byte ^ 1 for byte in content[4:400]) + content[400:])


def foreign(folder, name):
    """Each but the first becomes a copy of the first: of another kind, or of other records of its own."""
    folder.write(name, folder.read(min(folder.sizes())))


@pytest.mark.parametrize("damage", [deleted, cut, flipped, foreign])
@pytest.mark.parametrize("more", [0, 60])
def test_damaged_cache_is_rebuilt(shop, damage, more):
    shop.visit()
    shop.move()
    shop.visit()
    shop.check()
    for name in shop.storage.cache.sizes():
        damage(shop.storage.cache, name)
    shop.visit(more)
    shop.check()


def test_the_cache_holds_nothing_that_a_restored_store_lacks(plain_shop, tmp_path):
    shop = plain_shop
    shop.visit()
    shop.check()
    backed_up = list(shop.records)
    with closing(sqlite3.connect(shop.location)) as source, closing(sqlite3.connect(tmp_path / "copy.db")) as copy:
        source.backup(copy)
    shop.visit()
    shop.check()
    with closing(open_store(str(tmp_path / "copy.db"))) as shop.store:
        shop.records = backed_up
        shop.check()


def test_the_cache_is_private(plain_shop):
    plain_shop.visit()
    plain_shop.report()
    cache = Path(plain_shop.cache)
    assert {stat.S_IMODE(path.stat().st_mode) for path in [cache, *cache.rglob("*")]} == {0o700, 0o600}
