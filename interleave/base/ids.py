"""Ids are strings, integers or UUIDs, and 42 and "42" are one id. Inside the library every id is text."""

from operator import index
from typing import Any
from uuid import UUID

from interleave.base.errors import InputError

Id = str | int | UUID


def as_text(value: Any, what: str = "an item id") -> str:
    if isinstance(value, str):
        return str.__str__(value)  # a plain str, also for numpy's strings and for enums
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise InputError(f"{what} must be a UUID, a string or an integer, not {type(value).__name__}")
    return str(index(value))


# What programs and analytics tools write where they have no id, in lower case.
PLACEHOLDERS = frozenset(
    [
        *("none", "null", "nil", "nan", "undefined", "unknown", "anonymous", "n/a", "[object object]", "\\n", ""),
        *("(not set)", "not set", "(none)", "(other)", "00000000-0000-0000-0000-000000000000"),
    ]
)
