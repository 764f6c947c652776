"""A unit's id is for admins. All others get reports and exclusions without it."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

HIDDEN = "(hidden)"
_NAMED = r"""\b(?P<noun>(?:unit|account|guest) )(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_SENTENCES = ("summary", "evidence", "cause", "next_step")
_SHORTEST_BARE = 4  # a shorter id that stands without quotes in a sentence is more likely a word or a figure


def without_units(content: bytes) -> bytes:
    """The same JSON, without the ids in any `unit` field: neither there, nor where a text repeats one.

    A sentence can also come from a finding that is not listed, as in `without_exclusions`. So any quoted id after the
    word unit, account or guest goes too.
    """
    whole = msgspec.json.decode(content)
    units = sorted(set(_units_in(whole)), key=len, reverse=True)
    quoted = [_NAMED, *(re.escape(repr(unit)) for unit in units)]
    bare = {unit: rf"(?<!\w){re.escape(unit)}(?!\w)" for unit in units}
    long = [pattern for unit, pattern in bare.items() if len(unit) >= _SHORTEST_BARE]
    anywhere = re.compile("|".join(quoted))
    by_field = dict.fromkeys(_SENTENCES, re.compile("|".join(quoted + long)))
    by_field["reason"] = re.compile("|".join([*quoted, *bare.values()]))

    def hidden(value: Any, field: str = "") -> Any:
        if isinstance(value, dict):
            fields = {name: hidden(each, name) for name, each in value.items()}
            # An exclusion must have a unit or a span.
            return fields | {"unit": None if "check" in value else HIDDEN} if _names_unit(value) else fields
        if isinstance(value, list):
            return [hidden(each, field) for each in value]
        if isinstance(value, str):
            return by_field.get(field, anywhere).sub(lambda match: f"{match['noun'] or ''}{HIDDEN}", value)
        return value

    return msgspec.json.encode(hidden(whole))


def _names_unit(fields: dict[str, Any]) -> bool:
    return isinstance(fields.get("unit"), str)


def _units_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if _names_unit(value) and value["unit"]:
            yield value["unit"]
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from _units_in(each)
