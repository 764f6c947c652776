"""Keeping the stored reports fresh, and acting on them: the schedule of duels, the automatic pause and the webhook."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from secrets import token_hex
from typing import Any

from interleave.experiment.changes import Patch
from interleave.experiment.definition import Experiment
from interleave.records.record_types import KINDS, SITE_KINDS
from interleave.wording.direction import judged
from interleave_service.settings import Settings
from interleave_service.store import Store, StoreError, experiments
from interleave_service.store.exceptions import NotFound
from interleave_service.store.experiments import LISTING, Listing, log_name
from interleave_service.worker import jobs, webhook
from interleave_service.worker.pool import JobPool
from interleave_service.worker.rescheduling import move_schedule
from interleave_service.worker.stored_reports import StoredReport, report_document

FAILURE_RATE_TO_PAUSE = 0.2
PATIENCE = 3.0  # seconds after which a report is left to finish by itself, and the next one starts
SLOW_AT_ONCE = 2
_LEASE = "refresh"


class Refresher:
    def __init__(self, settings: Settings, store: Store, pool: JobPool) -> None:
        self._settings, self._store, self._pool = settings, store, pool
        self._id = token_hex(8)
        self._rounds: dict[tuple[str, ...], asyncio.Task[None]] = {}
        self._running: dict[str, asyncio.Task[None]] = {}
        self._seen: dict[str, tuple[float, object]] = {}  # by name: when it was last renewed for a list, and its state

    async def look(self, listing: Listing) -> None:
        """One worker of all looks; another takes over when it falls silent."""
        interval = self._settings.watch_interval
        listed = listing.experiments.values()
        watched = [each for each in listed if each.state == "running" or self._settings.webhook]
        if not watched or not await asyncio.to_thread(self._store.lease, _LEASE, self._id, 3 * interval + PATIENCE):
            return
        await self.renew(watched, patience=max(interval, PATIENCE))
        listing, failures = await asyncio.to_thread(LISTING.read, self._store), []
        for experiment, stored in zip(watched, await self.stored(watched)):
            if stored.failure:
                failures.append(f"{experiment.name}: {stored.failure}")
            elif stored.ready and experiment.retire:
                await asyncio.to_thread(move_schedule, self._store, experiment, stored)
            if stored.ready and (experiment.auto_pause or self._settings.webhook):
                with suppress(NotFound):
                    if stored.has_exclusions_of(current := listing.find(experiment.name)):  # or a new report is due
                        await self._act_on(current, stored.as_dict())
        if failures:
            raise RuntimeError("; ".join(failures))

    def resign(self) -> None:
        with suppress(StoreError):
            self._store.lease(_LEASE, self._id, 0)

    async def renew(self, wanted: Sequence[Experiment], patience: float | None) -> None:
        """Make again those of the reports that are due. What is not done within `patience` seconds goes on."""
        names = tuple(experiment.name for experiment in wanted)
        if names and names not in self._rounds:
            self._rounds[names] = _forgetting(self._rounds, names, self._round(names))
        if names:
            done, _ = await asyncio.wait([self._rounds[names]], timeout=patience)
            for task in done:
                task.result()

    async def renew_changed(self, listing: Listing, shown: Sequence[Experiment], patience: float) -> None:
        """For a list: `renew` those with new records or settings, and one other in turn, for the clock and site events.

        To find out whether a report is due reads its archive, which would be most of a long list's cost.
        """
        logs = {each.name: [log_name(each, kind) for kind in KINDS if kind not in SITE_KINDS] for each in shown}
        marks = await asyncio.to_thread(self._store.marks, [log for own in logs.values() for log in own])
        states: dict[str, object] = {
            each.name: (each, listing.uploads.get(each.id), listing.erasures, [marks[log] for log in logs[each.name]])
            for each in shown
        }
        seen = self._seen = {name: each for name, each in self._seen.items() if name in listing.experiments}
        same = [name for name, state in states.items() if name in seen and seen[name][1] == state]
        passed_over = sorted(same, key=lambda name: seen[name][0])[1:]
        wanted = [each for each in shown if each.name not in passed_over]
        await self.renew(wanted, patience)
        seen.update({each.name: (time.monotonic(), states[each.name]) for each in wanted})

    async def stored(self, wanted: Sequence[Experiment]) -> list[StoredReport]:
        return await asyncio.to_thread(lambda: [report_document(each).read(self._store) for each in wanted])

    async def _round(self, names: tuple[str, ...]) -> None:
        for name, slow in await self._pool.run(jobs.due, list(names)):
            if name not in self._running and not (slow and len(self._running) >= SLOW_AT_ONCE):
                task = self._running[name] = _forgetting(self._running, name, self._pool.run_for(name, jobs.refresh))
                await asyncio.wait([task], timeout=PATIENCE)

    async def _act_on(self, experiment: Experiment, report: dict[str, Any]) -> None:
        if experiment.auto_pause and experiment.state == "running" and (harm := _harm(report)):
            pause = Patch(state="paused", auto_pause=False)  # or resuming would never last
            note = f"{webhook.AUTO_PAUSED}: {harm}"
            experiment = await asyncio.to_thread(experiments.change, self._store, experiment.name, pause, note)
        if self._settings.webhook:
            await asyncio.to_thread(webhook.announce, self._store, experiment, report)


def _forgetting(tasks: dict[Any, "asyncio.Task[None]"], key: object, work: Any) -> "asyncio.Task[None]":
    """A task that leaves `tasks` when it ends. If it fails while nobody waits, the next round meets the same cause."""

    def forget(task: "asyncio.Task[None]") -> None:
        del tasks[key]
        if not task.cancelled():
            task.exception()

    task: asyncio.Task[None] = asyncio.create_task(work)
    task.add_done_callback(forget)
    return task


def _harm(report: dict[str, Any]) -> str | None:
    control, *challengers = report["rankers"]
    if control in (report["winner"], report.get("early_winner")):  # harm need not go on for `min_days`
        return f"users prefer {control}."
    for each in (report.get("arms") or {}).get("comparisons", ()):
        if each["guardrail"] and judged(each["interval"], each.get("better")) == "worse":
            return f"the guardrail {each['event']} is worse in the arm {each['arm']} than in {each['baseline']}."
    if any(finding["check"] == "ranker_failures" for finding in report["health"]):
        retired = webhook.retired_in(report)  # they fail on no more pages
        for ranker in (each for each in challengers if each not in retired):
            supply = report["supply"][ranker]
            if supply["impressions"] >= 100 and supply["failure_rate"] >= FAILURE_RATE_TO_PAUSE:
                return f"{ranker} failed on {supply['failure_rate']:.0%} of impressions."
    return None
