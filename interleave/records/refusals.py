"""Why a record was refused: in words for its sender, and as a short cause for the reports that it is missing from."""

import re

from interleave.base import limits
from interleave.records.record_types import FORMAT, Drops

ALIAS = "alias"  # stands for an event's type where an alias was lost

_ID = f"a string of 1 to {limits.ID_LENGTH} characters, a 64-bit integer or a UUID"
_POSITION = f"a whole number from 1 to {limits.RANKING_LENGTH:,}"
_EXPECTED = dict.fromkeys(("id", "unit", "item", "guest", "account", "seed", "search_id"), _ID) | {
    "impression": f"the page's impression, a string of 1 to {limits.ID_LENGTH} characters",
    "type": "a name of 1 to 100 characters",
    "value": "a finite number from -1e15 to 1e15",
    "time": "a time such as 2026-03-01T12:00Z, or seconds or milliseconds since 1970",
    "age": "the seconds since the event, from 0 to a day",
    "position": f"{_POSITION}, where 1 is the top of the first page",
    "length": _POSITION,
    "offset": f"a whole number from 0 to {limits.RANKING_LENGTH:,}",
    "query": f"a text of at most {limits.QUERY_LENGTH:,} characters",
    "rankings": f"each ranker's list of at most {limits.RANKING_LENGTH:,} ids, or null if it failed; an id is {_ID}",
    "exclude": f"a list of at most {limits.BATCH_RECORDS:,} ids; an id is {_ID}",
    "pinned": f"ids by their positions from 1; an id is {_ID}",
    "context": f"at most {limits.CONTEXT_KEYS} names, each with a number or at most {limits.ID_LENGTH} characters",
}


def must_be(field: str) -> str:
    return f"{field} must be {_EXPECTED[field]}"


def in_words(error: Exception) -> str:
    """The error's message. Where that is msgspec's on a known field, what the field must be."""
    found = re.search(r" - at (?:`key` in )?`\$\.(\w+)[^`]*`$", str(error))
    return must_be(found[1]) if found and found[1] in _EXPECTED else str(error)


def cause_of(error: Exception) -> str:
    """One of a few fixed causes. A message about a field starts with its name."""
    field = in_words(error).partition(" ")[0]
    return f"bad {field}" if field in _EXPECTED else "bad record"


def remedy(cause: str | None) -> str:
    """A cause that was logged, in words."""
    field = (cause or "").rpartition("bad ")[2]
    return must_be(field) if field in _EXPECTED else f"{cause or 'no cause was given'}; the sender was told more"


def event_type(type: object) -> str | None:
    """The type of a refused event, if it can be stored."""
    return str.__str__(type) if isinstance(type, str) and 0 < len(type) <= 100 and type.isprintable() else None


def drops_of(kind: str, count: int, cause: str, type: str | None, id: str, time: float) -> Drops:
    impressions, events = (count, 0) if kind == "impressions" else (0, count)
    return Drops(FORMAT, id, round(time, 6), impressions, events, cause, type)
