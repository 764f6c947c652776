"""The headline of an experiment with more than two rankers."""

from interleave.results.leaderboard import Leaderboard


def no_single_best(board: Leaderboard) -> tuple[str, str]:
    """The summary and next step where preferences run in a circle."""
    beaten_by = {place.ranker: place.beaten_by for place in board.places}
    losses = [
        f"{name} loses to {listed([by for by in beaten_by[name] if by in board.circle])}" for name in board.circle
    ]
    return (
        f"There is no single best: preferences run in a circle. {'; '.join(losses)}.",
        f"Stop the experiment. Choose among {listed(board.circle)} on cost or by an A/B test, "
        "or look for the queries and segments that each serves best.",
    )


def shared_lead(board: Leaderboard) -> tuple[str, str]:
    """The summary and next step where the best rankers are equivalent, and others are beaten."""
    leader, *others = board.places
    level = [place.ranker for place in others if leader.ranker not in place.beaten_by]
    beaten = [place.ranker for place in others if leader.ranker in place.beaten_by]
    how = "gave the same rankings as" if set(level) == set(board.twins) else "is equivalent to"
    rest = f", and is preferred to {listed(beaten)}" if beaten else ""
    return (
        f"There is no single best: {leader.ranker} {how} {listed(level)}{rest}.",
        f"Stop the experiment, and choose among {listed([leader.ranker, *level])} on cost, speed or simplicity.",
    )


def race(board: Leaderboard) -> str:
    """Who is left, to follow "Undecided:"."""
    leader, left = board.places[0], board.with_status("contends", "equivalent")
    if leader.status != "leads":
        return "no ranker has beaten all others"
    if not left:
        awaited = [place.ranker for place in board.places[1:] if leader.ranker not in place.beaten_by]
        return f"{leader.ranker} alone is unbeaten" + (f", and has yet to beat {listed(awaited)}" if awaited else "")
    rivals = listed(left) if len(left) <= 3 else f"{len(left)} others"
    return f"{leader.ranker} leads, and {rivals} still contend{'s' * (len(left) == 1)}"


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
