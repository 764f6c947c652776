"""What was learned from clicks, in words."""

import textwrap
from itertools import groupby

from interleave.render.figures import counted
from interleave.render.terminal import table
from interleave.results.learned import Learned, PositionBias


def learned_text(learned: Learned) -> str:
    share = sum(learned.query_counts.values()) / max(1, learned.searches)
    judged = (
        f"{learned.experiment}: {counted(len(learned.rows), 'judgment')} from clicks, for queries that make up "
        f"{share:.0%} of {learned.searches:,} searches (queries: {len(learned.query_counts):,}). "
        "They come from the same clicks as the verdict, so they cannot confirm it."
    )
    return f"{textwrap.fill(judged, 100)}\n\n{curve_text(learned)}"


def curve_text(curve: PositionBias) -> str:
    rows = [
        [str(position), *(["-", "-"] if span is None else [f"{look:.1%}", f"{span[0]:.1%} to {span[1]:.1%}"])]
        for position, (look, span) in enumerate(zip(curve.position_bias, curve.intervals), 1)
    ]
    parts = [table([["Position", "looked at", "95% interval"], *rows]), *(textwrap.fill(n, 100) for n in curve.notes)]
    return "\n\n".join(filter(None, parts))


def learning_notes(looks: list[float | None], judged: int, of_bots: int, moved: float) -> list[str]:
    notes = [f"Searches of bots and scripts are left out: {of_bots:,}."] * bool(of_bots)
    if moved:
        cause = (
            f"On {moved:.0%} of the pages with clicks, a click reports another position than the one that was logged"
        )
        return [*notes, f"{cause}. So the log does not say where items stood, and nothing is learned from it."]
    if not looks:
        return [*notes, "No item has been shown often enough for one query, so nothing is learned yet."]
    if None in looks:
        notes.append(
            f"The log cannot tie these positions to the first, so they get no number: {_untied(looks)}. Too few "
            "clicked items moved between them and the others. What was shown only there is not judged."
        )
    return notes + ["No item has enough evidence for a judgment. That takes clicks on pages with a query."] * (
        not judged
    )


def _untied(looks: list[float | None]) -> str:
    runs = [list(run) for untied, run in groupby(range(1, len(looks) + 1), lambda at: looks[at - 1] is None) if untied]
    return ", ".join(f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs)
