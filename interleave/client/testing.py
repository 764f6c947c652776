"""Clients for the host's own tests. They mix as the real ones do, and keep their records in memory."""

from collections.abc import Callable
from time import time
from typing import Any

import msgspec
from msgspec.structs import replace

from interleave.client.asynchronous import AsyncClient
from interleave.client.base_client import BaseClient
from interleave.client.page import Exposure
from interleave.client.parcels import Destination
from interleave.client.synchronous import Client
from interleave.experiment.definition import Experiment, create, define
from interleave.records.record_types import FORMAT, PREVIEW, Alias, Event, Impression

__all__ = ["FakeAsyncClient", "FakeClient"]


class _Memory:
    def __init__(self) -> None:
        self.experiments: dict[str, Experiment] = {}
        self.impressions: list[Impression] = []
        self.previews: list[Impression] = []
        self.events: list[Event] = []
        self.aliases: list[Alias] = []
        self.dropped = self._dropped_at_flush = 0
        self.closed = False

    def __str__(self) -> str:
        return "memory"

    def find(self, name: str) -> Experiment | None:
        return self.experiments.get(name)

    def obstacle(self, experiment: Experiment | None) -> str | None:
        return "closed" if self.closed else None

    def put(self, destination: Destination, record: bytes) -> None:
        if destination.kind == "impressions":
            page = msgspec.json.decode(record, type=Impression)
            (self.previews if page.id.startswith(PREVIEW) else self.impressions).append(page)
        elif destination.kind == "events":
            self.events.append(Event(FORMAT, **msgspec.json.decode(record)))
        else:
            self.aliases.append(Alias(FORMAT, time=time(), **msgspec.json.decode(record)))

    def refuse(self, destination: Destination, cause: str, type: str | None) -> None:
        self.dropped += 1

    def refresh(self, timeout: float) -> bool:
        return True

    def flush(self, timeout: float) -> bool:
        before, self._dropped_at_flush = self._dropped_at_flush, self.dropped
        return before == self.dropped

    def close(self, timeout: float) -> None:
        self.closed = True


class _Fake(BaseClient):
    def __init__(self, *, strict: bool = True, on_exposure: Callable[[Exposure], object] | None = None) -> None:
        """`impressions`, `previews`, `events` and `aliases` list what was logged, in order and with any repeats."""
        memory = _Memory()
        self._attach(memory, strict, on_exposure)
        self.experiments = memory.experiments
        self.impressions = memory.impressions
        self.previews = memory.previews
        self.events = memory.events
        self.aliases = memory.aliases

    def create(self, name: str, rankers: list[str], **fields: Any) -> Experiment:
        """Takes the fields of `POST /v1/experiments`. The salt defaults to the name, so a seed gives a fixed page."""
        self.experiments[name] = create(define(name=name, rankers=rankers, **{"salt": name[:64], **fields}))
        return self.experiments[name]

    def update(self, name: str, **changes: Any) -> None:
        """Change an experiment, as in `update("search", state="paused")`."""
        changed = replace(self.experiments[name], **changes)
        self.experiments[name] = msgspec.convert(msgspec.to_builtins(changed), Experiment)


class FakeClient(_Fake, Client):
    """A `Client` with no network, threads of its own or files."""


class FakeAsyncClient(_Fake, AsyncClient):
    """An `AsyncClient` with no network, threads of its own or files."""
