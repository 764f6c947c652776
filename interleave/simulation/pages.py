"""Every page that a method can show for a query, as arrays. List them once, then try any rule and click model."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from interleave.base.errors import InputError
from interleave.crediting import RULES, Duel, Rule, Slot
from interleave.crediting.summed_rules import finish, summed_rule
from interleave.mixing import METHODS, outcomes
from interleave.simulation.queries import Query
from interleave.simulation.scanning import ClickModel, Clicks, Floats, Scan, Shown

LONGEST_EXACT_PAGE = 14  # a page of n slots has 2^n sets of clicks


class Pages:
    """Page p has `chances[p]`, and its slot i is `slots[slot_at[p, i]]`. Credit is between the two named rankers."""

    def __init__(
        self, query: Query, method: str = "team_draft", length: int = 10, between: tuple[str, str] | None = None
    ) -> None:
        """List every page of a query.

        Args:
            query: One of a `QuerySet`.
            method: The name of a mixing method.
            length: The slots on a page.
            between: The two rankers to compare; by default the first two.
        """
        names = list(query.rankings)
        a, b = (0, 1) if between is None else map(names.index, between)
        deep = METHODS[method].deep
        rankings = {name: ranking if deep else ranking[:length] for name, ranking in query.rankings.items()}
        found = outcomes(rankings, method, length)
        self.method = method
        self.chances = np.array([chance for chance, _ in found])
        self.duels = [Duel(page, a, b) for _, page in found]
        self._query = query
        items = [duel.items for duel in self.duels]
        self._shown = Shown.of(query, items) if len(set(map(len, items))) == 1 else None  # whole pages may differ
        self.slots, self.slot_at = _distinct_slots(self.duels)

    def rule(self, rule: str | Rule | None = None) -> Rule:
        """A rule by name; the method's own for None."""
        return rule if isinstance(rule, Rule) else RULES[rule or METHODS[self.method].rule]

    def scan(self, model: ClickModel) -> Scan:
        if self._shown is not None:
            return Scan.of(model, self._shown)
        return Scan.joined([Scan.of(model, Shown.of(self._query, [duel.items])) for duel in self.duels])

    def slot_values(self, rule: str | Rule | None = None) -> Floats | None:
        """[page, slot]: what a click adds to the sum that `finish` turns into credit. None for other page rules."""
        found = self.rule(rule)
        summed = found if found.of_slot else summed_rule(found)
        if summed is None:
            return None
        slots = self.slots
        if summed.sees:  # each distinct slot again, with its details, from the page where it first stands
            firsts = np.unravel_index(np.unique(self.slot_at, return_index=True)[1], self.slot_at.shape)
            slots = [summed.slot(self.duels[page], int(at) + 1) for page, at in zip(*firsts)]
        return np.array([summed.slot_credit(slot) for slot in slots])[self.slot_at]

    def credits(self, rule: str | Rule | None = None) -> Floats:
        """[page, pattern]: the credit of every set of clicks, numbered as in `Scan.patterns`."""
        found, values, clicks = self.rule(rule), self.slot_values(rule), every_pattern(self.slot_at.shape[1])
        if values is not None:
            return finish(found, values @ clicks.T)
        return np.array([[self.credit(found, page, row) for row in clicks] for page in range(len(self.duels))])

    def credit(self, rule: Rule, page: int, clicks: Clicks | Floats) -> float:
        duel = self.duels[page]
        return rule(duel, {at: 1.0 for at, clicked in enumerate(clicks.tolist()[: len(duel.items)], 1) if clicked})


@cache
def every_pattern(slots: int) -> Floats:
    """[pattern, slot]: 1 where the pattern has a click."""
    if slots > LONGEST_EXACT_PAGE:
        raise InputError(f"exact moments take pages of up to {LONGEST_EXACT_PAGE} slots, not {slots}")
    return (np.arange(2**slots)[:, None] >> np.arange(slots) & 1).astype(float)


def _distinct_slots(duels: list[Duel]) -> tuple[list[Slot], NDArray[np.intp]]:
    slots: list[Slot] = []
    numbers: dict[tuple[object, ...], int] = {}
    rows = []
    for duel in duels:
        draft = duel.mix.draft
        # With more than two rankers a slot's rival depends on the rest of its page.
        page = id(duel) if len(duel.mix.rankings) > 2 else None
        row = []
        for position, (item, team, rival) in enumerate(zip(draft.items, draft.teams, draft.rivals), 1):
            number = numbers.setdefault((page, position, item, team, rival), len(slots))
            if number == len(slots):
                slots.append(duel.slot(position))
            row.append(number)
        rows.append(row)
    width = max(map(len, rows))
    # Nobody clicks past the end of a shorter page, so any slot can stand there.
    return slots, np.array([row + [0] * (width - len(row)) for row in rows], dtype=np.intp)
