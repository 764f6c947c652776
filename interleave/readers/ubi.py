"""User Behavior Insights events: as clicks on impressions, or as a team-labelled log."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from msgspec import Struct

from interleave.readers.events import HOLDERS, USUAL, EventReader, anywhere
from interleave.readers.files import File, files_of
from interleave.readers.headings import fold
from interleave.readers.json_records import is_json
from interleave.readers.nested import Paths, read_records
from interleave.readers.table import Table
from interleave.readers.text import Source, Text, name_of

CLICK_ACTIONS = ("click", "item_click", "click_through")
_ELSEWHERE = "`interleave import-events` reads Parquet, CSV, and the exports of Segment, Snowplow and GA4"


class Clicks(Struct, frozen=True):
    """`events` are as the service takes them, and `places` says where each stood. `skipped` counts by cause."""

    events: list[dict[str, Any]]
    places: list[str]
    skipped: Counter[str]


def read_ubi(source: Source, actions: Collection[str] = CLICK_ACTIONS, first_position: int = 1) -> Clicks:
    """A click's impression is its attribute `interleave_impression`, or else its `query_id`."""
    files, named = files_of(source), {"type": "action_name", "item": "event_attributes.object.object_id"}
    for file in (file for file in files if file.is_parquet):
        raise Text(name_of(file.source), b"").error(None, f"is Parquet, and not UBI's JSON; {_ELSEWHERE}")
    reader, clicks = EventReader(dict.fromkeys(actions, "click"), named), Clicks([], [], Counter())
    for row in (row for table in reader.tables(files) for row in table.to_pylist()):
        text, line, position = Text(reader.names[row["file"]], b""), row["line"], row["position"]
        if row["time"] is None or math.isnan(row["time"]):
            raise text.error(line, "not a UBI click: timestamp takes a time such as 2026-03-01T12:00Z")
        if row["impression"] is None or row["item"] is None:
            clicks.skipped[f"click without {'an object_id' if row['impression'] else 'a query_id'}"] += 1
            continue
        event = {role: row[role] for role in ("impression", "item", "time")}
        if position is not None:
            if not position.is_integer():
                raise text.error(line, "not a UBI click: its ordinal is no whole number")
            if position < first_position:
                raise text.error(line, f"position {position:g}; if positions count from 0, give --first-position 0")
            event["position"] = int(position) + 1 - first_position
        clicks.events.append(event)
        clicks.places.append(reader.place(row["file"], line))
    if "type" not in reader.filled:
        raise Text(name_of(source), b"").error(None, f"no event has UBI's action_name; {_ELSEWHERE}")
    clicks.skipped.update({f"action {name!r}": count for name, count in reader.others.items() if name})
    return clicks


def is_ubi(head: Text) -> bool:
    return is_json(head) and b'"action_name"' in head.content and b'"event_attributes"' in head.content


def labelled_slots(text: Text, named: Mapping[str, str]) -> Table:
    """A row for each `impression` and each click. A click takes what it lacks from the impression of its item."""
    usual = {role: USUAL[role] for role in ("item", "position", "time")}
    usual |= {"unit": ["clientid", "userid"], "impression": ["queryid"], "query": ["userquery"]}
    usual |= {"clicked": ["actionname"], "team": anywhere("searchconfig", "searchconfigurationid", "team", "ranker")}
    paths, actions = Paths(usual, HOLDERS, named), {"impression": False} | dict.fromkeys(map(fold, CLICK_ACTIONS), True)
    rows = []
    for part in read_records(File(text.content, name=text.name), paths):
        for line, *cells in zip(part.table.lines, *map(part.table.cells, paths.roles)):
            row = dict(zip(paths.roles, cells))
            if row["item"] and row["impression"] and (clicked := actions.get(fold(str(row["clicked"])))) is not None:
                rows.append((line, row | {"clicked": clicked}))
    shown = {(row["impression"], row["item"]): row for _, row in rows if not row["clicked"]}
    slots = []
    for line, row in rows:
        seen = shown.get((row["impression"], row["item"]), row)
        if row["position"] or seen["position"]:  # an xy click on something else than a result has neither
            slots.append((line, *(seen[role] if row[role] is None else row[role] for role in paths.roles)))
    return Table.of(text, paths.roles, slots)
