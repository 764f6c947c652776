"""The credit of probabilistic interleaving (Hofmann, Whiteson and de Rijke 2011).

It averages over the ways in which the coins could have given the page.
"""

from collections.abc import Mapping

from interleave.crediting.duel import Duel, Slot
from interleave.crediting.rule import credit_rule
from interleave.mixing.probabilistic import Urn, lean


@credit_rule("probabilistic")
def marginalised(clicks: Mapping[Slot, float], duel: Duel) -> float:
    """The chance, given the page, that B placed more of the clicked items than A, less the chance of the reverse.

    With values, a refund votes the other way, and the result is scaled by the values' mean size.
    """
    scale_at = {slot.position: scale for slot, scale in clicks.items() if scale and slot.position in duel.drafted}
    if not scale_at:
        return 0.0
    a, b = Urn(duel.a), Urn(duel.b)
    votes_for_b = [1.0]  # the chance of each number of them
    for position, item in duel.drafted.items():
        if position in scale_at:
            for_b = (1 + lean(a, b, item) * (1 if scale_at[position] > 0 else -1)) / 2
            votes_for_b = [
                same * (1 - for_b) + one_fewer * for_b
                for same, one_fewer in zip([*votes_for_b, 0.0], [0.0, *votes_for_b])
            ]
        a.remove(item)
        b.remove(item)
    minority = (len(scale_at) + 1) // 2
    lead = sum(votes_for_b[-minority:]) - sum(votes_for_b[:minority])
    return lead * sum(map(abs, scale_at.values())) / len(scale_at)
