"""The check as text for a terminal."""

from interleave.render.terminal import printable, table
from interleave.results.check import Check, Wrong
from interleave.wording.figures import exact_moment


def check_text(check: Check) -> str:
    steps = table([["state", "step"], *([step.state, step.text] for step in check.steps)], text=(0, 1))
    since = f" since {exact_moment(check.since)}" if check.since else ""
    outcome = "all is well" if check.ok else "something is wrong" if check.wrong else "waiting for traffic"
    return "\n\n".join([f"{check.experiment}{since}: {outcome}.", steps, *map(_wrong, check.wrong)])


def _wrong(wrong: Wrong) -> str:
    fields = {name: getattr(wrong, name) for name in ("id", "impression", "search_id", "unit", "logged", "sent")}
    lines = [f"  {name + ':':12}{value}" for name, value in fields.items() if value]
    return "\n".join(map(printable, [f"{exact_moment(wrong.time)}: {wrong.cause}", *lines]))
