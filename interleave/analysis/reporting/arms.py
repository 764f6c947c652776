"""The plain A/B comparison between arms. It stands beside the verdict, and never is the verdict."""

from collections.abc import Callable
from math import sqrt

from interleave.experiment.definition import MIXED, Experiment
from interleave.results.report import ArmComparison
from interleave.stats import boundary
from interleave.stats.lift import Lift, LiftSums

_TERMS = 4  # for each metric: whether a unit has settled, its value, the square of that, and whether it has any


def _lift(a: tuple[float, float, float], b: tuple[float, float, float], units: float, alpha: float) -> Lift | None:
    """Each arm has its number of units, their values and the squares of those. No unit is in both."""
    (m, x, xx), (n, y, yy) = a, b
    return LiftSums(max(1, units), x, m, y, n, (xx, x, 0, 0, m, 0, 0, yy, y, n)).lift(alpha)


def compare_arms(experiment: Experiment, amount: Callable[[str, int], float], among: int = 1) -> list[ArmComparison]:
    """`amount` gives the terms of `sql/arms.sql` by arm. So many segments share the error rate."""
    baseline = experiment.rankers[0] if experiment.rankers[0] in experiment.arms else MIXED
    metrics = experiment.metrics + experiment.guardrails
    alpha = experiment.alpha / (len(metrics) * (len(experiment.arms) - 1) * among)

    def terms(metric: int, arm: str) -> list[float]:
        return [float(f"{amount(arm, 1 + metric * _TERMS + term):.12g}") for term in range(_TERMS)]

    def moments(metric: int, arm: str) -> tuple[float, float]:
        size, values, squares, _ = terms(metric, arm)
        # As in the preference, the 1 stands for a large value not yet seen.
        return values / size, (1 + squares - values**2 / size) / size**2

    comparisons = []
    for number, metric in enumerate(metrics):
        for arm in experiment.arms:
            (m, x, xx, with_a), (n, y, yy, with_b) = terms(number, baseline), terms(number, arm)
            smaller = min(m, n)
            if arm == baseline or not smaller:
                continue
            (mean, variance), (base, base_variance) = moments(number, arm), moments(number, baseline)
            width = sqrt(boundary(2 * smaller, alpha) * (variance + base_variance))
            unit = metric.cap or 1.0
            comparisons.append(
                ArmComparison(
                    event=metric.event,
                    guardrail=number >= len(experiment.metrics),
                    better=metric.better or ("more" if number < len(experiment.metrics) else None),
                    arm=arm,
                    baseline=baseline,
                    mean=mean * unit,
                    baseline_mean=base * unit,
                    difference=(mean - base) * unit,
                    interval=((mean - base - width) * unit, (mean - base + width) * unit),
                    lift=_lift((m, x, xx), (n, y, yy), with_a + with_b, alpha),
                    rate=with_b / n,
                    baseline_rate=with_a / m,
                    rate_lift=_lift((m, with_a, with_a), (n, with_b, with_b), with_a + with_b, alpha),
                )
            )
    return comparisons
