"""Counting the records that the service rejects, as `Drops` of the experiments that they were meant for."""

import json
import time
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from hashlib import blake2b
from typing import Any

from msgspec import Raw

from interleave.experiment.definition import CLICK, Experiment
from interleave.records.record_types import Drops
from interleave.records.refusals import ALIAS, drops_of, event_type

Rejected = list[tuple[Raw, str]]  # each with its cause


class Thinning:
    """Holds a count back until it adds 1% to what is logged, so that a billion refusals make under 2,000 records."""

    def __init__(self) -> None:
        self._logged: Counter[Hashable] = Counter()
        self._held: Counter[Hashable] = Counter()

    def due(self, group: Hashable) -> int:
        """Count one more, and give the number to log now."""
        self._held[group] += 1
        if self._held[group] * 100 < self._logged[group]:
            return 0
        self._logged[group] += self._held[group]
        return self._held.pop(group)


_of_browsers = Thinning()


def of_server(kind: str, rejected: Rejected) -> Iterator[Drops]:
    """One for each record, with an id from its content, so that a retry counts once however it is batched."""
    seen: Counter[bytes] = Counter()
    for raw, cause in rejected:
        seen[content := bytes(raw)] += 1
        type = None if kind == "impressions" else ALIAS if kind == "aliases" else _type(_fields(raw))
        yield drops_of(kind, 1, cause, type, _id(b"%d %b" % (seen[content], content)), time.time())


def of_browser(experiment: Experiment, rejected: Rejected) -> Iterator[Drops]:
    """Anyone may have sent these, so no text of theirs is kept. A click that is sent again differs only in its age."""
    for raw, cause in rejected:
        fields = _fields(raw)
        type = _type(fields)
        if type != CLICK and not concerned([experiment], type):
            type = None
        if count := _of_browsers.due((experiment.id, cause, type)):
            id = _id(ascii(fields | {"age": None}).encode() if fields else bytes(raw))
            yield drops_of("events", count, f"browser: {cause}", type, id, time.time())


def concerned(experiments: Iterable[Experiment], type: str | None) -> list[Experiment]:
    """Those that would have read a record by unit. An alias, or an event of no known type, may serve any conversion."""
    return [
        experiment
        for experiment in experiments
        if any(
            metric.types.keys() != {CLICK} if type in (None, ALIAS) else type in metric.types
            for metric in experiment.metrics + experiment.guardrails
        )
    ]


def _id(content: bytes) -> str:
    return blake2b(content, digest_size=12).hexdigest()


def _type(fields: dict[str, Any]) -> str | None:
    return event_type(fields.get("type", CLICK)) if fields else None


def _fields(raw: Raw) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(bytes(raw)), dict):  # unlike msgspec, it reads half an emoji
            return fields
    return {}
