"""The leaderboard in words, and as a table for a terminal."""

from interleave.render.terminal import table
from interleave.results.leaderboard import Leaderboard, Place
from interleave.wording.figures import moment, percent, span
from interleave.wording.many_rankers import listed

_STANDINGS = {"winner": "Winner", "leads": "Leads", "contends": "Still contends", "equivalent": "Equivalent"}


def standing(place: Place) -> str:
    if place.retired_at is not None:
        return f"Retired {moment(place.retired_at)}, to {place.beaten_by[0]}"
    return _STANDINGS.get(place.status) or f"Beaten by {listed(place.beaten_by)}"


def leaderboard_text(board: Leaderboard) -> str:
    rows = [[place.ranker, standing(place), *_share(place), f"{place.impressions:,}"] for place in board.places]
    return table(
        [["Leaderboard", "standing", f"against {board.against}", "interval", "impressions"], *rows], text=(0, 1)
    )


def _share(place: Place) -> list[str]:
    if place.preference is None or place.interval is None:
        return ["", ""]
    return [percent(place.preference), span(place.interval)]
