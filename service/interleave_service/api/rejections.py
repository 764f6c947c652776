"""Counting the records that the service rejects, as `Drops` of the experiments that they were meant for."""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import Raw

from interleave.experiment import CLICK, Experiment
from interleave.log.refusals import ALIAS, concerned, drops_of, event_type
from interleave.records import Drops
from interleave_service.api.recent_clicks import RecentClicks, RefusedClicks, fingerprint

Rejected = list[tuple[Raw, str]]  # each with its cause

_recent, _refused = RecentClicks(), RefusedClicks()


def of_server(kind: str, rejected: Rejected) -> Iterator[Drops]:
    """One for each record, with an id from its content, so that a retry counts once however it is batched."""
    seen: Counter[bytes] = Counter()
    for raw, cause in rejected:
        seen[content := bytes(raw)] += 1
        type = None if kind == "impressions" else ALIAS if kind == "aliases" else _type(_fields(raw))
        yield drops_of(kind, 1, cause, type, fingerprint(content, seen[content]), time.time())


def of_browser(experiment: Experiment, rejected: Rejected) -> Iterator[Drops]:
    """Anyone may have sent these, so no text of theirs is kept, and many share one record."""
    groups: dict[tuple[str, str | None], list[str]] = defaultdict(list)
    for raw, cause in rejected:
        fields = _fields(raw)
        type = _type(fields)
        click = fingerprint(experiment.id, ascii(fields | {"age": None}) if fields else bytes(raw))
        if click not in _recent:
            _recent.add([click])
            groups[cause, type if type == CLICK or concerned([experiment], type) else None].append(click)
    for (cause, type), clicks in groups.items():
        if count := _refused.due((experiment.id, cause, type), len(clicks)):
            yield drops_of("events", count, f"browser: {cause}", type, fingerprint(*clicks), time.time())


def _type(fields: dict[str, Any]) -> str | None:
    return event_type(fields.get("type", CLICK)) if fields else None


def _fields(raw: Raw) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(bytes(raw)), dict):  # unlike msgspec, it reads half an emoji
            return fields
    return {}
