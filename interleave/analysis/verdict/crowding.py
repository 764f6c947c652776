"""How much of a multileave's preference could come from rankers that resemble each other.

Look-alikes take each other's best items, so each is judged by its second best against a loner's first. What was taken
is in the log: clicks on slots that neither of a pair filled, on items that one of the two ranks higher. Among unrelated
rankers those clicks lean to the better one, so its win needs no allowance.
"""

from interleave.crediting import Rule
from interleave.crediting.rules import gap
from interleave.experiment.definition import Experiment
from interleave.stats import Sums

# Between equal rankers in simulated worlds, a preference left 0.5 up to 2.7 times as far as the taken clicks did.
STRAY = 4.0

TAKEN = Rule.over_slots("taken", lambda slot: 0.0 if slot.team else gap(slot.ranks))


def uncrowded(experiment: Experiment, credit: Sums, taken: Sums) -> Sums | None:
    """A pair's sums, moved towards the ranker that lost more to third rankers."""
    if not taken.units:
        return None
    pairs = len(experiment.pairs)
    own = credit.preference(experiment.alpha, pairs, "final" if experiment.end else "any")  # the loosest boundary
    lean = taken.preference(experiment.alpha, pairs)
    # A lean that may be noise holds back a win, but not an equivalence, which it would delay severalfold.
    if all(each.interval[0] <= 0.5 <= each.interval[1] for each in (own, lean)):
        return None
    most = 0.5 - 1 / len(experiment.rankers)  # beside n - 2 copies, a ranker still places 1 in n - 1 of its best items
    return credit.shifted(max(-most, min(most, STRAY * (lean.estimate - 0.5))))
