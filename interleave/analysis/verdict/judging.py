"""From the preferences between pairs of rankers to a verdict that holds under every doubt."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from interleave.analysis.verdict.doubts import DOUBTS, Doubt, Reread
from interleave.analysis.verdict.health import Evidence
from interleave.analysis.verdict.remaining import growth_until, remaining
from interleave.experiment.definition import Experiment
from interleave.results.report import Finding, OtherReading, Remaining, Verdict
from interleave.stats import Preference, Sums
from interleave.stats.sequential import LookKind, look_limit

# Another reading only has to confirm a result that was already found, so this share of its z will do, if it also
# keeps this share of the lead. Asking for all of it would cost healthy experiments a tenth more traffic.
CONFIRMS = 0.8

Pair = tuple[int, int]
Preferences = Mapping[Pair, Preference]


class Outcome(Struct, frozen=True):
    verdict: Verdict
    winner: int | None = None


class Judgement(Struct, frozen=True, kw_only=True):
    """`leader` has won, or would if nothing held its win back, and `early` is a winner but for `min_days`.

    `won` has each pair whose win holds, and `level` each that lies within the margin. `withheld` is the finding of
    the doubt that holds a result back. `grown` gives the preferences under all doubts for so many times the traffic.
    """

    outcome: Outcome
    leader: int | None
    early: int | None
    long_enough: bool
    grown: Callable[[float], Preferences]
    preferences: Preferences
    won: dict[Pair, int]
    level: list[Pair]
    findings: list[Finding]
    withheld: Finding | None
    remaining: Remaining | None


def judge(evidence: Evidence, findings: list[Finding], look: LookKind, more: Sequence[Doubt]) -> Judgement:
    """The verdict on the first metric, with the findings that bear on it added to those given."""
    experiment, final = evidence.experiment, look == "final"
    sums = {pair: evidence.summary.total("credit", 0, number) for number, pair in enumerate(experiment.pairs)}
    doubts = [*map(DOUBTS.__getitem__, DOUBTS), *more]
    rereads = {
        pair: [(doubt, each) for doubt in doubts for each in doubt.rereads(evidence, number) if each.sums != sums[pair]]
        for number, pair in enumerate(experiment.pairs)
    }

    def held(growth: float = 1.0) -> Preferences:
        others = {pair: [each.sums for _, each in found] for pair, found in rereads.items()}
        return {pair: in_doubt(experiment, sums[pair], others[pair], growth, final) for pair in sums}

    preferences, doubted = preferences_of(experiment, sums, final=final), held()
    plain, outcome = decide(experiment, preferences), decide(experiment, doubted)
    if outcome != plain:  # a doubt can take a result away, but never give another
        outcome = Outcome("undecided")
    won = {pair: winner for pair, each in doubted.items() if (winner := pair_winner(pair, each)) is not None}
    growth = growth_until(lambda by: decide(experiment, held(by)).verdict != "undecided", evidence, range(len(sums)))
    needed = remaining(evidence, growth)
    # A plan's span lasts `min_days`, though its last impression may come a moment before.
    long_enough = final or evidence.days_covered >= experiment.min_days
    holding = [
        _finding(evidence, pair, doubt, each, final, may_pass=bool(needed) and not final)
        for pair in (
            _contested(preferences, doubted, plain, experiment.margin) if outcome.verdict == "undecided" else ()
        )
        for doubt, each in rereads[pair]
        if not _holds(experiment, sums[pair], each.sums, final)
    ]
    holding.sort(key=lambda finding: not finding.voids)
    findings, early = _merged(findings, holding), None
    if any(finding.voids for finding in findings):
        outcome, won = Outcome("invalid"), {}
    elif final:
        outcome = Outcome("inconclusive") if outcome.verdict == "undecided" else outcome
    elif not long_enough:
        outcome, won, early = Outcome("undecided"), {}, outcome.winner
    return Judgement(
        outcome=outcome,
        leader=plain.winner,
        early=early,
        long_enough=long_enough,
        grown=held,
        preferences=preferences,
        won=won,
        level=[pair for pair, each in doubted.items() if within_margin(each, experiment.margin)],
        findings=findings,
        withheld=next((each for first in holding[:1] for each in findings if each.check == first.check), None),
        remaining=needed if outcome.verdict == "undecided" else None,
    )


def look_of(experiment: Experiment, final: bool) -> LookKind:
    return "final" if final else "early" if experiment.end else "any"


def preferences_of(experiment: Experiment, sums: Mapping[Pair, Sums], final: bool = False) -> Preferences:
    """All pairs share the error rate."""
    return {
        pair: each.preference(experiment.alpha, len(sums), look_of(experiment, final)) for pair, each in sums.items()
    }


def in_doubt(
    experiment: Experiment, sums: Sums, others: Iterable[Sums], growth: float = 1.0, final: bool = False
) -> Preference:
    """A pair's preference, with an interval that takes in those of its other readings.

    `growth` imagines that many times the units, all like the present ones.
    """
    look, pairs = look_of(experiment, final), len(experiment.pairs)
    own = (sums * growth).preference(experiment.alpha, pairs, look)
    edges, lead = list(own.interval), own.estimate - 0.5
    # The boundary is that of all the units, since a small part cannot be asked for a verdict of its own.
    limit = float(look_limit(max(1, own.units), experiment.alpha / pairs, look))
    for other in others:
        keeps_lead = edges[0] <= 0.5 <= edges[1] or (other.estimate - 0.5) / lead >= CONFIRMS
        edges += (other * growth).interval(limit * CONFIRMS**2 if keeps_lead else limit)
    return replace(own, interval=(min(edges), max(edges)))


def pair_winner(pair: Pair, preference: Preference) -> int | None:
    low, high = preference.interval
    return pair[1] if low > 0.5 else pair[0] if high < 0.5 else None


def within_margin(preference: Preference, margin: float) -> bool:
    return all(abs(edge - 0.5) <= margin for edge in preference.interval)


def decide(experiment: Experiment, preferences: Preferences) -> Outcome:
    """A winner beats every ranker that it meets, and any other is no better than the control, within the margin.

    Rankers are equivalent when every pair that meets lies within the margin.
    """
    rankers = range(len(experiment.rankers))
    ahead = [
        ranker
        for ranker in rankers
        if all(_beats(preferences, ranker, other, experiment.margin) for other in rankers if other != ranker)
    ]
    if len(ahead) == 1:  # several challengers qualify only when all lie within the margin
        return Outcome("winner", ahead[0])
    within = all(within_margin(each, experiment.margin) for each in preferences.values())
    return Outcome("equivalent" if within else "undecided")


def _beats(preferences: Preferences, ranker: int, other: int, margin: float) -> bool:
    pair = (min(ranker, other), max(ranker, other))
    if pair in preferences:
        return pair_winner(pair, preferences[pair]) == ranker
    # Challengers that never meet cannot be ordered by their preferences against the control: a small change that
    # always helps gets a higher share than a large one that mostly does. The other must be no better than the control.
    return preferences[0, other].interval[1] <= 0.5 + margin


def _contested(preferences: Preferences, doubted: Preferences, plain: Outcome, margin: float) -> Iterator[Pair]:
    """The pairs whose result a doubt holds back, where that matters: a beaten ranker's wins do not."""
    called = {pair: pair_winner(pair, each) for pair, each in preferences.items()}
    beaten = {sum(pair) - winner for pair, winner in called.items() if winner is not None}
    for pair, winner in called.items():
        if winner is not None:
            if winner not in beaten and pair_winner(pair, doubted[pair]) is None:
                yield pair
        elif plain.verdict != "undecided" and not within_margin(doubted[pair], margin):
            yield pair


def _holds(experiment: Experiment, sums: Sums, other: Sums, final: bool) -> bool:
    """Whether a pair's win, or else its equivalence, is the same under another reading."""
    own, doubted = (in_doubt(experiment, sums, others, final=final) for others in ([], [other]))
    if pair_winner((0, 1), own) is None:
        return within_margin(doubted, experiment.margin)
    return pair_winner((0, 1), doubted) is not None


def _finding(evidence: Evidence, pair: Pair, doubt: Doubt, reread: Reread, final: bool, may_pass: bool) -> Finding:
    experiment = evidence.experiment
    sums = evidence.summary.total("credit", 0, experiment.pairs.index(pair))
    own, other = (in_doubt(experiment, each, [], final=final) for each in (sums, reread.sums))
    names = experiment.rankers[pair[0]], experiment.rankers[pair[1]]
    for_b, reading = own.estimate > 0.5, reread.reading or doubt.reading
    share, doubted = (each.estimate if for_b else 1 - each.estimate for each in (own, other))
    result = "no credit is left" if not reread.sums.total else f"it has {doubted:.1%}"
    if reread.sums.total and doubted > 0.5:
        result += f", which does not confirm {'a tie' if pair_winner(pair, own) is None else 'that lead'}"
    tie = pair_winner(pair, own) is None
    reverses = (
        pair_winner(pair, other) is not None and abs(doubted - 0.5) > experiment.margin if tie else doubted <= 0.5
    )
    return Finding(
        check=doubt.check or doubt.name,
        voids=doubt.voids and reverses,
        evidence=f"{names[for_b]} has {share:.1%} of credit against {names[not for_b]}, but if {reading}, {result}.",
        cause=doubt.cause,
        next_step="Keep it running, as the result may yet hold. Or: " * may_pass + doubt.remedy,
        since=reread.since,
        until=reread.until,
        doubt=OtherReading(
            name=doubt.name,
            between=names,
            preference=own.estimate,
            other_preference=other.estimate if reread.sums.total else None,
        ),
    )


def _merged(findings: list[Finding], doubts: list[Finding]) -> list[Finding]:
    """One finding for each check: its first doubt joins what the check itself has found."""
    merged = list(findings)
    for doubt in doubts:
        at = next((at for at, each in enumerate(merged) if each.check == doubt.check), None)
        if at is None:
            merged.append(doubt)
        elif not (found := merged[at]).doubt and not found.voids:
            evidence = f"{found.evidence} {doubt.evidence}"
            merged[at] = replace(found, evidence=evidence, next_step=doubt.next_step, doubt=doubt.doubt)
    return merged
