"""What the host gives the client, checked against the record types before a page is shown or an event is queued."""

from collections.abc import Callable, Mapping
from operator import index
from time import time as now
from typing import Any

import msgspec

from interleave.base import limits
from interleave.base.errors import InputError
from interleave.base.ids import as_text
from interleave.base.times import live_seconds
from interleave.client.parcels import encoded
from interleave.experiment.definition import Name
from interleave.records.record_types import FORMAT, Alias, Context, Event, Query, Ranking, default_event_id
from interleave.records.refusals import in_words, must_be
from interleave.serving.answering import Served
from interleave.serving.search import context_text

MOST_BYTES = limits.BODY_BYTES // 2  # of a page's ids as JSON; the rest of a record fits in what is left


class _Bounded(msgspec.Struct):
    """The fields of an impression that may be too long. Making the whole record would slow the page."""

    query: Query
    rankings: list[Ranking | None]


def check_loggable(served: Served) -> None:
    search, mix = served.search, served.mix
    fields = {"query": search.query, "rankings": [*mix.rankings, mix.draft.items] if search.pinned else mix.rankings}
    _check(fields, _Bounded)
    if len(encoded(fields["rankings"])) > MOST_BYTES:  # a lone surrogate raises
        raise InputError(f"the ids of one page have more than {MOST_BYTES:,} bytes")


def check_deadline(deadline: object) -> None:
    if not (isinstance(deadline, float | int) and deadline >= 0):
        raise InputError(f"deadline must be a number of seconds, not {deadline!r}")


def checked_context(context: Mapping[str, object]) -> dict[str, str]:
    """A copy that the host cannot change, with its values as `POST /mix` would store them."""
    try:
        texts = {
            name: context_text(value) if isinstance(value, int | float) else value
            for name, value in dict(context).items()
            if value is not None
        }
        return msgspec.json.decode(encoded(texts), type=Context)
    except (TypeError, ValueError) as error:
        raise InputError(f"context must map names to short texts or numbers: {error}") from None


def checked_search_id(search_id: Any) -> str | None:
    """An empty one is a form field left blank."""
    text = "" if search_id is None else _text(search_id, "search_id")
    if len(text) > limits.ID_LENGTH:
        raise InputError(must_be("search_id"))
    return text or None


def checked_time(time: Any) -> float:
    return live_seconds(time, now(), sent_here=True)


def checked_name(name: str) -> str:
    try:
        return str(msgspec.convert(name, Name))
    except ValueError:
        raise InputError(f"no experiment can be named {name!r}") from None


def checked_event(
    type: str,
    impression: str | None,
    unit: Any,
    item: Any,
    value: Any,
    id: Any,
    time: Any,
    position: Any,
    search_id: str | None,
) -> bytes:
    """The event as it is sent. Its id and time are fixed here, so that a retry or a late delivery changes neither."""
    unit = None if unit is None else _text(unit, "unit")
    impression = None if impression is None else _text(impression, "impression")
    value = None if value is None else _number(float, value, "value")
    time = None if time is None else checked_time(time)
    fields = {
        "id": default_event_id(impression, unit, value, time, search_id) if id is None else _text(id, "id"),
        "time": now() if time is None else time,
        "type": _text(type, "type"),
        "impression": impression,
        "unit": unit,
        "item": None if item is None else _text(item, "item"),
        "value": value,
        "position": None if position is None else _number(index, position, "position"),
        "search_id": search_id,
    }
    _check({"v": FORMAT, **fields}, Event)
    return encoded({name: field for name, field in fields.items() if field is not None})


def checked_alias(guest: Any, account: Any) -> bytes:
    fields = {"guest": _text(guest, "guest"), "account": _text(account, "account")}
    _check({"v": FORMAT, "time": 0, **fields}, Alias)
    return encoded(fields)


def _text(value: Any, field: str) -> str:
    text = as_text(value, field)
    try:
        text.encode()
    except UnicodeError:
        raise InputError(f"{field} must be whole text, without a lone surrogate") from None
    return text


def _number(read: Callable[[Any], float], value: Any, field: str) -> float:
    try:
        return read(value)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{must_be(field)}, not {value!r:.100}") from None


def _check(fields: dict[str, Any], kind: type) -> None:
    try:
        msgspec.convert(fields, kind)
    except ValueError as error:
        raise InputError(in_words(error)) from None
