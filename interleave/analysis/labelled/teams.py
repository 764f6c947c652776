"""Which of a log's labels are rankers, and which of those is the control."""

from interleave.analysis.labelled.loading import Pages
from interleave.base import limits
from interleave.base.ids import PLACEHOLDERS
from interleave.readers.labelled import LabelledLog, team_key
from interleave.results.report import Finding

_CONTROLS = ("_originalranking_", "control", "baseline", "base", "old", "current", "production", "prod")
# A third label that meets another on fewer pages than both of these is too rare to be a ranker in the test.
_STRAY_SHARE, _STRAY_PAGES = 0.01, 200


def strays_of(pages: Pages, control: object) -> list[str]:
    """The labels that are a fault of the logging. As rankers that lack the data to lose, they would block any win."""
    met = pages.with_label if pages.clicks_only else pages.meeting
    keys = {name: team_key(name) for name in pages.log.teams.values()}
    given = None if control is None else team_key(control)
    likeliest = sorted(keys, key=lambda name: (keys[name] != given, keys[name] in PLACEHOLDERS, -met[name], name))
    least = min(_STRAY_SHARE * pages.count, _STRAY_PAGES)
    return [name for name in likeliest[2:] if keys[name] in PLACEHOLDERS or met[name] < least]


def stray_finding(strays: list[str], pages: Pages) -> Finding:
    counts = ", ".join(f"'{name}' on {pages.with_label[name]:,}" for name in strays)
    return Finding(
        check="stray_teams",
        voids=False,
        evidence=f"Some labels were not taken for rankers, and their slots earn nothing: {counts} of {pages.count:,} "
        "pages.",
        cause="The logging lost or misspelled the team, or a ranker hardly ever shared a page with another.",
        next_step="Mend the label where it is logged. If it means no team, name it with --no-team.",
    )


def rankers_of(log: LabelledLog, strays: list[str], control: object) -> list[str]:
    """The control comes first: the one given, else an export's, else one named as controls are, else by name."""
    keys = {name: team_key(name) for name in log.teams.values() if name not in strays}
    if len(keys) < 2:
        raise log.error(None, f"a comparison takes two teams, and the team column has {''.join(keys) or 'none'}")
    if len(keys) > limits.RANKERS:
        raise log.error(None, f"it has {len(keys)} teams, and at most {limits.RANKERS} can be compared")
    if control is not None and team_key(control) not in keys.values():
        raise log.error(None, f"the control {control!r:.100} is none of its teams: {', '.join(sorted(keys))}")
    first = () if control is None else (team_key(control),)
    later = set(map(log.teams.get, log.challengers))
    return sorted(
        keys, key=lambda name: (keys[name] not in first, name in later, keys[name] not in _CONTROLS, keys[name])
    )
