"""Audits of fairness as plain text."""

from collections.abc import Sequence
from statistics import fmean

from interleave.crediting.audit import Audit, Expectation
from interleave.render.terminal import table


def audit_text(audit: Audit) -> str:
    finding = "shows no bias." if audit.credits else "never gives any credit."
    if audit.counterexample:
        finding = f"is biased. {expectation_text(audit.counterexample)}"
    return f"{audit.method} with {audit.rule} {finding} Searched: {audit.searched}."


def audits_table(audits: Sequence[Sequence[Audit]]) -> str:
    """A row for each method, and a column for each rule."""
    rows = [["", *(each.rule for each in audits[0])]]
    rows += [[row[0].method, *map(_finding, row)] for row in audits]
    return f"{table(rows)}\n\n`interleave audit METHOD RULE` gives a counterexample, or says how far it searched."


def expectation_text(found: Expectation) -> str:
    a, b = found.between
    rankings = " against ".join(f"{name} = {' '.join(items)}" for name, items in found.rankings.items())
    clicks = f"position{'s' * (len(found.positions) > 1)} {' and '.join(map(str, found.positions))}"
    return (
        f"With {rankings} on a page of {found.length}, a user who clicks {clicks} whatever stands there gives an "
        f"expected credit of {found.credit:+.4g}: {b} wins {found.b_wins:.0%} of such pages and {a} {found.a_wins:.0%}."
        f"{_circumstances(found)}"
    )


def _circumstances(found: Expectation) -> str:
    if (given := found.circumstances) is None:
        return ""
    parts = [f"the context {given.context}"] if given.context else []
    for name, by_position in (("value", given.values), ("time", given.times)):
        if by_position:
            parts.append(f"the {name} {' and '.join(f'{by_position[at]:.12g}' for at in found.positions)}")
    parts += [f"a page shown at {given.shown_at:.12g}"] if given.times else []
    return f" That is with {', and '.join(parts)}." if parts else ""


def single_clicks_text(expectations: Sequence[Expectation]) -> str:
    """What one click earns between A and B: at each position, and at a random one."""
    singles = [each for each in expectations if len(each.positions) == 1]
    a_wins, b_wins = fmean(each.a_wins for each in singles), fmean(each.b_wins for each in singles)
    at_random = f"With one click at random, B wins {b_wins:.0%} of pages and A {a_wins:.0%}."
    return "\n".join([*map(expectation_text, singles), at_random])


def _finding(audit: Audit) -> str:
    return "BIASED" if not audit.unbiased else "unbiased" if audit.credits else "no credit"
