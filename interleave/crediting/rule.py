"""What a credit rule is, where rules are found by name, and how one is applied to a page."""

from collections.abc import Callable, Iterable, Mapping
from math import isfinite

from msgspec import Struct

from interleave.base.errors import InputError
from interleave.base.ids import Id, as_text
from interleave.base.registry import Registry
from interleave.crediting.duel import DETAILS, Circumstances, Duel, Slot
from interleave.mixing import Mix
from interleave.mixing.inputs import text_ids

PageRule = Callable[[Mapping[Slot, float], Duel], float]
SlotRule = Callable[[Slot], float]

# Credits that cancel must give exactly 0, or rounding error would count as a vote.
DECIMALS = 12


class Rule(Struct, frozen=True):
    name: str
    of_page: PageRule
    of_slot: SlotRule | None = None
    sees: frozenset[str] = frozenset()
    """The details that it may read. A rule with none is given plain slots, and so is called far less often."""

    @classmethod
    def over_slots(cls, name: str, of_slot: SlotRule, sees: frozenset[str] = frozenset()) -> "Rule":
        return cls(name, lambda clicks, _: sum(scale * of_slot(slot) for slot, scale in clicks.items()), of_slot, sees)

    @property
    def built_in(self) -> bool:
        return is_built_in(self.of_slot or self.of_page)

    def slot(self, duel: Duel, position: int, given: Circumstances | None = None) -> Slot:
        """The slot as this rule sees it."""
        return duel.detailed_slot(position, given or Circumstances()) if self.sees else duel.slot(position)

    def __call__(self, duel: Duel, scales: Mapping[int, float], given: Circumstances | None = None) -> float:
        """The credit of a page, from the clicked positions and the scale of each."""
        if not scales:
            return 0.0
        clicks = {self.slot(duel, at, given): scales[at] for at in sorted(scales)}
        return self.checked(self.of_page(clicks, duel), DECIMALS)

    def slot_credit(self, slot: Slot) -> float:
        if self.of_slot is None:
            raise InputError(f"the credit rule {self.name!r} needs the whole page")
        return self.checked(self.of_slot(slot))

    def checked(self, value: float, decimals: int | None = None) -> float:
        if not isfinite(value):
            raise InputError(f"the credit rule {self.name!r} gave {value}")
        return float(value if decimals is None else round(value, decimals)) + 0.0  # never -0.0


RULES: Registry[Rule] = Registry(
    "credit rule",
    deferred=(f"interleave.crediting.{name}_credit" for name in ("optimized", "pairwise", "probabilistic")),
)


def is_built_in(function: object) -> bool:
    return str(getattr(function, "__module__", "")).startswith("interleave.")


def _seen_by(rule: PageRule | SlotRule, sees: Iterable[str] | None) -> frozenset[str]:
    """A plug-in is given every detail, unless it says that it reads none."""
    every = frozenset(DETAILS.values())
    asked = frozenset([sees] if isinstance(sees, str) else sees or ())
    if unknown := asked - every:
        raise InputError(f"a rule sees item, context, value or time, not {min(unknown)!r}")
    return every if asked or (sees is None and not is_built_in(rule)) else asked


def credit_rule(name: str, *, sees: Iterable[str] | None = None) -> Callable[[PageRule], PageRule]:
    """Register `rule(clicks, duel) -> float`.

    `clicks` maps each clicked `Slot`, from the top down, to its scale: 1, or a value divided by its cap.

    Args:
        name: What experiments and `credit` call it.
        sees: As for `slot_rule`.

    Returns:
        The decorator.
    """

    def register(rule: PageRule) -> PageRule:
        RULES.add(name, Rule(name, rule, sees=_seen_by(rule, sees)))
        return rule

    return register


def slot_rule(name: str, *, sees: Iterable[str] | None = None) -> Callable[[SlotRule], SlotRule]:
    """Register `rule(slot) -> float`, which is scaled and summed over the clicked slots.

    Args:
        name: What experiments and `credit` call it.
        sees: Give `[]` if it reads none of the slot's `item`, `context`, `value` and `time`. Reports and plans then
            call it once for each kind of slot, which is faster.

    Returns:
        The decorator.
    """

    def register(rule: SlotRule) -> SlotRule:
        RULES.add(name, Rule.over_slots(name, rule, _seen_by(rule, sees)))
        return rule

    return register


def credit(
    mix: Mix,
    clicked: Iterable[Id] | Mapping[Id, float],
    rule: str = "weighted",
    *,
    between: tuple[str, str] | None = None,
    context: Mapping[str, str] | None = None,
) -> float:
    """The credit that clicks on a page earn.

    Args:
        mix: The page that was shown.
        clicked: The clicked items, or a mapping of each to its scale. An item counts once, and one that was not shown
            earns nothing.
        rule: The name of a credit rule.
        between: The two rankers to compare, where the page has more.
        context: The search's context, for a rule that reads it.

    Returns:
        The credit. Positive favours the second ranker, or the second of `between`.
    """
    if isinstance(clicked, Mapping):
        scale_of = {as_text(item): scale for item, scale in clicked.items()}
    else:
        scale_of = dict.fromkeys(text_ids(clicked, "clicked", {}, ordered=False), 1.0)
    shown = enumerate(mix.draft.items[mix.offset :], mix.offset + 1)
    scales = {at: scale_of[item] for at, item in shown if item in scale_of}
    return RULES[rule](Duel(mix, *_indexes(mix, between)), scales, Circumstances(dict(context)) if context else None)


def _indexes(mix: Mix, between: tuple[str, str] | None) -> list[int]:
    pair = mix.rankers if between is None else between
    if len(pair) != 2 or pair[0] == pair[1] or not set(pair) <= set(mix.rankers):
        raise InputError(f"between must name two different rankers out of {', '.join(mix.rankers)}")
    return [mix.rankers.index(ranker) for ranker in pair]
