import time

import pytest

from interleave import InputError
from interleave.admin import Admin
from interleave.admin.event_import import CAUSES, import_events
from interleave.records.folders import Folder
from tests.calls import Trial
from tests.commands import run_command
from tests.pipelines import WRITERS, Done, jsonl, segment


@pytest.fixture
def run(shared_service):
    with Admin(shared_service.url) as admin:
        yield lambda trial, source, **options: import_events(admin, trial.name, [str(source)], **options)


def clicks(trial, searches, shift=0):
    """A click on each search, at positions 1 to 3 in turn."""
    pages = [trial.mix(f"u{n}", search_id=f"s{n}")["items"] for n in range(searches)]
    now = round(time.time()) + 1
    return [
        Done("click", f"e{n}", f"u{n}", now, f"s{n}", ((items[n % 3], n % 3 + 1 + shift, 5.0),))
        for n, items in enumerate(pages)
    ]


def test_only_the_experiments_own_events_are_stored_and_only_once(http, shared_service, tmp_path):
    trial = Trial(http, metrics=[{"event": "click"}, {"event": "purchase", "cap": 50}])
    own = clicks(trial, 6)
    first = own[0]
    bought = first._replace(kind="purchase", id="o", search=None, time=first.time + 9, items=first.items * 2)
    others = [first._replace(search=f"other{n}") for n in range(40)] + [first._replace(kind="Signed In")] * 3
    others += [bought._replace(unit="stranger", items=first.items), first._replace(search=None)]
    rows = [segment(each) for each in (*own, bought, *others)]
    renamed = [row | {"event": row["event"].replace("Product", "Result")} for row in rows]
    jsonl(tmp_path / "log.gz", renamed)
    words = ["import-events", trial.name, tmp_path, "--url", shared_service.url, "--type", "Result Clicked=click"]
    assert run_command(*words, "--column", "search_id=properties.searchId").splitlines() == [
        "Read 53 events: joined 8, passed over 45.",
        "Joined:",
        "  6 of type click",
        "  2 of type purchase",
        "Passed over:",
        "  40 of searches that were not in the experiment",
        "  1 of units that were not in the experiment",
        "  1 without a search_id or an impression",
        "  3 of types that the experiment does not measure: 'Signed In' (3)",
    ]
    stored = http.get(f"{trial.path}/export", params={"what": "events", "format": "jsonl"}).text
    assert len(stored.splitlines()) == 8 and stored.count('"value":10') == 2
    assert "8 of these were in the log already" in run_command(*words)
    assert http.get(f"{trial.path}/export", params={"what": "events", "format": "jsonl"}).text == stored
    counts = trial.report()["counts"]
    assert (counts["events"], counts["events_without_impression"], counts["events_on_unshown_items"]) == (7, 0, 0)


def test_each_export_joins_and_the_same_clicks_in_another_are_known(http, run, tmp_path):
    trial = Trial(http)
    events = clicks(trial, 3)
    for number, export in enumerate(("segment jsonl", "snowplow enriched", "ga4 parquet", "ubi jsonl")):
        WRITERS[export](tmp_path / "events", events)
        result = run(trial, tmp_path / "events")
        assert (result.joined, result.known, result.moved) == ({"click": 3}, 3 if number else 0, 0)


def test_positions_from_zero_are_read_where_the_pages_leave_no_doubt(http, run, tmp_path):
    trial, write = Trial(http), WRITERS["flat table"]
    events = clicks(trial, 6, shift=-1)
    write(tmp_path / "no zero", events[1:3])
    from_one = [each._replace(items=[(id, at + 1, price) for id, at, price in each.items]) for each in events[:3]]
    write(tmp_path / "both", [*events, *from_one])
    for name in ("no zero", "both"):
        with pytest.raises(InputError, match="may count from 0 or from 1"):
            run(trial, tmp_path / name)
    assert run(trial, tmp_path / "no zero", first_position=1, dry_run=True).moved == 2
    write(tmp_path / "all", events)
    result = run(trial, tmp_path / "all")
    assert (result.from_zero, result.moved, result.known) == (True, 0, 0)
    stored = http.get(f"{trial.path}/export", params={"what": "events", "format": "jsonl"}).text
    assert [stored.count(f'"position":{at}') for at in (1, 2, 3)] == [2, 2, 2]


def test_events_without_a_time_or_a_type_and_those_that_cannot_be_read(http, run, tmp_path):
    trial = Trial(http)
    page = trial.mix(search_id="s")
    rows = [
        "impression,search_id,item,time",
        f"{page['impression']},,a,",
        ",s,b,",
        ",s,c,noon",
        ",s,d,46082.5",
        ",other,c,noon",
    ]
    (tmp_path / "e.csv").write_text("\n".join(rows))
    for known in (0, 2):
        result = run(trial, tmp_path / "e.csv")
        assert (result.joined, result.known) == ({"click": 2}, known)
        assert result.examples == {CAUSES["bad time"]: f"{tmp_path}/e.csv, line 4"}
    assert trial.report()["counts"]["dropped_events"] == 2


def test_an_orders_other_items_follow_their_own_clicks(http, run, tmp_path):
    trial = Trial(http, metrics=[{"event": "purchase"}], guardrails=[{"event": "help"}], arms={"mixed": 1e6, "old": 1})
    [click] = clicks(trial, 1)
    order = click._replace(kind="purchase", items=(*click.items, ("from an advert", 2, 9.0)))
    helps = [click._replace(kind="help", id=search, search=search, items=()) for search in ("s0", "other")]
    WRITERS["ga4 parquet"](tmp_path / "events", [click, order, *helps])
    result = run(trial, tmp_path)
    assert (result.joined, result.unshown) == ({"click": 1, "purchase": 2, "help": 2}, 0)
    assert trial.report()["counts"]["events_on_unshown_items"] == 0


def test_a_wrong_column_sends_nothing(http, run, tmp_path):
    trial = Trial(http)
    WRITERS["segment jsonl"](tmp_path / "events", clicks(trial, 1) * 101)
    for columns, cause in [
        ({"item": "messageId"}, "names an item that its page showed"),
        ({"time": "messageId"}, "101 without a time"),
        ({"search_id": "properties.sid"}, "no event has a value at 'properties.sid'"),
        ({"user": "userId"}, "the roles are"),
    ]:
        with pytest.raises(InputError, match=cause):
            run(trial, tmp_path, columns=columns)
    assert not http.get(f"{trial.path}/export", params={"what": "events", "format": "jsonl"}).text


def test_a_prefix_and_a_file_in_a_bucket(http, run, bucket, tmp_path):
    trial, folder = Trial(http), Folder.at(bucket)
    for number, (export, event) in enumerate(zip(("segment jsonl", "ga4 parquet"), clicks(trial, 2))):
        WRITERS[export](tmp_path / "part", [event])
        folder.write(f"logs/day={number}/part.gz", (tmp_path / "part").read_bytes())
    folder.write("logs/_SUCCESS", b"done")
    assert run(trial, f"{bucket}/logs/day=0/part.gz").joined == {"click": 1}
    result = run(trial, f"{bucket}/logs/")
    assert (result.joined, result.known) == ({"click": 2}, 1)
    with pytest.raises(InputError, match="no file with data"):
        run(trial, f"{bucket}/absent")
