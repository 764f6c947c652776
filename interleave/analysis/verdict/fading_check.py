"""The health check for a preference that wears off."""

from collections.abc import Iterator

from interleave.analysis.summary import HOUR
from interleave.analysis.verdict.health import Evidence, health_check
from interleave.experiment.definition import DAY
from interleave.results.report import Finding
from interleave.stats import Sums
from interleave.stats.fading import WEEK, Fade, confirms, fade
from interleave.wording.figures import counted

ALPHA = 0.01  # over all looks, pairs and cuts. It voids nothing, so it may be bolder than the checks that do.
LONGEST_OUTAGE = 72  # hours. A longer span that departs from the rest may be the fade itself.

_SCALES = {
    "exposure": ("on a unit's first {}", "page", "Users try what is new to them, and then stop."),
    "week": ("in the first {}", "week", "Novelty wears off, or a ranker's model or index grows stale."),
}


@health_check
def fading(evidence: Evidence) -> Iterator[Finding]:
    experiment = evidence.experiment
    for scale, (when, noun, cause) in _SCALES.items():
        found = [(each, pair) for pair in experiment.pairs if (each := _fade(evidence, scale, pair))]
        if not found:
            continue
        each, pair = max(found, key=lambda one: one[0].z_squared)
        for_b = each.early > 0.5
        other, leader = (experiment.rankers[side] for side in (pair if for_b else pair[::-1]))
        early, late = (share if for_b else 1 - share for share in (each.early, each.late))
        first = when.format(noun if each.last == 1 else counted(each.last, noun))
        yield Finding(
            check="fading",
            voids=False,
            evidence=f"The preference for {leader} fades with {'time' if scale == 'week' else scale}: against {other} "
            f"it had {early:.1%} of credit {first}, and {late:.1%} afterwards.",
            cause=cause,
            next_step=f"Expect the later figure after a launch. A report by {scale} shows whether a lead remains.",
        )


def _fade(evidence: Evidence, scale: str, pair: tuple[int, int]) -> Fade | None:
    summary, pairs = evidence.summary, evidence.experiment.pairs
    if (totals := summary.cuts.get((scale, pairs.index(pair)))) is None:
        return None
    found = fade(totals.tolist(), ALPHA / len(pairs) / len(_SCALES), within_units=scale == "exposure")
    span = evidence.departures.get(pair)
    if scale == "exposure" or not found or not span or span.last - span.first >= LONGEST_OUTAGE:
        return found
    # An outage has its own finding, and must not pass for a fade too.
    cut, sides = summary.time_span("pages")[0] // DAY * DAY + found.last * WEEK, [Sums(), Sums()]
    for hour, sums in summary.by_period("hour", pairs.index(pair)).items():
        if not span.first <= hour <= span.last:
            sides[hour * HOUR >= cut] += sums
    return found if confirms(found, *sides) else None
