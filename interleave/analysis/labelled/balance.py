"""Whether a log's teams share the positions evenly. Without rivals, the rule `team` is fair only where they do."""

import math
from collections.abc import Iterator, Sequence

from msgspec import Struct

from interleave.analysis.verdict.doubts import Doubt, Reread
from interleave.analysis.verdict.health import ALPHA, Evidence
from interleave.results.report import Finding
from interleave.stats import Sums
from interleave.stats.shares import exceeds, mismatched

# How many complete rounds go with the tail; None leaves the teams as they are. They are tried in this order.
TRIMS = (None, 0, 1)
LEAN = 2.0  # a z-score, which one fair log in 22 passes

_CAUSE = (
    "The mixer's coin is unfair; it is no team draft (balanced interleaving labels unevenly); "
    "shared or pinned items carry a team; or rows were kept depending on their clicks."
)


class Balance(Struct, frozen=True):
    """Of one pair of rankers, as sql/labelled/balance.sql adds it up."""

    pair: tuple[int, int]
    names: tuple[str, str]
    votes: dict[int, list[float]]
    """By position."""
    blind: Sums
    """Of the credit that clicks would earn if they went by position alone."""

    def uneven(self, alpha: float) -> str | None:
        for at, votes in self.votes.items():
            if mismatched(votes, [1, 1], alpha / len(self.votes)):
                return f"Position {at} is not shared evenly: {self._shares(at)}, over {sum(votes):,.0f} units."
        return None

    def favoured(self, alpha: float) -> str | None:
        """Leans that are each too small to see can add up over the positions."""
        if not self.blind.total:
            return None
        low, high = self.blind.preference(alpha).interval
        if low <= 0.5 <= high:
            return None
        ahead = self.names[low > 0.5]
        return f"{ahead} holds more or better positions: users who click by position alone would prefer it."

    def opposite_leans(self, alpha: float) -> str | None:
        """Among clicks alone, a better ranker leads at every position. An unfair mixer gives each ranker its own."""

        def above(share: float, side: int) -> list[int]:
            level = alpha / len(self.votes) / 4
            return [at for at, votes in self.votes.items() if exceeds(votes[side], sum(votes), share, level)]

        for side in (0, 1):
            for own, other in ((0.55, 0.55), (0.9, 0.25)):
                if (here := above(own, side)) and (there := above(other, 1 - side)):
                    return (
                        f"The clicks at position {here[0]} go to {self._shares(here[0])}, "
                        f"and those at position {there[0]} to {self._shares(there[0])}."
                    )
        return None

    def _shares(self, at: int) -> str:
        return ", ".join(f"{name} {held / sum(self.votes[at]):.1%}" for name, held in zip(self.names, self.votes[at]))


def scaled(sums: Sequence[float]) -> Sums:
    """The statistics are made for credits near 1."""
    scale = sums[0] / sums[2] if sums[0] else 0.0
    return Sums(*(each * scale**power for each, power in zip(sums, (0, 1, 1, 2, 2, 2))))


def fault(balances: Sequence[Balance], clicks_only: bool) -> Finding | None:
    for each in balances:
        alpha = ALPHA / len(balances) / 2
        if evidence := each.opposite_leans(alpha) if clicks_only else each.uneven(alpha) or each.favoured(alpha):
            return Finding(
                check="exposure",
                voids=True,
                evidence=evidence,
                cause=_CAUSE,
                next_step="Mix by team draft with a fresh coin for each round, leave the team blank on slots that "
                "no coin gave out, and log every slot shown.",
            )
    return None


def lean(balances: Sequence[Balance]) -> Doubt:
    """A fault takes more evidence than a verdict, so a bent coin could name a winner before it is found."""

    def reread(evidence: Evidence, pair: int) -> Iterator[Reread]:
        sums = evidence.summary.total("credit", 0, pair)
        for each in (each for each in balances if each.pair == evidence.experiment.pairs[pair] and sums.total):
            # Position alone can account for no more of a win's z than its own.
            if (z := math.sqrt(each.blind.z_squared(0.5))) > LEAN:
                explained = z * math.sqrt(1 + sums.squares(0.5)) / sums.total
                yield Reread(sums.shifted(math.copysign(explained, 0.5 - each.blind.estimate)))

    return Doubt(
        name="lean",
        check="exposure",
        reread=reread,
        reading="what its more or better positions could explain is taken off",
        cause=f"Chance, or one of these. {_CAUSE}",
        remedy="Check the mixer's coin. A longer log will tell chance from a fault.",
    )
