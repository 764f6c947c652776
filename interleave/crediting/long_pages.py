"""Cases for an audit where not all can be tried: long rankings, and the items, contexts, values and times of a rule.

They are drawn with a fixed seed, so an audit always gives the same answer.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import combinations, count, islice
from random import Random
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from msgspec.structs import asdict

from interleave.crediting.duel import DETAILS, Circumstances, Context, DetailedSlot, Duel
from interleave.crediting.hints import Hints, hints_in
from interleave.crediting.rule import Rule
from interleave.mixing import mix

Case = tuple[dict[str, list[str]], Circumstances | None]

RANKINGS = 40
RANKINGS_IN_DETAIL = 400  # for a rule that reads more than ranks
_LARGER_SETS = 20
_WATCHED_SLOTS = 30
_HOUR, _YEAR, _MONDAY = 3_600, 365 * 86_400, 1_767_571_200.0


def drawn_cases(rule: Rule, rankers: int, size: int) -> Iterator[Case]:
    return islice(_cases(rule, rankers, size), RANKINGS_IN_DETAIL if details_read(rule) else RANKINGS)


@cache
def details_read(rule: Rule) -> frozenset[str]:
    """Which of the item, context, value and time the rule is seen to read on a sample of pages."""
    read: set[str] = set()

    class Watched(DetailedSlot, frozen=True):
        __hash__ = DetailedSlot.__hash__

        def __getattribute__(self, name: str) -> Any:
            read.add(name)
            return super().__getattribute__(name)

    for seed, (rankings, given) in enumerate(islice(_cases(rule, 2, _WATCHED_SLOTS), RANKINGS if rule.sees else 0)):
        duel = Duel(mix(rankings, seed=str(seed)))
        slots = [Watched(**asdict(rule.slot(duel, at, given))) for at in range(1, len(duel.items) + 1)]
        for clicked in (slots, *([slot] for slot in slots)):
            with suppress(Exception):  # the page is made up, and may not be of the rule's own method
                rule.of_page(dict.fromkeys(clicked, 1.0), duel)
    return frozenset(DETAILS[name] for name in read & DETAILS.keys())


def _cases(rule: Rule, rankers: int, size: int) -> Iterator[Case]:
    random, hints = Random(0), hints_in(rule.of_slot or rule.of_page)
    for number in count():
        items = _items(random, hints if "item" in rule.sees else None, size * rankers)
        lists = [items[:size], *(_another(random, items, size, number + side) for side in range(1, rankers))]
        if number % 4 == 3:
            lists[0] = lists[0][: random.randint(1, size)]
        random.shuffle(lists)
        yield dict(zip(ascii_uppercase, lists)), _circumstances(random, rule, hints, size) if rule.sees else None


def drawn_clicks(slots: int, seed: str) -> list[tuple[int, ...]]:
    """Each position and pair, the whole page, and some sets between."""
    random, positions = Random(seed), range(1, slots + 1)
    larger = (tuple(sorted(random.sample(positions, random.randint(1, slots)))) for _ in range(_LARGER_SETS))
    sets = {*combinations(positions, 1), *combinations(positions, 2), *larger, tuple(positions)}
    return sorted(sets, key=lambda each: (len(each), each))


def _another(random: Random, items: list[str], size: int, shape: int) -> list[str]:
    """A ranking that differs from the first `size` items in one of the ways in which rankers do."""
    at = random.randrange(size)
    return [
        items[size : 2 * size],
        items[1 : size + 1],
        items[:size][::-1],
        random.sample(items[:size], size),
        random.sample(items, size),
        items[:at] + random.sample(items[at:], size - at),
        [*items[:at], items[size], *items[at + 1 : size]],
    ][shape % 7]


def _items(random: Random, hints: Hints | None, most: int) -> list[str]:
    plain = (f"{letter}{lap or ''}" for lap in count() for letter in ascii_lowercase)
    items = list(islice(plain, most))
    if hints is None:
        return items
    whole = [str(int(each) + step) for each in hints.numbers for step in (-1, 0, 1) if each + step >= 0]
    named = [*whole, *map(str, random.sample(range(10**6), most))]
    if random.random() < 0.5:
        items = random.sample(list(dict.fromkeys(named)), most)
    named = whole + [form.format(text) for text in hints.texts for form in ("{}", "{}1", "1{}")]
    for item in random.sample(named, min(len(named), random.randint(1, most))):
        if item not in items:
            items[random.randrange(most)] = item
    return items


def _circumstances(random: Random, rule: Rule, hints: Hints, size: int) -> Circumstances:
    def number() -> float:
        """At, beside or between the rule's own numbers, or of any size."""
        if hints.numbers and random.random() < 0.7:
            one, other = random.choices(hints.numbers, k=2)
            return random.choice([one, one - 1, one + 1, one / 2, one * 2, (one + other) / 2])
        return random.choice([0.0, round(10 ** random.uniform(-2, 7), 2)])

    def each_slot(name: str, values: list[float]) -> dict[int, float]:
        same = random.random() < 0.5
        return {at: values[0 if same else at - 1] for at in range(1, size + 1)} if name in rule.sees else {}

    context = Context()
    if "context" in rule.sees:
        texts = [*hints.texts, *hints.texts, "other", f"{number():g}"]
        context.update((key, random.choice(texts)) for key in hints.texts if random.random() < 0.9)
    shown_at = max(0.0, random.choice([number(), _MONDAY + random.randrange(-10 * _YEAR, 10 * _YEAR, _HOUR)]))
    return Circumstances(
        context=context,
        values=each_slot("value", [max(0.0, number()) for _ in range(size)]),
        times=each_slot("time", [shown_at + abs(number()) for _ in range(size)]),
        shown_at=shown_at if "time" in rule.sees else 0.0,
    )
