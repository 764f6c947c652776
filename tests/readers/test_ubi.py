import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from interleave import InputError
from interleave.analysis import analyze
from interleave.readers.ubi import read_ubi
from tests.calls import Trial


def click(query_id, object_id, ordinal, **fields):
    attributes = {"object": {"object_id": object_id}, "position": {"ordinal": ordinal}}
    base = {"action_name": "click", "query_id": query_id, "timestamp": "2024-12-10T00:50:30.466Z"}
    return json.dumps(base | {"event_attributes": attributes} | fields) + "\n"


def test_every_spelling_is_imported_once(http, shared_service, command, tmp_path):
    trial = Trial(http)
    id = trial.mix(rankings={"old": ["1", "2"], "new": ["1", "3"]}, length=3)["impression"]
    lines = [
        '{"index": {"_index": "ubi_events"}}\n',
        click(id, 1, 1),
        click(id, "2", {"index": 2}, timestamp=1717527762080),
    ]
    lines += [click(id, 3, 3, action_name="item_click"), click(id, 3, 3, event_attributes=None), click(None, 3, 3)]
    (tmp_path / "ubi.ndjson").write_text("".join(lines))
    for _ in range(2):
        said = command("import-ubi", trial.name, tmp_path / "ubi.ndjson", "--url", shared_service.url)
    assert said == "Imported 3 clicks.\nSkipped 1: click without an object_id\nSkipped 1: click without a query_id\n"
    counts = trial.report()["counts"]
    assert (counts["events"], counts["events_on_unshown_items"], counts["events_without_impression"]) == (3, 0, 0)
    events = read_ubi(tmp_path / "ubi.ndjson").events
    assert [(each["position"], each["time"]) for each in events[:2]] == [(1, 1733791830.466), (2, 1717527762.08)]


def test_positions_from_zero_are_not_guessed():
    with pytest.raises(InputError, match=r"line 1.*--first-position 0"):
        read_ubi(click("q", "a", 0).encode())
    assert read_ubi(click("q", "a", 0).encode(), first_position=0).events[0]["position"] == 1


def test_the_published_sample(data):
    clicks = read_ubi(data / "ubi" / "ubi_queries_events.ndjson", first_position=0)
    without = sum(count for cause, count in clicks.skipped.items() if cause.startswith("click without"))
    assert (len(clicks.events) + without, clicks.skipped["action 'global_click'"]) == (287 + 11, 61)
    assert len(clicks.events) > 280


def hit(event):
    return {"_index": "ubi_events", "_id": "1", "_source": event}


LAYOUTS = {
    "hits": lambda events: "".join(json.dumps(hit(each)) + "\n" for each in events),
    "array of hits": lambda events: json.dumps([hit(each) for each in events]),
    "response": lambda events: json.dumps({"hits": {"total": 2, "hits": [hit(each) for each in events]}}, indent=1),
    "one array a line": lambda events: "".join(json.dumps([each]) + "\n" for each in events),
    "as jq prints": lambda events: "\n".join(json.dumps(each, indent=2) for each in events),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_clicks(layout):
    lines = [click("q", "a", 1), click("r", 7, 2)]
    expected = read_ubi("".join(lines).encode()).events
    assert read_ubi(LAYOUTS[layout](list(map(json.loads, lines))).encode()).events == expected and len(expected) == 2


def test_an_array_that_is_cut_short_is_refused():
    with pytest.raises(InputError, match="cut short"):
        read_ubi(f"[{click('q', 'a', 1)},".encode())


def test_other_files_are_pointed_to_their_command(tmp_path):
    pq.write_table(pa.table({"action_name": ["click"]}), tmp_path / "events.parquet")
    segment = b'{"type": "track", "event": "Product Clicked", "properties": {"product_id": "a"}}\n'
    for source in (tmp_path / "events.parquet", segment, b"search_id,item\ns,a\n"):
        with pytest.raises(InputError, match=r"(is Parquet|no event has UBI's action_name).*interleave import-events"):
            read_ubi(source)


def test_the_events_of_chorus_are_a_team_labelled_log():
    def event(action, search, item, position, team=None):
        attributes = {"object": {"object_id": item, "search_config": team}, "position": position}
        return click(search, item, None, action_name=action, client_id=f"u{search}", event_attributes=attributes)

    lines = [event("click", 0, None, {"xy": {"x": 1, "y": 2}}), event("search", 0, None, None)]
    for search, (item, position) in enumerate(
        [("a", {"ordinal": 1}), ("b", {"ordinal": {"index": 2}}), ("b", {"xy": {"x": 3, "y": 4}}), ("b", None)]
    ):
        lines.append(event("impression", search, "a", {"ordinal": {"index": 1}}, "baseline"))
        lines += [event("impression", search, "b", {"ordinal": 2}, "boosted"), event("click", search, item, position)]
    assert analyze("".join(lines).encode(), control="baseline").preference == 0.75
