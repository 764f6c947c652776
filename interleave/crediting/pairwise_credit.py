"""The credit of pairwise preference multileaving (Oosterhuis and de Rijke 2017).

A click says that its item is better than the items skipped above it and than the next one skipped below; a ranker
scores each pair it agrees with.
"""

from collections.abc import Mapping
from math import inf, prod

from interleave.crediting.duel import Duel, Slot
from interleave.crediting.rule import credit_rule
from interleave.mixing.pairwise_preference import newcomers_by_slot


@credit_rule("pairwise_preference")
def preferences(clicks: Mapping[Slot, float], duel: Duel) -> float:
    """Half of B's score less A's, so that a pair on which they disagree is worth 1 before its weight."""
    turn_at = {position: turn for turn, position in enumerate(duel.drafted)}
    entered: dict[str, int] = {}
    choices = []
    for turn, newcomers in enumerate(newcomers_by_slot(duel.mix.rankings, len(turn_at))):
        entered |= dict.fromkeys(newcomers, turn)
        choices.append(len(entered) - turn)

    clicked = {slot.position for slot in clicks}
    skipped = [position for position in turn_at if position not in clicked and position > duel.mix.offset]
    total = 0.0
    for slot, scale in clicks.items():
        if slot.position not in turn_at:
            continue
        above = sum(position < slot.position for position in skipped)
        for position in skipped[: above + 1]:
            better, worse = duel.drafted[slot.position], duel.drafted[position]
            first, last = sorted((entered.get(better, len(turn_at)), entered.get(worse, len(turn_at))))
            # Only once both are candidates is either order as likely as the other.
            if min(turn_at[slot.position], turn_at[position]) >= last:
                both_wait = prod(1 - 1 / count for count in choices[first:last])
                in_a, in_b = map(_agreement, slot.ranks, duel.ranks(worse))
                total += scale * (in_b - in_a) / 2 / both_wait if both_wait else 0.0
    return total


def _agreement(better: int | None, worse: int | None) -> int:
    """+1 if a ranker has the two in this order, -1 if in the other, and 0 if it lists neither."""
    high, low = better or inf, worse or inf
    return (high < low) - (high > low)
