"""What the host asks for, with the seed and the key that name the search."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from hashlib import blake2b
from random import Random
from time import time_ns

from msgspec import Struct
from msgspec.structs import force_setattr

from interleave.base import limits
from interleave.base.errors import InputError
from interleave.base.ids import Id, as_text
from interleave.experiment.definition import Experiment
from interleave.mixing.inputs import rereadable

_random = Random()
_OURS = "5eed"  # starts each seed that is made here, so that one which comes back is known to have had a page
_REMEMBERING = re.compile(r"(.+)~failed([0-9]{1,10})", re.DOTALL)


class Search(Struct, frozen=True, gc=False):
    """What the host asks for.

    Attributes:
        unit: Who searches, such as a user's id.
        query: What they typed; empty for a recommendation.
        seed: Names one search: its pages share it, and no other search does.
        length: The slots on the page; None for the longest ranking.
        offset: The slots on earlier pages.
        exclude: Items to leave out.
        pinned: Items by the position that they must have, from 1.
        failed: A digit for the index of each ranker that failed on an earlier page.
    """

    unit: str
    query: str
    seed: str
    length: int | None = None
    offset: int = 0
    exclude: Iterable[Id] | None = None
    pinned: Mapping[int, Id] | None = None
    failed: str = ""

    def __post_init__(self) -> None:
        if self.exclude is not None:  # a fallback reads it again
            force_setattr(self, "exclude", rereadable(self.exclude))

    @property
    def given_seed(self) -> str:
        """The seed as callers have it, which remembers failures. They are no part of the search key."""
        return f"{self.seed}~failed{self.failed}" if self.failed else self.seed

    def has_had_a_page(self) -> bool:
        """For a search whose seed the caller gave."""
        return bool(self.offset or self.failed) or self.seed.startswith(_OURS)

    def left_out(self, experiment: Experiment) -> list[str]:
        return [ranker for at, ranker in enumerate(experiment.rankers) if str(at) in self.failed]


def new_search(
    unit: Id,
    query: Id | None,
    seed: Id | None,
    length: int | None = None,
    offset: int = 0,
    exclude: Iterable[Id] | None = None,
    pinned: Mapping[int, Id] | None = None,
) -> Search:
    """A `Search` from a caller's arguments, with its ids as text and a fresh seed unless one is given."""
    if type(query) is not str:
        query = "" if query is None else as_text(query, "query")
    # An empty seed is a form field left blank. Used as it is, it would fix the coins of a unit and query.
    if seed is None or seed == "":
        return Search(unit_text(unit), query, new_seed(offset), length, offset, exclude, pinned)
    seed, failed = as_text(seed, "seed"), ""
    if remembering := _REMEMBERING.fullmatch(seed):
        seed, failed = remembering.groups()
    return Search(unit_text(unit), query, seed, length, offset, exclude, pinned, failed)


def unit_text(unit: Id) -> str:
    text = unit if type(unit) is str else as_text(unit, "unit")
    if not 0 < len(text) <= limits.ID_LENGTH:
        raise InputError(f"unit must have 1 to {limits.ID_LENGTH} characters")
    return text


def new_seed(offset: int) -> str:
    if offset:
        raise InputError("a later page needs the seed of the first page")
    # os.urandom would give up the GIL on every page. The clock parts forked processes, which share the generator.
    return _OURS + (_random.getrandbits(80) ^ time_ns()).to_bytes(10).hex()


def context_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def search_key(salt: str, search: Search) -> str:
    """The seed of the coins. It is fresh for each search, or a ranker that learns from clicks would see them."""
    unit, query = search.unit, search.query
    message = f"{len(unit.encode())}:{unit}{len(query.encode())}:{query}{search.seed}"
    hasher = _keyed(salt).copy()
    hasher.update(message.encode())
    return hasher.hexdigest()


@lru_cache(maxsize=1_000)
def _keyed(salt: str) -> blake2b:
    """Copying it is quicker than making one."""
    return blake2b(key=salt.encode(), digest_size=12)
