"""Clicks from User Behavior Insights events."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import msgspec
from msgspec import Struct

from interleave.base.errors import InputError
from interleave.base.ids import as_text
from interleave.base.times import as_seconds
from interleave.readers.files import files_of
from interleave.readers.json_records import json_records
from interleave.readers.text import Source, read_text

CLICK_ACTIONS = ("click", "item_click", "click_through")


class _Ordinal(Struct):
    index: int | None = None


class _Position(Struct):
    ordinal: int | _Ordinal | None = None


class _Object(Struct):
    object_id: str | int | None = None


class _Attributes(Struct):
    object: _Object | None = None
    position: _Position | None = None
    interleave_impression: str | None = None


class _Click(Struct):
    timestamp: str | float
    query_id: str | int | None = None
    event_attributes: _Attributes | None = None


class Clicks(Struct, frozen=True):
    """`events` are as the service takes them, and `places` says where each stood. `skipped` counts by cause."""

    events: list[dict[str, Any]]
    places: list[str]
    skipped: Counter[str]


def read_ubi(source: Source, actions: Collection[str] = CLICK_ACTIONS, first_position: int = 1) -> Clicks:
    """A click's impression is its attribute `interleave_impression`, or else its `query_id`."""
    wanted = {action.casefold() for action in actions}
    clicks = Clicks([], [], Counter())
    texts = (read_text(file.source) for file in files_of(source))
    for text, (line, record) in ((each, found) for each in texts for found in json_records(each)):
        if "action_name" not in record and "event_attributes" not in record:
            continue  # a bulk instruction or a query
        if (action := str(record.get("action_name")).strip()).casefold() not in wanted:
            clicks.skipped[f"action {action!r}"] += 1
            continue
        try:
            click = msgspec.convert(record, _Click, strict=False)
            time = as_seconds(click.timestamp, "timestamp")
        except (msgspec.ValidationError, InputError) as error:
            raise text.error(line, f"not a UBI click: {error}") from None
        attributes = click.event_attributes or _Attributes()
        impression = attributes.interleave_impression or click.query_id
        item = attributes.object.object_id if attributes.object else None
        if not impression or item is None or item == "":
            clicks.skipped[f"click without {'an object_id' if impression else 'a query_id'}"] += 1
            continue
        event: dict[str, Any] = {"impression": as_text(impression), "item": as_text(item), "time": time}
        ordinal = attributes.position.ordinal if attributes.position else None
        if (index := ordinal.index if isinstance(ordinal, _Ordinal) else ordinal) is not None:
            if index < first_position:
                raise text.error(line, f"position {index}; if positions count from 0, give --first-position 0")
            event["position"] = index + 1 - first_position
        clicks.events.append(event)
        clicks.places.append(f"{text.name}, line {line}")
    return clicks
