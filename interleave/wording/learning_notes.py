"""What could not be learned from the clicks, and why."""

from itertools import groupby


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
