"""The span of a planned end: which records it covers, and when each metric takes its final look.

It follows from the records' own times and the experiment's pauses, so it is the same wherever it is worked out.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from interleave.analysis.summary import HOUR, Times, usual_span
from interleave.experiment.definition import CLICK, DAY, Experiment, Metric

LONGEST_LULL = 3.5 * DAY  # a long weekend; a longer silence is a pause that nobody recorded

Pauses = Sequence[tuple[float, float | None]]
Firsts = Callable[[float, float, int], list[tuple[float, int]]]


class Span(Struct, frozen=True, kw_only=True):
    """The impressions before `cutoff`, and of those at that very time the ones with a key up to `last_key`.

    `reached` says that the log holds all the traffic that was planned. `skipped` are the seconds of silence that do
    not count as days.
    """

    cutoff: float = math.inf
    last_key: int = -1
    reached: bool = False
    wait: float = 0.0
    start: float = 0.0
    skipped: float = 0.0

    def closes(self, metric: Metric | None) -> float:
        """The time of the last event that counts. Cut off before its window, a metric would favour quick events."""
        return self.cutoff + max(self.wait, 0.0 if metric is None or is_clicks(metric) else metric.seconds)


def is_clicks(metric: Metric) -> bool:
    """Such a metric need not wait for its window, since clicks come at once."""
    return metric.types.keys() == {CLICK}


def find_span(experiment: Experiment, hours: list[Times], firsts: Firsts) -> Span:
    """`firsts(first, last, most)` gives the times and keys of at least the first `most` impressions in a span."""
    end = experiment.end
    if end is None:
        return Span()
    days = end.days or experiment.min_days
    span = _of_days(hours, days * DAY, experiment.pauses) if days else Span(cutoff=0.0, reached=True)
    if end.impressions:
        span = _later(span, _of_impressions(hours, end.impressions, firsts))
    if not span.reached and experiment.ended is not None:  # an erasure took records out of a plan that was complete
        span = replace(span, cutoff=math.nextafter(experiment.ended, math.inf), reached=True)
    return replace(span, wait=end.seconds)


def running_time(pauses: Pauses, since: float, until: float) -> float:
    return until - since - sum(max(0.0, min(until, stop or until) - max(since, begin)) for begin, stop in pauses)


def time_with_traffic(pauses: Pauses, hours: list[Times]) -> float:
    """From the first page to the last, without pauses and long silences."""
    gaps = (running_time(pauses, one.last, other.first) for one, other in pairwise(hours))
    silent = sum(gap for gap in gaps if gap > LONGEST_LULL)
    return running_time(pauses, hours[0].first, hours[-1].last) - silent if hours else 0.0


def after_running(pauses: Pauses, since: float, seconds: float) -> float:
    """When the experiment has run that long; never, if it is paused before then."""
    time = since + seconds
    for begin, stop in pauses:
        if begin < time:
            time += math.inf if stop is None else max(0.0, stop - max(since, begin))
    return time


def _of_days(hours: list[Times], planned: float, pauses: Pauses) -> Span:
    """Only time with traffic counts, or stopping on a good day would earn the final look on less than was planned."""
    if not hours:
        return Span()
    hours = hours[_first_hour(hours, planned) :]
    start, lull = hours[0].first, min(LONGEST_LULL, max(HOUR, planned / 2))
    last, skipped, longest_gap, seen, reached = start, 0.0, 0.0, 0, False
    for hour in [*hours, None]:
        ran = running_time(pauses, start, last) - skipped
        # No page is served after the end, so a silence up to it that is usual for this traffic must do as proof.
        usual = min(lull, max(HOUR, 1.5 * longest_gap, 10 * ran / max(1, seen)))
        if (reached := planned - ran <= usual) or hour is None:
            break
        if (gap := running_time(pauses, last, hour.first)) > lull:
            skipped += gap
        else:
            longest_gap = max(longest_gap, gap)
        last, seen = hour.last, seen + hour.count
    cutoff = after_running(pauses, start, planned + skipped)
    return Span(cutoff=cutoff, reached=reached and cutoff < math.inf, start=start, skipped=skipped)


def _first_hour(hours: list[Times], planned: float) -> int:
    """As `usual_span` leaves out wrong clocks, but judged within the plan, so that later traffic has no say."""
    so_far = np.cumsum([0, *(each.count for each in hours)])
    firsts = np.array([each.first for each in hours])
    for at, stop in enumerate(np.searchsorted(firsts // HOUR, (firsts + planned) // HOUR).tolist()):
        stop = max(stop, at + 1)
        if so_far[stop] - so_far[at] >= 0.01 * so_far[-1]:
            return int(np.searchsorted(firsts, usual_span(hours[at:stop])[0]))
    return 0


def _of_impressions(hours: list[Times], planned: int, firsts: Firsts) -> Span:
    for hour in hours:
        if planned <= hour.count:
            time, key = sorted(firsts(hour.first, hour.last, planned))[planned - 1]
            return Span(cutoff=time, last_key=key, reached=True)
        planned -= hour.count
    return Span()


def _later(days: Span, impressions: Span) -> Span:
    """An end in impressions also waits for `min_days`."""
    if impressions.cutoff >= days.cutoff:
        return replace(impressions, start=days.start, skipped=days.skipped)
    return days
