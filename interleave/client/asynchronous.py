"""The client for asyncio."""

import asyncio
import inspect
from collections.abc import Callable, Generator, Iterable, Mapping
from functools import wraps
from typing import Any, ParamSpec, Self

from interleave.base.ids import Id
from interleave.base.times import When
from interleave.client.backend import EXIT_SECONDS, WAIT_SECONDS
from interleave.client.base_client import DEADLINE, BaseClient
from interleave.client.items import Key
from interleave.client.page import Page
from interleave.client.rankers import AsyncRanker

P = ParamSpec("P")


class Queued:
    """The work is done already. A forgotten `await` thus loses nothing, and a needless one breaks no page."""

    def __await__(self) -> Generator[None, None, None]:
        yield from ()


def _await_optional(method: Callable[P, None]) -> Callable[P, Queued]:
    @wraps(method)
    def queue(*args: P.args, **kwargs: P.kwargs) -> Queued:
        method(*args, **kwargs)
        return Queued()

    return queue


class AsyncClient(BaseClient):
    """`Client` with awaitable `mix`, `refresh`, `flush` and `close`. It is tied to no event loop."""

    click = _await_optional(BaseClient._click)
    event = _await_optional(BaseClient._event)
    alias = _await_optional(BaseClient._alias)
    shown = _await_optional(BaseClient._shown)

    async def mix(
        self,
        experiment: str,
        *,
        unit: Id,
        rankings: Mapping[str, AsyncRanker],
        query: Id | None = None,
        length: int | None = None,
        offset: int = 0,
        seed: Id | None = None,
        exclude: Iterable[Any] | None = None,
        pinned: Mapping[int, Any] | None = None,
        context: Mapping[str, object] | None = None,
        arm: str | None = None,
        key: Key | None = None,
        deadline: float = DEADLINE,
        defer: bool = False,
        time: When | None = None,
        search_id: Id | None = None,
    ) -> Page:
        """As `Client.mix`. A ranker may also be an async function or an awaitable, and is cancelled if it is late."""
        pending = self._prepare(experiment, rankings, unit, query, seed, length, offset, exclude, pinned, arm, deadline)
        ranked = await self._rankers.run_async(pending, pending.needed)
        while substitutes := pending.substitutes(ranked):
            ranked |= await self._rankers.run_async(pending, substitutes)
        for name, ranker in pending.rankings.items():
            if name not in ranked and inspect.iscoroutine(ranker):
                ranker.close()
        return self._page(pending, ranked, key, context, defer, time, search_id)

    async def refresh(self, timeout: float = WAIT_SECONDS) -> bool:
        """Fetch the experiments now. False if the service did not give them in time."""
        return await asyncio.to_thread(self._backend.refresh, timeout)

    async def flush(self, timeout: float = WAIT_SECONDS) -> bool:
        """True once everything queued is stored. False after `timeout`, or if `dropped` has grown since last time."""
        return await asyncio.to_thread(self._backend.flush, timeout)

    async def close(self, timeout: float = EXIT_SECONDS) -> None:
        """Deliver what can be delivered in `timeout` seconds, and leave the rest in the spool."""
        await asyncio.to_thread(self._backend.close, timeout)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
