"""Mixing rankings into one page."""

from interleave.mixing import balanced, competitive_pairs, counterfactual, team_draft  # noqa: F401 - they register
from interleave.mixing.coins import Coins
from interleave.mixing.method import METHODS, NO_TEAM, PINNED, Draft, Method, mixing_method
from interleave.mixing.page_steps import Mix, mix, outcomes

__all__ = ["METHODS", "NO_TEAM", "PINNED", "Coins", "Draft", "Method", "Mix", "mix", "mixing_method", "outcomes"]
