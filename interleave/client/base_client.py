"""What `Client` and `AsyncClient` share: every step that never waits."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from time import time as now
from typing import Any, SupportsFloat

from interleave.base.errors import InputError
from interleave.base.ids import Id, as_text
from interleave.base.times import When
from interleave.client.arguments import (
    check_deadline,
    check_loggable,
    checked_alias,
    checked_context,
    checked_event,
    checked_name,
    checked_search_id,
    checked_time,
)
from interleave.client.backend import Backend, ServiceBackend
from interleave.client.items import Key, Objects, Ranked
from interleave.client.page import Exposure, Page, Unlogged
from interleave.client.parcels import Destination, encoded
from interleave.client.problems import Problems
from interleave.client.rankers import PendingPage, RankerRunner
from interleave.client.salvage import salvaged_items, salvaged_search
from interleave.client.spool import default_root
from interleave.enrolment.assignment import Assignment
from interleave.experiment.definition import CLICK, DAY
from interleave.protocol.transport import Address
from interleave.records.refusals import cause_of, event_type
from interleave.serving.answering import (
    ROLLED_OUT,
    admit,
    answer_search,
    check_control,
    fallback_ranking,
    keeping_its_pair,
    lacks_ranker,
    rankers_needed,
)
from interleave.serving.search import new_search, unit_text

DEADLINE = 0.25
LATER_DEADLINE = 5.0  # without a ranker that an earlier page had, a page would repeat some items and skip others


class BaseClient:
    def __init__(
        self,
        url: str,
        key: str | None = None,
        *,
        strict: bool = False,
        on_exposure: Callable[[Exposure], object] | None = None,
        queue_size: int = 50_000,
        refresh_interval: float = 2.0,
        stale_after: float = 300.0,
        start_timeout: float = 1.0,
        spool: str | os.PathLike[str] | None = None,
    ) -> None:
        """Fetch the experiments. Make one client, and keep it.

        Args:
            url: The service's address.
            key: A key for the service, if it asks for one.
            strict: Raise programming errors, rather than log them and serve the control.
            on_exposure: Called in the caller's thread for each page that is logged, but for previews.
            queue_size: Mixing stops while this many records are undelivered.
            refresh_interval: Seconds between fetches of the experiments.
            stale_after: Mixing stops when the experiments could not be refreshed for this many seconds.
            start_timeout: The most seconds to wait for the first fetch.
            spool: The folder for what is undelivered.
        """
        if not (queue_size >= 1 and 0 < refresh_interval < stale_after and refresh_interval <= DAY):
            raise InputError("queue_size must be at least 1, and refresh_interval above 0 and below stale_after")
        address = Address(url, key)
        root = default_root() if spool is None else Path(spool)
        self._attach(ServiceBackend(address, root, queue_size, refresh_interval, stale_after), strict, on_exposure)
        self._backend.refresh(start_timeout)

    def _attach(self, backend: Backend, strict: bool, on_exposure: Callable[[Exposure], object] | None) -> None:
        self._backend = backend
        self._strict = strict
        self._on_exposure = on_exposure
        self._problems = Problems()
        self._rankers = RankerRunner(self._problems)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self._backend}>"

    @property
    def dropped(self) -> int:
        """How many of this process's records were refused or given up, by the client or by the service."""
        return self._backend.dropped

    def enrolled(self, experiment: str, unit: Id, *, arm: str | None = None) -> bool:
        """Whether `mix` would now give this unit a page of the experiment, in any arm. It logs nothing.

        Args:
            experiment: The experiment's name.
            unit: The unit's id.
            arm: As in `mix`.
        """
        try:
            found = self._backend.find(experiment)
            return isinstance(admit(found, unit_text(unit), arm, self._backend.obstacle(found)), Assignment)
        except Exception as error:
            self._failed("enrolled answers False", error)
            return False

    def _shown(self, page: Page, *, time: When | None = None) -> None:
        """Log a page that was mixed with `defer=True`. For any other page it does nothing.

        Args:
            page: What `mix` gave.
            time: When it happened, as a datetime, RFC 3339, or seconds or milliseconds since 1970; by default now.
        """
        if not isinstance(page, Page):
            self._failed("a page is not logged", InputError("shown takes the page that mix gave"))
        elif page.deferred is not None:
            try:
                self._log(page.deferred, time)
            except Exception as error:
                self._refused("a page", page.deferred.destination, error)
            else:
                self._expose(page.deferred)

    def _click(
        self,
        experiment: str,
        impression: str | None = None,
        item: Id | None = None,
        *,
        search_id: Id | None = None,
        position: int | None = None,
        id: Id | None = None,
        time: When | None = None,
    ) -> None:
        """Log a click.

        Args:
            experiment: The experiment's name.
            impression: The page's `impression`. If it is None and there is no `search_id`, nothing is logged.
            item: The id of the item.
            search_id: What `mix` was given, in place of the impression.
            position: Where the user saw it, from 1 on the first page.
            id: The event's own id, if it has one.
            time: When it happened, as a datetime, RFC 3339, or seconds or milliseconds since 1970; by default now.
        """
        if impression or search_id is not None:
            self._event(
                CLICK,
                experiment=experiment,
                impression=impression,
                item=item,
                position=position,
                id=id,
                time=time,
                search_id=search_id,
            )

    def _event(
        self,
        type: str,
        *,
        unit: Id | None = None,
        item: Id | None = None,
        value: SupportsFloat | None = None,
        id: Id | None = None,
        time: When | None = None,
        experiment: str | None = None,
        impression: str | None = None,
        position: int | None = None,
        search_id: Id | None = None,
    ) -> None:
        """Log an event of a `unit`, for every experiment, or of an `impression` or `search_id` of one `experiment`.

        Args:
            type: Such as "purchase".
            unit: Who did it.
            item: The item's id. A guardrail event has none.
            value: Such as a price.
            id: Such as the order's. Give one if the same event may be logged twice.
            time: When it happened, as a datetime, RFC 3339, or seconds or milliseconds since 1970; by default now.
            experiment: The name of the impression's experiment.
            impression: The page's `impression`.
            position: Where the user saw the item, from 1 on the first page.
            search_id: What `mix` was given. The event goes to whichever page of that search showed the item.
        """
        destination = Destination("events")
        try:
            on_page = impression or search_id not in (None, "")
            if experiment is not None and not on_page and unit is None:
                return  # the page was no part of the experiment
            if experiment is None and (on_page or type == CLICK):
                raise InputError("a click, or an event with an impression or search_id, must name its experiment too")
            if experiment is not None:
                found = self._backend.find(experiment)
                destination = Destination("events", *((found.name, found.id) if found else (checked_name(experiment),)))
            event = checked_event(
                type, impression or None, unit, item, value, id, time, position, checked_search_id(search_id)
            )
            self._backend.put(destination, event)
        except Exception as error:
            self._refused("an event", destination, error, type)

    def _alias(self, guest: Id, account: Id) -> None:
        """A guest logged in, so that the conversions of either may follow the clicks of the other.

        Args:
            guest: The unit's id before logging in.
            account: Its id afterwards.
        """
        try:
            alias = checked_alias(guest, account)
            if as_text(guest) != as_text(account):
                self._backend.put(Destination("aliases"), alias)
        except Exception as error:
            self._refused("an alias", Destination("aliases"), error)

    def _prepare(
        self,
        name: str,
        rankings: Mapping[str, Any],
        unit: Id,
        query: Id | None,
        seed: Id | None,
        length: int | None,
        offset: int,
        exclude: Any,
        pinned: Any,
        arm: str | None,
        deadline: float,
    ) -> PendingPage:
        """All that can be decided before a ranker runs. Bad arguments give a page that falls back."""
        control = ""
        try:
            if type(rankings) is not dict and not isinstance(rankings, Mapping):
                rankings = {control: rankings}
                raise InputError("rankings must map each ranker's name to its items")
            control = next(iter(rankings), "")
            experiment = self._backend.find(name)
            if experiment is not None:
                if experiment.rankers[0] in rankings:
                    control = experiment.rankers[0]
                else:
                    check_control(experiment, rankings)
            if deadline is not DEADLINE:
                check_deadline(deadline)
            if pinned is not None and isinstance(pinned, Mapping):
                pinned = dict(pinned)
            search = new_search(unit, query, seed, length, offset, exclude, pinned)
            exclude = search.exclude  # an iterator has now been read
            admission = admit(experiment, search.unit, arm, self._backend.obstacle(experiment))
            if experiment is None or (isinstance(admission, str) and admission != ROLLED_OUT):
                self._warn_of(admission, name)
                needed = [control] if rankings else []
            else:
                search = keeping_its_pair(experiment, admission, search, seed, rankings)
                needed = _given(rankers_needed(experiment, admission, search, rankings), rankings)
                if seed not in (None, "") and search.has_had_a_page():
                    deadline = max(deadline, LATER_DEADLINE)
            if search.failed and experiment is not None:
                needed = [ranker for ranker in needed if ranker not in search.left_out(experiment)]
            return PendingPage(name, search, rankings, control, needed, deadline, admission, experiment)
        except Exception as error:
            self._failed(f"the experiment {name!r} serves its control", error)
            search = salvaged_search(seed, length, offset, exclude, pinned)
            return PendingPage(name, search, rankings, control, [control] if rankings else [], DEADLINE, "error")

    def _warn_of(self, reason: Assignment | str, name: str) -> None:
        if reason == "unknown_experiment":
            self._problems.warn(name, f"the service has no experiment {name!r}, so its first ranking is served")
        elif reason == "queue_full":
            self._problems.warn(reason, "the queue is full, so controls are served until records are delivered")

    def _page(
        self,
        pending: PendingPage,
        ranked: Ranked,
        key: Key | None,
        context: Mapping[str, object] | None,
        defer: bool,
        time: When | None,
        search_id: Id | None,
    ) -> Page:
        """The page from the rankers' answers, logged unless it is deferred or a fallback."""
        experiment, search, preferred = pending.experiment, pending.search, (pending.control,)
        try:
            if key is None:
                result = answer_search(experiment, pending.admission, search, ranked, preferred)
                items = result.items
            else:
                objects = Objects(key)
                ids = {name: objects.ids(ranking) for name, ranking in ranked.items()}
                result = answer_search(experiment, pending.admission, objects.search(search), ids, preferred)
                if result.shown_by is not None:
                    objects.prefer(ranked[result.shown_by])
                items = objects.restore(result.items)
            served = result.served
            if served is None or experiment is None:
                return Page(items, None, result.seed, result.reason, failed=result.failed or _failures(ranked))
            check_loggable(served)
            unlogged = Unlogged(
                pending.name,
                experiment.id,
                served,
                checked_context(context) if context else None,
                checked_search_id(search_id),
            )
            if not defer:
                self._log(unlogged, time)
                self._expose(unlogged)
            deferred = unlogged if defer else None
            return Page(items, served.impression, result.seed, result.reason, deferred, result.shown_by, result.failed)
        except Exception as error:
            self._failed(f"the experiment {pending.name!r} serves its control", error)
            items = salvaged_items(fallback_ranking(ranked, preferred), search, key)
            return Page(items, None, search.given_seed, "error", failed=_failures(ranked))

    def _log(self, page: Unlogged, time: When | None) -> None:
        record = page.served.record(now() if time is None else checked_time(time), page.context, page.search_id)
        self._backend.put(page.destination, encoded(record))

    def _expose(self, page: Unlogged) -> None:
        if self._on_exposure is not None and not page.served.assignment.preview:
            served = page.served
            try:
                self._on_exposure(
                    Exposure(page.experiment, served.search.unit, served.assignment.arm, served.impression)
                )
            except Exception as error:
                self._failed("on_exposure failed", error)

    def _refused(self, what: str, destination: Destination, error: Exception, type: object = None) -> None:
        with suppress(RuntimeError):  # a forked child that can start no thread
            self._backend.refuse(destination, cause_of(error), event_type(type))
        self._failed(f"{what} is not logged", error)

    def _failed(self, what: str, error: Exception) -> None:
        if self._strict:
            raise error
        self._problems.error(what, error)


def _failures(ranked: Ranked) -> list[str]:
    return [name for name, ranking in ranked.items() if ranking is None]


def _given(needed: list[str], rankings: Mapping[str, Any]) -> list[str]:
    for ranker in needed:
        if ranker not in rankings:
            raise lacks_ranker(ranker)
    return needed
