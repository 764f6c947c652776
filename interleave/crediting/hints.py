"""The texts and numbers that a rule may look for, so that an audit can try them. No credit depends on this.

Watching a rule run would not find them: `slot.item in ADVERTS` tells the item nothing of the set.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import partial
from itertools import islice
from math import isfinite
from types import CodeType, FunctionType, MethodType
from typing import Any

from msgspec import Struct

MOST = 2_000  # things to look at, and entries of one collection
MOST_ENTRIES = 30


class Hints(Struct, frozen=True):
    texts: list[str]
    numbers: list[float]


def hints_in(rule: Callable[..., Any]) -> Hints:
    """From its constants, defaults, closure and globals, and those of the functions of its module that it calls."""
    home = getattr(getattr(rule, "func", rule), "__module__", None)
    found: list[Any] = [rule]
    met = {id(rule)}
    for each in islice(found, MOST):
        for part in _parts(each, home):
            if id(part) not in met:
                met.add(id(part))
                found.append(part)
    return Hints(
        texts=sorted({each for each in found if isinstance(each, str) and each}),
        numbers=sorted({float(each) for each in found if type(each) in (int, float) and _is_usable(each)}),
    )


def _is_usable(number: float) -> bool:
    return abs(number) <= 1e15 and isfinite(number)


def _parts(thing: Any, home: str | None) -> Iterator[Any]:
    match thing:
        case FunctionType() if thing.__module__ == home:
            codes = list(_codes(thing.__code__))
            yield from (*codes, thing.__defaults__, thing.__kwdefaults__)
            for code in codes:
                yield from (each for each in code.co_consts if each != thing.__doc__)
                yield from map(thing.__globals__.get, code.co_names)
            for cell in thing.__closure__ or ():
                with suppress(ValueError):  # not yet assigned
                    yield cell.cell_contents
        case partial():
            yield from (thing.func, thing.args, thing.keywords)
        case MethodType():
            yield from (thing.__func__, thing.__self__)
        case Mapping():
            yield from (part for entry in islice(thing.items(), MOST_ENTRIES) for part in entry)
        case set() | frozenset():
            yield from sorted(thing, key=repr)[:MOST_ENTRIES]
        case list() | tuple():
            yield from thing[:MOST_ENTRIES]
        case re.Pattern():
            yield from re.findall(r"[\w-]+", str(thing.pattern))
        case datetime():
            yield thing.replace(tzinfo=thing.tzinfo or UTC).timestamp()
        case date():
            yield datetime(thing.year, thing.month, thing.day, tzinfo=UTC)
        case timedelta():
            yield thing.total_seconds()
        case _ if type(thing).__module__ == home:
            yield from (getattr(thing, "__dict__", None), dict(vars(type(thing))).get("__call__"))


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)
