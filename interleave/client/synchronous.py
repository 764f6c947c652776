"""The client for threaded serving code."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from interleave.base.ids import Id
from interleave.base.times import When
from interleave.client.backend import EXIT_SECONDS, WAIT_SECONDS
from interleave.client.base_client import DEADLINE, BaseClient
from interleave.client.items import Key
from interleave.client.page import Page
from interleave.client.rankers import Ranker


class Client(BaseClient):
    """Mixes in process and logs in the background. Safe to share between threads, and to create before a fork."""

    click = BaseClient._click
    event = BaseClient._event
    alias = BaseClient._alias
    shown = BaseClient._shown

    def mix(
        self,
        experiment: str,
        *,
        unit: Id,
        rankings: Mapping[str, Ranker],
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
        """The page to show. It makes no network call, and raises only under `strict`.

        Args:
            experiment: The experiment's name.
            unit: Who searches, such as a user's id.
            rankings: By ranker, its items from rank 1, a function that gives them, or None if it failed.
            query: What was searched for.
            length: The slots on the page; by default the length of the longest ranking.
            offset: The slots on earlier pages.
            seed: Names one search. Leave it out on the first page, and give `page.seed` for later ones.
            exclude: Items to leave out.
            pinned: Items by the position that they must have, from 1.
            context: A few texts to split the report by, such as `{"device": "phone"}`.
            arm: The choice of the host's flag system, in an experiment with assignment "host".
            key: Gives an item's id, where items are the host's own objects.
            deadline: Seconds for each function but the control's. A ranker that is late has failed. Other pages of
                the search wait at least 5 seconds for the rankers that its first page had.
            defer: Log nothing until `shown(page)`.
            time: When it happened, as a datetime, RFC 3339, or seconds or milliseconds since 1970; by default now.
            search_id: The host's own id of the search, the same on all its pages. Events may name it.

        Returns:
            The mixed page, or one ranker's with the `reason` why.
        """
        pending = self._prepare(experiment, rankings, unit, query, seed, length, offset, exclude, pinned, arm, deadline)
        ranked = self._rankers.run(pending, pending.needed)
        while substitutes := pending.substitutes(ranked):
            ranked |= self._rankers.run(pending, substitutes)
        return self._page(pending, ranked, key, context, defer, time, search_id)

    def refresh(self, timeout: float = WAIT_SECONDS) -> bool:
        """Fetch the experiments now. False if the service did not give them in time."""
        return self._backend.refresh(timeout)

    def flush(self, timeout: float = WAIT_SECONDS) -> bool:
        """True once everything queued is stored. False after `timeout`, or if `dropped` has grown since last time."""
        return self._backend.flush(timeout)

    def close(self, timeout: float = EXIT_SECONDS) -> None:
        """Deliver what can be delivered in `timeout` seconds, and leave the rest in the spool."""
        self._backend.close(timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
