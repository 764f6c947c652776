import itertools
from contextlib import closing

import msgspec
import pytest

from interleave.records import batches
from interleave.records.arrow_tables import from_parquet
from interleave.records.folders import Folder
from interleave.records.record_types import FORMAT, Alias
from interleave_service.launch import ServiceProcess
from interleave_service.store import experiments, open_store
from interleave_service.worker import reports
from interleave_service.worker.log_files import files_of
from interleave_service.worker.reports import Reports
from interleave_service.worker.storage import Storage
from tests.calls import Trial, connect
from tests.servers import wait_until
from tests.traffic import START, event, impression, traffic
from tests.worker.shop import METRICS, Shop, failing, text_in


def visits(shop, *units, seed=0):
    """Each unit searches for its own name, clicks and buys."""
    records = []
    for unit in units:
        page, _ = impression(shop.experiment, unit, ["ab", "ba"], seed, query=f"query of {unit}")
        records += [page, event(page, "a"), event(None, "a", START + 9 + seed, type="purchase", unit=unit)]
    shop.send(records, batch=1)


def logins(shop, *pairs):
    shop.send([Alias(FORMAT, guest, account, START) for guest, account in pairs], batch=1)


def units_in(shop, kind, column):
    [log] = [log for log in shop.logs() if log.kind == kind]
    storage = Storage(shop.store, None, None, visitor=True)  # its cache goes with it
    tables = [from_parquet(log.kind, file.content()) for file in files_of(storage, log, 0)]
    return {unit for table in tables for unit in table[column].to_pylist()}


@pytest.mark.parametrize("archived", [False, True])
@pytest.mark.parametrize(
    ("erased", "gone"),
    [
        ("bob", {"bob", "phone", "watch"}),
        ("ann", {"ann", "tablet", "kiosk"}),
        ("tablet", {"tablet", "kiosk"}),
        ("watch", {"watch"}),
        ("hen", {"hen", "egg"}),
    ],
)
def test_one_person_is_erased_and_nobody_else(shop, erased, gone, archived):
    everybody = {"ann", "bob", "tablet", "phone", "watch", "kiosk", "hen", "egg"}
    visits(shop, *everybody)
    logins(shop, ("tablet", "ann"), ("phone", "bob"), ("hen", "egg"))
    if archived:
        shop.move()
    logins(shop, ("tablet", "bob"), ("watch", "phone"), ("kiosk", "tablet"), ("phone", "ann"), ("egg", "hen"))
    shop.erase(erased)
    assert units_in(shop, "impressions", "unit") == units_in(shop, "site_events", "unit") == everybody - gone
    assert len(units_in(shop, "events", "impression")) == len(everybody - gone)
    assert not gone & (units_in(shop, "aliases", "guest") | units_in(shop, "aliases", "account"))


@pytest.mark.parametrize(("erased", "gone"), [("ann", {"ann", "tablet"}), ("bob", {"bob"}), ("NULL", set())])
def test_a_placeholder_joins_nobody(shop, erased, gone):
    everybody = {"ann", "bob", "tablet", "phone", "anonymous"}
    visits(shop, *everybody)
    logins(shop, ("tablet", "NULL"), ("phone", "NULL"), ("tablet", "ann"), ("anonymous", "bob"))
    shop.erase(erased)
    assert units_in(shop, "impressions", "unit") == everybody - gone


def test_a_search_id_that_others_share_keeps_its_events(shop):
    searches = [("ann", "own"), ("ann", "shared"), ("bob", "shared")]
    pages = [impression(shop.experiment, unit, ["ab", "ba"], id)[0] for unit, id in searches]
    shop.send([msgspec.structs.replace(page, search_id=id) for page, (_, id) in zip(pages, searches)])
    shop.send([event(None, "a", START + 5, id, search_id=id) for id in ("own", "shared")])
    shop.erase("ann")
    assert units_in(shop, "events", "search_id") == {"shared"}


def test_others_keep_their_events_on_the_same_impression_id(shop):
    other = shop.create("other")
    page, _ = impression(shop.experiment, "ann", ["ab", "ba"])
    shop.send([page, event(page, "a"), event(page, "a", type="purchase", unit="bob")])
    shop.send([msgspec.structs.replace(page, unit="bob"), event(page, "a")], other)
    assert shop.erase("ann") == 2
    assert Reports(shop.storage).report("other").counts.events == 1


def test_the_erased_are_in_no_file_or_stored_report(any_shop):
    shop = any_shop
    for seed in range(3):
        visits(shop, "annabel", "her-phone", "robert", seed=seed)
        logins(shop, ("her-phone", "annabel"))
        Reports(shop.storage).current("search")
        if seed < 2:
            shop.move()
    log = experiments.log_name(shop.experiment, "impressions")
    for leftover in ("cache/scratch/of-a-kill/0", "cache/v0/old", f"{log}/x.parquet.1.unfinished", f"{log}/partial"):
        shop.folder.write(leftover, b"annabel")
    Folder.at(shop.cache).write("v1/from-before-the-archive", b"annabel")
    stored_report = f"report-{shop.experiment.id}"
    assert b"annabel" in shop.store.get(stored_report)
    assert shop.erase("annabel") == 21
    assert (shop.report().counts.impressions, shop.store.get(stored_report)) == (3, None)
    assert [name in shop.stored_text() for name in ("annabel", "her-phone", "robert")] == [False, False, True]


@pytest.mark.parametrize("step", ["write", "delete", "rewrite", "update"])
def test_asking_again_finishes_an_erasure_that_failed_anywhere(tmp_path, monkeypatch, step):
    for call in itertools.count():
        shop = Shop(tmp_path / f"{call}.db", tmp_path / f"cache{call}", tmp_path / f"archive{call}")
        with closing(shop.store):
            visits(shop, "annabel", "her-watch", "robert")
            logins(shop, ("her-watch", "her-phone"))
            shop.move()
            logins(shop, ("her-phone", "annabel"), ("her-phone", "robert"))
            with failing(monkeypatch, Folder if step in ("write", "delete") else shop.store, step, call) as reached:
                shop.erase("annabel")
            shop.erase("annabel")
            assert [name in shop.stored_text() for name in ("annabel", "her-", "robert")] == [False, False, True]
            assert units_in(shop, "impressions", "unit") == {"robert"}
        if not reached:
            break
    assert call > 2


def test_a_report_that_an_erasure_overtakes_starts_again_and_leaves_nothing(shop, monkeypatch):
    visits(shop, "annabel", "robert")
    write = Folder.write

    def erase_first(folder, name, content, durable=True):
        if "impressions" in name:
            monkeypatch.undo()
            shop.erase("annabel")
        write(folder, name, content, durable)

    monkeypatch.setattr(Folder, "write", erase_first)
    assert reports.Reports(shop.storage).current("search").as_dict()["counts"]["impressions"] == 1
    assert "annabel" not in shop.stored_text()


def test_erasing_over_http_reaches_the_sqlite_file_and_the_cache_beside_it(tmp_path):
    store = tmp_path / "store.db"
    with ServiceProcess(str(store)) as service, connect(service) as http:
        trial = Trial(http, metrics=METRICS)
        trial.send(traffic(trial.experiment, 10))
        pages = [trial.mix(unit, query=f"by {unit}")["impression"] for unit in ("ann/\n1", "anns-phone", "bob")]
        trial.events(*({"impression": page, "item": "f"} for page in pages))
        purchases = [{"type": "purchase", "unit": unit, "item": "f"} for unit in ("ann/\n1", "bob")]
        http.post("/v1/events", json={"events": purchases})
        http.post("/v1/aliases", json={"aliases": [{"guest": "anns-phone", "account": "ann/\n1"}]})
        before = trial.report()["counts"]
        with closing(open_store(str(store))) as opened:
            erased_batch = next(opened.read("aliases", {})).batch
        assert "anns-phone" in text_in(Folder.at(tmp_path / "store-db-cache"))
        assert http.delete("/v1/units/ann%2F%0A1").json() == {"records": 6}
        on_disk = b"".join(path.read_bytes() for path in tmp_path.glob("store.db*"))
        assert (erased_batch in on_disk, b"anns-phone" in on_disk) == (False, False)
        assert "anns-phone" not in text_in(Folder.at(tmp_path / "store-db-cache"))
        after = trial.report()["counts"]
    assert [before[name] - after[name] for name in ("impressions", "units", "events")] == [2, 2, 3]


def test_erasure_reaches_the_cache_of_every_host_even_one_that_is_down(redis_server, tmp_path, monkeypatch):
    def start(host):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / host))
        return ServiceProcess(redis_server.url)

    def remembers(host):
        return "annabel" in text_in(Folder.at(tmp_path / host))

    with start("down") as service, connect(service) as http:
        trial = Trial(http)
        trial.mix("annabel", query="annabel")
        trial.report()
    with start("up") as one, connect(one) as trial.http, start("asked") as two, connect(two) as http:
        trial.report(by="day")
        assert (remembers("up"), remembers("down")) == (True, True)
        http.delete("/v1/units/annabel").raise_for_status()
        wait_until(lambda: not any((tmp_path / "up").rglob("*.parquet")))
    with start("down"):
        wait_until(lambda: not any((tmp_path / "down").rglob("*.parquet")))


def test_erased_records_do_not_linger_in_redis(redis_server, tmp_path):
    redis_server.client.config_set("rdbcompression", "no")
    shop = Shop(redis_server.url, tmp_path / "cache")
    with closing(shop.store) as store:
        log = experiments.log_name(shop.experiment, "impressions")
        written = [batches.pack([impression(shop.experiment, f"u{n}", ["ab", "ba"])[0]]) for n in range(48)]
        for batch in written:
            store.append(log, batch)
        store.delete(log, [entry for entry in store.read(log, {}) if entry.batch == written[20]])  # as archiving does
        assert shop.erase("u21") == 1
    dumped = b"".join(map(redis_server.client.dump, redis_server.client.keys()))
    assert [n for n, batch in enumerate(written) if batch not in dumped] == [20, 21]
    assert {redis_server.client.ttl(key) for key in redis_server.client.scan_iter()} == {-1}


def test_a_long_chain_of_guests_goes_with_its_account_and_the_accounts_above_stay(shop):
    shop.send([Alias(FORMAT, str(n), str(n + 1), START) for n in range(5_000)], batch=5_000)
    assert shop.erase("3000") == 3_001


@pytest.mark.parametrize("archived", [False, True])
def test_events_that_name_only_a_search_go_with_its_unit(shop, archived):
    for unit in ("ann", "bob"):
        page = msgspec.structs.replace(
            impression(shop.experiment, unit, ["ab", "ba"])[0], search_id=f"search of {unit}"
        )
        shop.send([page])
        click = msgspec.structs.replace(event(page, "a"), impression=None, search_id=page.search_id)
        shop.store.append(experiments.log_name(shop.experiment, "events"), batches.pack([click]))
    if archived:
        shop.move()
    assert (shop.erase("ann"), units_in(shop, "events", "search_id")) == (2, {"search of bob"})
