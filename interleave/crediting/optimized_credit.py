"""The credit of optimized interleaving (Radlinski and Craswell 2013): the linear rank difference."""

from collections.abc import Mapping

from interleave.crediting.duel import Duel, Slot
from interleave.crediting.rule import credit_rule
from interleave.mixing.optimized import MOST_SLOTS, rank_difference


@credit_rule("optimized")
def linear(clicks: Mapping[Slot, float], duel: Duel) -> float:
    """Divided by the number of slots, so that a click is worth at most 1."""
    slots = min(len(duel.drafted), MOST_SLOTS)
    a, b = duel.a[:slots], duel.b[:slots]
    return sum(
        scale * rank_difference(duel.items[slot.position - 1], a, b) / slots
        for slot, scale in clicks.items()
        if slot.contested
    )
