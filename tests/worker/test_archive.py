import itertools
import os
import re
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import zstandard

from interleave import InputError
from interleave.records.folders import Folder
from interleave_service.cli.sources import reports_of
from interleave_service.launch import ServiceProcess
from interleave_service.store import StoreError, experiments, open_store
from interleave_service.worker import chunks, housekeeping, lease
from interleave_service.worker.archive import start_archive
from interleave_service.worker.reports import Reports
from tests.calls import Trial, connect
from tests.servers import wait_until
from tests.traffic import traffic
from tests.worker.shop import Shop, failing


def archived(shop):
    return sum(file.records for kind in ("impressions", "events") for file in shop.files(kind))


def test_reports_cover_the_archive_and_the_live_log(any_shop):
    shop = any_shop
    shop.visit()
    shop.check()
    shop.visit()
    assert shop.move(after=3600) == 0
    assert (shop.move(), shop.live()) == (len(shop.records), 0)
    shop.visit()
    shop.check()


def test_a_full_file_moves_whatever_its_age(shop, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 5_000)
    shop.visit()
    assert 0 < shop.move(after=3600) < len(shop.records)
    shop.check()


def test_a_crash_at_any_step_loses_and_repeats_nothing(any_shop, monkeypatch):
    shop = any_shop
    for owner, method, call in [*((Folder, "write", call) for call in range(3)), (shop.store, "delete", 0)]:
        shop.visit(10)
        with failing(monkeypatch, owner, method, call) as reached:
            shop.move()
        assert reached
        shop.check()
        shop.visit(10)
        shop.move()
        assert (shop.live(), archived(shop)) == (0, len(shop.records))
    shop.check()


def test_several_movers_take_turns(any_shop, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 3_000)
    any_shop.visit(200)
    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(any_shop.move, [0] * 3)) == archived(any_shop) == len(any_shop.records)
    any_shop.check()


def test_a_mover_whose_lease_ran_out_changes_nothing(shop, monkeypatch):
    shop.visit()
    convert, granted, before = housekeeping._convert, shop.store.lease, shop.live()

    def stall(*arguments):
        monkeypatch.setattr(shop.store, "lease", lambda *_: False)
        time.sleep(0.7)
        return convert(*arguments)

    monkeypatch.setattr(lease, "SECONDS", 0.6)
    monkeypatch.setattr(housekeeping, "_convert", stall)
    with pytest.raises(StoreError, match="lease on the archive ran out"):
        shop.move()
    assert (archived(shop), shop.live(), granted("archive", "another", 1)) == (0, before, True)


def test_a_file_that_reads_back_wrong_trims_nothing(shop, monkeypatch):
    shop.visit()
    before, write = shop.live(), Folder.write
    monkeypatch.setattr(
        Folder, "write", lambda self, name, content: write(self, name, content[:9] + b"?" + content[10:])
    )
    with pytest.raises(StoreError, match="does not read back"):
        shop.move()
    assert (shop.live(), archived(shop)) == (before, 0)


def test_a_field_that_this_release_does_not_know_stays_in_the_store(shop):
    shop.visit()
    record = b'{"v":1,"guest":"a","account":"b","time":1,"device":"tablet"}\n'
    shop.store.append("aliases", zstandard.compress(record))
    with pytest.raises(InputError, match="field 'device'"):
        shop.move()
    assert (shop.live(), archived(shop)) == (1, len(shop.records))


def test_entries_that_move_while_they_are_read_still_count(shop, monkeypatch):
    shop.visit()
    read = shop.store.read

    def move_first(log, cursor):
        if log.endswith("impressions"):
            monkeypatch.undo()
            shop.move()
        return read(log, cursor)

    monkeypatch.setattr(shop.store, "read", move_first)
    shop.check()


def test_a_missing_archive_is_an_error_and_never_a_smaller_report(shop, tmp_path):
    shop.visit()
    shop.move()
    moved = Path(str(shop.folder)).rename(tmp_path / "elsewhere")
    with pytest.raises(StoreError, match="archive is not at"):
        shop.check()
    with reports_of(shop.location, moved) as reports:
        assert reports.report("search").counts.impressions == 60


def missing(folder, first, second):
    folder.delete(second)
    return second


def cut(folder, first, second):
    folder.write(second, folder.read(second)[:-100])
    return second


def changed(folder, first, second):
    time.sleep(0.02 if folder.is_local else 1.1)  # a bucket's clock counts seconds
    content = folder.read(second)
    folder.write(second, content[:50] + bytes([content[50] ^ 1]) + content[51:])
    return second


def copied(folder, first, second):
    folder.write(name := first.replace(".parquet", " copy.parquet"), folder.read(first))
    return name


def all_logs_gone(folder, first, second):
    for log in {name.partition("/")[0] for name in folder.sizes() if name.endswith(".parquet")} - {"cache"}:
        (folder / log).clear()
    return ".parquet is missing"


def only_the_id_left(folder, first, second):
    for name in folder.sizes().keys() - {"archive-id"}:
        folder.delete(name)
    return "manifest is missing"


@pytest.mark.parametrize("damage", [missing, cut, changed, copied, all_logs_gone, only_the_id_left])
def test_damage_is_refused_by_name_although_cache_and_report_are_cached(any_shop, damage, tmp_path):
    shop = any_shop
    for _ in range(2):
        shop.visit(20)
        shop.move()
    Reports(shop.storage).current("search")
    name = damage(shop.folder, *(file.name for file in shop.files("events")))
    for use in (
        lambda: Reports(shop.storage).current("search"),
        lambda: Reports(shop.storage).export("search", Folder.at(tmp_path / "export")),
        lambda: shop.erase("u1"),
    ):
        with pytest.raises(StoreError, match=re.escape(name)):
            use()


def test_a_file_that_is_lost_for_good_can_be_given_up(shop, command):
    for searches in (20, 30):
        shop.visit(searches)
        shop.move()
    lost = shop.files("impressions")[0].name
    shop.folder.delete(lost)
    assert "Gave up 20 records" in command("archive", "--store", shop.location, "--forget", f"{shop.folder}/{lost}")
    assert shop.report().counts.impressions == 30


def test_an_archive_that_is_older_than_its_store_is_refused(shop, tmp_path):
    shop.visit()
    shop.move()
    backup = shutil.copytree(str(shop.folder), tmp_path / "backup")
    shop.visit()
    shop.move()
    with pytest.raises(StoreError, match="older than the store"), reports_of(shop.location, backup):
        pass


def test_a_backup_in_the_documented_order_is_whole_and_goes_on(shop, tmp_path):
    def work():
        shop.visit()
        shop.check()
        shop.move()

    work()
    shop.visit()
    with closing(sqlite3.connect(shop.location)) as source, closing(sqlite3.connect(tmp_path / "copy.db")) as copy:
        source.backup(copy)
    work()
    manifest = shop.folder.read("manifest")
    work()
    shutil.copytree(str(shop.folder), tmp_path / "copy", copy_function=shutil.copy)
    shutil.rmtree(str(shop.folder))
    os.rename(tmp_path / "copy", str(shop.folder))
    shop.folder.write("manifest", manifest)
    with closing(open_store(str(tmp_path / "copy.db"))) as shop.store:
        shop.check()
        work()
        shop.check()


def test_starting_an_archive_can_be_repeated_after_a_crash(tmp_path, monkeypatch):
    for call in itertools.count():
        store = open_store(str(tmp_path / f"{call}.db"))
        with closing(store), failing(monkeypatch, Folder, "write", call) as reached:
            start_archive(store, str(tmp_path / f"archive{call}"))
        shop = Shop(tmp_path / f"{call}.db", tmp_path / "cache", tmp_path / f"archive{call}")
        shop.visit(5)
        assert shop.move() == len(shop.records)
        if not reached:
            break
    with pytest.raises(InputError, match="must be empty"):
        Shop(tmp_path / "another.db", tmp_path / "cache", tmp_path / "archive0")


def test_only_a_retention_deletes_and_it_reaches_cache_and_stored_reports(any_shop, monkeypatch):
    shop = any_shop
    shop.visit()
    shop.report()
    shop.move()
    for days_later, impressions in ((29, 60), (31, 0)):
        later = time.time() + days_later * 86_400
        with monkeypatch.context() as patch:
            patch.setattr(housekeeping.time, "time", lambda later=later: later)
            shop.move(retention_days=30)
        left = list(shop.folder.sizes())
        assert Reports(shop.storage).current("search").as_dict()["counts"]["impressions"] == impressions
    assert left == ["archive-id", "manifest"]


def test_a_full_redis_is_emptied_into_the_archive_unaided(redis_server, tmp_path):
    options = ["--archive", str(tmp_path / "archive"), "--archive-after", "2"]
    with ServiceProcess(redis_server.url, *options) as service, connect(service) as http:
        trial = Trial(http)
        trial.send(traffic(trial.experiment, 100))
        redis_server.client.config_set("maxmemory", 1)
        wait_until(lambda: not any(map(redis_server.client.xlen, redis_server.client.keys("interleave:log:*}"))))
        assert trial.report()["counts"]["impressions"] == 100


def test_deleting_an_experiment_leaves_no_data_even_if_it_is_cut_short(any_shop, monkeypatch):
    shop = any_shop
    shop.visit()
    shop.move()
    shop.visit()
    experiments.upload(shop.store, shop.experiment, "judgments", b"q 0 a 1")
    Reports(shop.storage).current("search")
    logs, [file] = shop.logs(), experiments.LISTING.read(shop.store).uploads[shop.experiment.id].values()
    experiments.unlist(shop.store, "search")
    with failing(monkeypatch, shop.store, "drop", 1):
        housekeeping.purge(shop.storage)
    housekeeping.purge(shop.storage)
    assert [log for log in logs if list(shop.store.read(log.name, {}))] == []
    assert list(shop.folder.sizes()) == ["archive-id", "manifest"]
    documents = [file, f"report-{shop.experiment.id}", *(f"parts-{log.name}" for log in logs)]
    assert (set(map(shop.store.get, documents)), experiments.LISTING.read(shop.store)) == (
        {None},
        experiments.Listing(),
    )
