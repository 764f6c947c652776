"""The check: whether an experiment's newest pages and events fit together, one record at a time.

It is for the first minutes, so it applies no statistics. A test holds its counts equal to a report's.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from interleave.experiment.definition import CLICK, MIXED, Experiment
from interleave.records.record_types import Alias, Drops, Event, Impression
from interleave.records.refusals import ALIAS, remedy
from interleave.results.check import Check, CheckCounts, Step, StepName, Wrong
from interleave.wording.figures import counted, exact_moment
from interleave_service.store import Store
from interleave_service.store.experiments import Log
from interleave_service.worker.newest import Newest, Tail

EVENTS = 2_000  # of each log
PAGES = 20_000  # among which the events' pages are sought
PAGES_FOR_FAILURES = 100
EXAMPLES = 3  # of each cause
SAME_VISIT = 300  # seconds after a click in which a conversion of its item may be that person's under another id
CLICK_DELAY = 120  # seconds by which a browser's click may be stamped after what it led to


def check(store: Store, archive: str | None, experiment: Experiment, since: float = 0.0) -> Check:
    def read(kind: str, newest: Newest) -> Tail:
        return newest.read(store, archive, Log.of(kind, experiment))

    # Events are read before pages, as they are sent after them.
    tail, by_unit = read("events", Newest(EVENTS, since)), _conversion_types(experiment)
    events, start = tail.records, max(since, experiment.created if tail.whole else tail.start)
    site = read("site_events", Newest(EVENTS, start)).records if by_unit else []
    aliases = read("aliases", Newest(EVENTS)).records if by_unit else []
    ids, search_ids = {each.impression for each in events}, {each.search_id for each in events}
    named = Newest(PAGES, keep=PAGES_FOR_FAILURES, ids=ids - {None}, search_ids=search_ids - {None})
    pages, previews = read("impressions", named), read("previews", named)
    drops = read("drops", Newest(EVENTS, since if pages.whole else max(since, pages.start))).records

    checker = Checker(experiment, pages, previews, aliases, tail.whole)
    checker.check_rankers(since)
    checker.check_events(_distinct(chain(reversed(events), reversed(site))))
    checker.check_refusals({each.id: each for each in drops}.values())
    return checker.result(since)


def _conversion_types(experiment: Experiment) -> set[str]:
    return {type for metric in experiment.metrics for type in metric.types} - {CLICK}


def _distinct(events: Iterable[Event]) -> list[Event]:
    """Without retries. A repeat that says something else is checked too."""
    first: dict[object, Event] = {}
    for each in events:
        key = each.id, each.type, each.item, each.impression, each.search_id, each.unit, each.position, each.value
        first.setdefault(key, each)
    return list(first.values())


def position_of(item: str | None, page: Impression) -> int | None:
    shown = page.shown
    return page.offset + shown.index(item) + 1 if item in shown else None


class Checker:
    """Each record of a step is `good`, `wrong` or `unexplained`.

    A record is unexplained where sound traffic has such too, as a purchase that no search led to. Those count as wrong
    while the step has no good one.
    """

    def __init__(
        self, experiment: Experiment, pages: Tail, previews: Tail, aliases: list[Alias], has_all_clicks: bool
    ) -> None:
        self._has_all_clicks = has_all_clicks
        self.experiment, self.pages, self.previews = experiment, pages, previews
        self.seen: Counter[StepName] = Counter()
        self.good: Counter[StepName] = Counter()
        self.wrong: dict[StepName, list[Wrong]] = defaultdict(list)
        self.unexplained: dict[StepName, list[Wrong]] = defaultdict(list)
        self._by_id = {page.id: page for page in previews.records + pages.records}
        self._by_search: dict[str | None, list[Impression]] = defaultdict(list)
        for page in self._by_id.values():
            self._by_search[page.search_id].append(page)
        self._accounts = {alias.guest: alias.account for alias in aliases}  # the oldest is last, and stays
        self._clicks: dict[str, list[tuple[Event, Impression]]] = defaultdict(list)
        self._last_clicked: dict[str | None, float] = {}
        self._first_with_id: dict[tuple[str, str | None], Impression] = {}

    def check_rankers(self, since: float) -> None:
        """A ranker may fail now and then, but not on every page."""
        answered, failures = set(), defaultdict(list)
        for page in (page for page in self._by_id.values() if page.time >= since):
            for ranker, ranking in zip(page.rankers(self.experiment), page.rankings):
                if ranking is None:
                    failures[ranker].append(page)
                elif page.arm in (MIXED, ranker):
                    answered.add(ranker)
        cause = "A ranker fails, or misses its deadline, on every page."
        for ranker in failures.keys() - answered:
            logged = f"no ranking of {ranker!r}"
            self.wrong["pages"] += [_wrong("pages", cause, page, page, logged, "") for page in failures[ranker]]

    def check_events(self, events: list[Event]) -> None:
        for event in events:
            if event.type == CLICK:
                self.seen["clicks"] += 1
                self._check_click(event)
        types = _conversion_types(self.experiment)
        for event in events:
            if event.type in types:
                self.seen["conversions"] += 1
                page = self._join("conversions", event) if event.impression or event.search_id else self._follow(event)
                if page and self._has_value(event, page):
                    self.good["conversions"] += 1

    def check_refusals(self, drops: Iterable[Drops]) -> None:
        for each in drops:
            self.seen["refusals"] += each.impressions + each.events
            what = (
                "page" if each.impressions else "login" if each.type == ALIAS else f"{each.type or 'unreadable'} event"
            )
            sent = counted(each.impressions + each.events, what)
            cause = f"A record was refused or lost: {remedy(each.cause)}."
            self.wrong["refusals"].append(_wrong("refusals", cause, each, None, "nothing", sent))

    def _check_click(self, event: Event) -> None:
        if not (event.impression or event.search_id):
            cause = "A click names no page. Send the page's impression or search_id with it."
            self.wrong["clicks"].append(_wrong("clicks", cause, event, None, "nothing", _sent(event)))
        elif page := self._join("clicks", event):
            first = self._first_with_id.setdefault((event.id, event.item), page)
            if (
                first is not page
                and first.unit == page.unit
                and (event.impression or first.search_id != page.search_id)
            ):
                cause = "Clicks on two pages have one id, so the second counts as a repeat. Leave the id out."
                logged = f"the same id on the page {first.id}"
                self.wrong["clicks"].append(_wrong("clicks", cause, event, page, logged, _sent(event)))
            else:
                self.good["clicks"] += 1
                self._last_clicked[event.item] = event.time
                self._clicks[self._person(page.unit)].append((event, page))

    def _join(self, step: StepName, event: Event) -> Impression | None:
        """The page that showed the event's item. It also checks the position."""
        page = self._page_of(event)
        if page is None:
            cause = "No page was logged under this impression or search_id. Send what the page was mixed with."
            found = self.wrong if self._must_have_page(event) else self.unexplained
            found[step].append(_wrong(step, cause, event, None, "no such page", _sent(event)))
            return None
        position = position_of(event.item, page)
        if position is None:
            cause = "The item is not on the page. Send the id that was mixed, and show the page unchanged."
            self.wrong[step].append(_wrong(step, cause, event, page, _slot(page, event.position), _sent(event)))
            return None
        self._check_position(event, page, position)
        windows = [metric.seconds for metric in self.experiment.metrics if event.type in metric.types]
        if windows and event.time > page.time + max(windows):
            cause = "The event's time is past its window after the page. Compare the senders' clocks."
            found = self.wrong if self.experiment.preview_of(page.unit) else self.unexplained
            found[step].append(_wrong(step, cause, event, page, exact_moment(page.time), exact_moment(event.time)))
            return None
        return page

    def _page_of(self, event: Event) -> Impression | None:
        if event.impression:
            return self._by_id.get(event.impression)

        def misfit(page: Impression) -> tuple[bool, bool, float]:
            position = position_of(event.item, page)
            return position is None, position != event.position, abs(event.time - page.time)

        return min(self._by_search.get(event.search_id, ()), key=misfit, default=None)

    def _must_have_page(self, event: Event) -> bool:
        """A host sends its search_id for every search, also for those that take no part."""
        experiment = self.experiment
        if not (self.pages.whole and self.previews.whole):
            return False
        takes_all = experiment.state == "running" and experiment.traffic == 1 and experiment.assignment == "hash"
        return bool(event.impression) or (takes_all and event.time >= (self.pages.start or self.previews.start))

    def _check_position(self, event: Event, page: Impression, position: int) -> None:
        if event.position == position:
            self.good["positions"] += 1
        elif event.position is not None:
            cause = "The item was at another position. Count from 1, and show the page as it was mixed."
        elif event.type == CLICK and not self.experiment.trust_positions:
            cause = "A click has no position, and a win needs them. Send where the user saw the item."
        else:
            return
        self.seen["positions"] += 1
        if event.position != position:
            logged = f"{event.item!r} at position {position}"
            self.wrong["positions"].append(_wrong("positions", cause, event, page, logged, _sent(event)))

    def _follow(self, event: Event) -> Impression | None:
        """The page of the click that led to an event by unit."""
        clicks = self._clicks.get(self._person(event.unit or ""), [])
        window = max(metric.seconds for metric in self.experiment.metrics if event.type in metric.types)
        same = [(click, page) for click, page in clicks if click.item == event.item]
        for click, page in same:
            if min(click.time, max(page.time, click.time - CLICK_DELAY)) <= event.time <= click.time + window:
                return page
        last = (same or clicks)[-1][1] if clicks else None
        is_tester = self.experiment.preview_of(last.unit if last else event.unit or "")
        if same:
            cause = "A conversion's time is before its click, or past its window. Compare the senders' clocks."
            logged, sent = f"a click at {exact_moment(same[-1][0].time)}", exact_moment(event.time)
        elif clicks:
            cause = "A conversion's item was not clicked. Send the id that was mixed, not a variant's."
            logged, sent = f"clicks on {_listed([click.item for click, _ in clicks])}", _sent(event)
        elif is_tester or 0 <= event.time - self._last_clicked.get(event.item, 0) <= SAME_VISIT:
            cause = "A conversion's unit has no click. Send the unit that the page was mixed for, or an alias."
            logged, sent = "no click of this unit", _sent(event)
        else:
            return None  # the site's other customers buy too
        found = self.wrong if is_tester and self._has_all_clicks else self.unexplained
        found["conversions"].append(_wrong("conversions", cause, event, last, logged, sent))
        return None

    def _has_value(self, event: Event, page: Impression) -> bool:
        metrics = (each for each in self.experiment.metrics if event.type in each.types)
        if event.value is not None or any(each.cap is None and each.min_value is None for each in metrics):
            return True
        cause = "A conversion has no value, and its metric counts values."
        self.wrong["conversions"].append(_wrong("conversions", cause, event, page, "its page", _sent(event)))
        return False

    def _person(self, unit: str) -> str:
        chain = [unit]
        while (account := self._accounts.get(chain[-1])) is not None:
            if account in chain:
                return min(chain[chain.index(account) :])
            chain.append(account)
        return chain[-1]

    def result(self, since: float) -> Check:
        seen, good = self.seen, self.good
        good["pages"] = self.pages.count + self.previews.count
        good["refusals"] = 1  # none is as good as it gets
        wrong = {
            name: self.wrong[name] + ([] if good[name] else self.unexplained[name]) for name, _, _ in self._steps()
        }
        steps = [
            Step(name, "wrong" if wrong[name] else "ok" if good[name] else "waiting" if needed else "optional", text)
            for name, needed, text in self._steps()
        ]
        counts = CheckCounts(
            pages=good["pages"],
            previews=self.previews.count,
            clicks=seen["clicks"],
            clicks_joined=good["clicks"],
            positions_matched=good["positions"],
            conversions=seen["conversions"],
            conversions_attributed=good["conversions"],
            refused=seen["refusals"],
        )
        return Check(
            ok=all(step.state in ("ok", "optional") for step in steps),
            experiment=self.experiment.name,
            counts=counts,
            steps=steps,
            wrong=list(_last_few(chain(*wrong.values()))),
            since=since or None,
        )

    def _steps(self) -> Iterator[tuple[StepName, bool, str]]:
        """Each with whether a verdict needs it, and its counts in words."""
        experiment, seen, good = self.experiment, self.seen, self.good
        deciding = experiment.metrics[0].types
        previews = f", {self.previews.count:,} of them for preview units" if self.previews.count else ""
        yield "pages", True, f"Pages logged: {good['pages']:,}{previews}"
        yield "clicks", CLICK in deciding, f"Clicks joined to their pages: {good['clicks']:,} of {seen['clicks']:,}"
        matched = f"Positions matched: {good['positions']:,} of {seen['positions']:,}"
        yield "positions", not experiment.trust_positions, matched
        if _conversion_types(experiment):
            attributed = f"Conversions attributed: {good['conversions']:,} of {seen['conversions']:,}"
            if not self._has_all_clicks and good["conversions"] < seen["conversions"]:
                attributed += f"; others may follow clicks before the newest {EVENTS:,} events"
            yield "conversions", CLICK not in deciding, attributed
        yield "refusals", True, f"Records refused: {seen['refusals']:,}"


def _last_few(wrong: Iterable[Wrong]) -> Iterator[Wrong]:
    shown: Counter[str] = Counter()
    for each in sorted(wrong, key=lambda each: -each.time):
        shown[each.cause] += 1
        if shown[each.cause] <= EXAMPLES:
            yield each


def _wrong(
    step: StepName, cause: str, record: Event | Impression | Drops, page: Impression | None, logged: str, sent: str
) -> Wrong:
    known = page or record
    return Wrong(
        step=step,
        cause=cause,
        id=record.id,
        time=record.time,
        logged=logged,
        sent=sent,
        has_page=page is not None,
        impression=page.id if page else getattr(record, "impression", None),
        search_id=getattr(known, "search_id", None),
        unit=getattr(known, "unit", None),
    )


def _sent(event: Event) -> str:
    where = "without a position" if event.position is None else f"at position {event.position}"
    return (
        f"{event.type} on {event.item!r} {where}"
        if event.type == CLICK or event.position
        else f"{event.type} on {event.item!r}"
    )


def _slot(page: Impression, position: int | None) -> str:
    shown, at = page.shown, (position or 0) - page.offset - 1
    return f"{shown[at]!r} at position {position}" if 0 <= at < len(shown) else f"the items {_listed(shown)}"


def _listed(items: list[str] | list[str | None]) -> str:
    return ", ".join(map(repr, items[:10])) + ", …" * (len(items) > 10) or "none"
