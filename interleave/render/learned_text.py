"""What was learned from clicks, in words."""

import textwrap

from interleave.render.terminal import table
from interleave.results.learned import Learned, PositionBias
from interleave.wording.figures import counted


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
