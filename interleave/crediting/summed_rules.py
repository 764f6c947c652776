"""Rules on arrays of slots, for those that need no call for each page."""

import numpy as np
from numpy.typing import NDArray

from interleave.crediting.rule import DECIMALS, RULES, Rule

_SIGN_OF = {"win": "team"}  # page rules that are the sign of a slot rule's sum


def summed_rule(rule: Rule) -> Rule | None:
    """The slot rule whose sum over a page `finish` turns into this rule's credit, if there is one."""
    if rule.of_slot:
        return None if rule.sees else rule
    return RULES[_SIGN_OF[rule.name]] if rule.name in _SIGN_OF else None


def finish(rule: Rule, sums: NDArray[np.float64]) -> NDArray[np.float64]:
    rounded = sums.round(DECIMALS)
    return rounded if rule.of_slot else np.sign(rounded)
