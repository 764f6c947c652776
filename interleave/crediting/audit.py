"""Fairness by enumeration: the exact expected credit for users whose clicks depend on position alone."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import chain, combinations, islice, product
from string import ascii_lowercase, ascii_uppercase

from msgspec import Struct
from msgspec.structs import replace

from interleave.base.errors import InputError
from interleave.base.printing import Printable
from interleave.crediting.duel import Circumstances, Duel
from interleave.crediting.long_pages import details_read, drawn_cases, drawn_clicks
from interleave.crediting.rule import RULES, Rule, is_built_in
from interleave.mixing import METHODS, Mix, outcomes
from interleave.mixing.coins import every_way
from interleave.mixing.inputs import check_ranker_count, rereadable

TOLERANCE = 1e-9
LARGEST_SIZE = {2: 6, 3: 3, 4: 2}  # by number of rankers; one more takes hours
LONG_PAGE = 10
LONGEST_PAGE = 16
MOST_WAYS = 1_500  # for the coins to fall on a long page
_SHARED_CASES = 2_500  # rankings of up to 4 make 2,228 cases, whose pages are listed once for all rules


class Expectation(Struct, Printable, frozen=True):
    """What blind clicks on `positions` earn between two rankers: the mean credit, and how often each side wins."""

    rankings: dict[str, list[str]]
    between: tuple[str, str]
    length: int
    positions: tuple[int, ...]
    credit: float
    a_wins: float
    b_wins: float
    circumstances: Circumstances | None = None


class Audit(Struct, Printable, frozen=True):
    """A rule that never `credits` anything on a method is unbiased, and useless."""

    method: str
    rule: str
    unbiased: bool
    counterexample: Expectation | None
    credits: bool
    searched: str


@cache
def audit(method: str, rule: str, *, size: int | None = None, rankers: int = 2) -> Audit:
    """Search for rankings and a set of clicked positions that favour a side.

    All short rankings are tried, smallest first, and then a fixed sample of long ones. A rule that reads items,
    contexts, values or times meets those that its code names, and others.

    Args:
        method: The name of a mixing method.
        rule: The name of a credit rule.
        size: The longest rankings to try; 10 by default, and at most 16. Up to 6 items (3 for three rankers, 2 for
            four), all of that size are tried.
        rankers: How many rankings are mixed.

    Returns:
        The finding. `unbiased` says whether no such set was found.
    """
    check_ranker_count(rankers, method, METHODS[method].multileaves)
    longest = LONG_PAGE if size is None else size
    if rankers not in LARGEST_SIZE or not 1 <= longest <= LONGEST_PAGE:
        raise InputError(f"an audit takes rankings of 1 to {LONGEST_PAGE} items, for 2 to {max(LARGEST_SIZE)} rankers")
    short = longest if longest <= LARGEST_SIZE[rankers] else _usual_size(method, rankers)
    searched = (
        f"every {rankers} rankings of up to {short} items (up to renaming), pages of up to {short + 1} slots "
        "and every set of clicked positions"
    )
    search = _every_case(method, rule, rankers, short)
    slots, sees = _feasible_length(method, rankers, short, longest), details_read(RULES[rule])
    if slots > short or sees:
        search = chain(search, _drawn_cases(method, rule, rankers, slots))
        searched += f"; a sample of rankings on pages of {slots} slots"
        searched += f", with varied {' and '.join(sorted(sees))}" if sees else ""
    cases, credits = 0, False
    for cases, found in enumerate(search, 1):
        credits |= bool(found.a_wins or found.b_wins)
        if abs(found.credit) > TOLERANCE:
            found = found if sees else replace(found, circumstances=None)
            return Audit(method, rule, False, found, True, f"{cases:,} cases, smallest first")
    return Audit(method, rule, True, None, credits, f"{searched}; {cases:,} cases")


def routine_audit(method: str, rule: str, rankers: int = 2) -> Audit:
    """As `audit`, without the long pages where method and rule are both the project's, whose tests cover those."""
    known = RULES[rule].built_in and is_built_in(METHODS[method].draft)
    return audit(method, rule, size=_usual_size(method, rankers) if known else None, rankers=rankers)


def expectations(
    rankings: dict[str, list[str]], method: str, rule: str, length: int | None = None
) -> list[Expectation]:
    """The expectation for every pair of rankers and every set of clicked positions, the smallest sets first."""
    rankings = {name: rereadable(ranking) for name, ranking in rankings.items()}
    return _expectations(rankings, outcomes(rankings, method, length), RULES[rule], _every_set, None)


def _usual_size(method: str, rankers: int) -> int:
    return METHODS[method].audit_size if rankers == 2 else 2


def _feasible_length(method: str, rankers: int, short: int, longest: int) -> int:
    """The longest page on which the coins fall in few enough ways to list them all."""
    most = MOST_WAYS if rankers == 2 else MOST_WAYS // 10  # each pair of more rankers takes its own pass
    for length in range(short + 1, longest + 1):
        lists = [[f"{side} {rank}" for rank in range(length)] for side in range(rankers)]
        if any(islice(every_way(partial(METHODS[method].draft, lists, length)), most, None)):
            return length - 1
    return longest


def _every_case(method: str, rule: str, rankers: int, size: int) -> Iterator[Expectation]:
    # A rule that reads items may take them for numbers.
    reads_items = "item" in details_read(RULES[rule])
    named = {letter: str(at) if reads_items else letter for at, letter in enumerate(ascii_lowercase, 1)}
    outcomes_of = _shared_outcomes if size <= _usual_size(method, rankers) else _outcomes
    for lists in _small_rankings(rankers, size):
        rankings = {name: [named[item] for item in ranking] for name, ranking in zip(ascii_uppercase, lists)}
        for length in range(1, min(size + 1, len(set().union(*lists))) + 1):
            pages = outcomes_of(tuple((name, tuple(each)) for name, each in rankings.items()), method, length)
            yield from _expectations(rankings, pages, RULES[rule], _every_set, None)


def _outcomes(rankings: tuple[tuple[str, tuple[str, ...]], ...], method: str, length: int) -> list[tuple[float, Mix]]:
    return outcomes({name: list(ranking) for name, ranking in rankings}, method, length)


_shared_outcomes = lru_cache(maxsize=_SHARED_CASES)(_outcomes)


def _drawn_cases(method: str, rule: str, rankers: int, slots: int) -> Iterator[Expectation]:
    for rankings, given in drawn_cases(RULES[rule], rankers, slots):
        try:
            pages, clicks = outcomes(rankings, method, slots), partial(drawn_clicks, seed=str(rankings))
            yield from _expectations(rankings, pages, RULES[rule], clicks, given)
        except (ValueError, LookupError) as error:
            # A made-up item or context may be one that the rule cannot parse, and would never meet.
            if isinstance(error, InputError) or not details_read(RULES[rule]):
                raise


def _every_set(slots: int) -> list[tuple[int, ...]]:
    return [at for count in range(1, slots + 1) for at in combinations(range(1, slots + 1), count)]


def _expectations(
    rankings: dict[str, list[str]],
    pages: list[tuple[float, Mix]],
    rule: Rule,
    sets_of: Callable[[int], list[tuple[int, ...]]],
    given: Circumstances | None,
) -> list[Expectation]:
    shown = max(len(page.items) for _, page in pages)
    names = list(rankings)
    # A sum over slots is unbiased for every set of positions if it is for each single one.
    clicks = [(at,) for at in range(1, shown + 1)] if rule.of_slot else sets_of(shown)
    return [
        Expectation(rankings, (names[a], names[b]), shown, positions, credit, a_wins, b_wins, given)
        for a, b in combinations(range(len(names)), 2)
        for positions, (credit, a_wins, b_wins) in zip(clicks, _moments(pages, rule, a, b, clicks, given))
    ]


def _moments(
    pages: Iterable[tuple[float, Mix]],
    rule: Rule,
    a: int,
    b: int,
    clicks: Sequence[tuple[int, ...]],
    given: Circumstances | None,
) -> list[list[float]]:
    moments = [[0.0, 0.0, 0.0] for _ in clicks]
    for chance, page in pages:
        duel = Duel(page, a, b)
        slots = {at: rule.slot(duel, at, given) for at in range(1, len(duel.items) + 1)}
        for sums, positions in zip(moments, clicks):
            clicked = {slots[at]: 1.0 for at in positions if at in slots}  # a whole page may be the shorter one
            value = rule.checked(rule.of_page(clicked, duel)) if clicked else 0.0
            sums[0] += chance * value
            sums[1] += chance * (value < -TOLERANCE)
            sums[2] += chance * (value > TOLERANCE)
    return moments


def _small_rankings(rankers: int, size: int) -> Iterator[list[list[str]]]:
    """Every tuple of rankings in which new items first appear in alphabetical order, the shortest first."""
    for lengths in sorted(product(range(1, size + 1), repeat=rankers), key=lambda each: (max(each), sum(each))):
        yield from _extend([[] for _ in lengths], lengths, 0)


def _extend(lists: list[list[str]], lengths: tuple[int, ...], used: int) -> Iterator[list[list[str]]]:
    growing = next((ranking for ranking, length in zip(lists, lengths) if len(ranking) < length), None)
    if growing is None:
        yield [list(ranking) for ranking in lists]
        return
    for number, item in enumerate(ascii_lowercase[: used + 1], 1):
        if item not in growing:
            growing.append(item)
            yield from _extend(lists, lengths, max(used, number))
            growing.pop()
