"""What a planned end costs and saves: python -m simulations.planned_end FOLDER

Every design is sized for 80% power at α = 5%. Traffic "to a verdict" is that from the start until 80% of runs have
named the true winner. Traffic "spent" is the mean over runs that stop at their first verdict, or else at that point.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.special import ndtri

from interleave.experiment.definition import create, define
from interleave.simulation.moments import Moments, moments_grid, satisfaction_moments
from interleave.simulation.pages import Pages
from interleave.simulation.tournament import look_at, play
from interleave.stats import Sums
from interleave.stats.sequential import LookKind, look_limit
from simulations.datasets import LENGTH, DataSet, folder_argument, load
from simulations.output import print_table
from simulations.sensitivity import ab_signals
from simulations.traffic import geometric_mean
from simulations.watching import Floats, Log, even_looks
from simulations.worlds import WORLDS, World

ALPHA, POWER = 0.05, 0.8
FIXED = (ndtri(1 - ALPHA / 2) + ndtri(POWER)) ** 2  # a fixed-horizon test needs this over the squared signal
DESIGNS = ["planned end", "open end"]
# An edge, and enough impressions for an open end to pass 80% power. 100 returning users never reach 80%.
POWER_WORLDS = {
    "one-off users": (0.025, 8_000),
    "differing tastes": (0.05, 20_000),
    "a bot": (0.025, 10_000),
    "lopsided revenue": (0.08, 10_000),
    "a ranker that learns": (0.04, 10_000),
    "changed return rates": (0.025, 11_000),
}


def calls(lead: Floats, z_squared: Floats, units: Floats, look: LookKind) -> Floats:
    """[run, look]: +1 for B, -1 for A, 0 for no winner."""
    return np.sign(lead) * (z_squared > look_limit(np.maximum(units, 1), ALPHA, look))


def first_calls(each: Floats) -> Floats:
    """At each look, the first call so far."""
    first = np.take_along_axis(each, np.abs(each).argmax(axis=1)[:, None], axis=1)
    return first * np.logical_or.accumulate(each != 0, axis=1)


def needs(lead: Floats, z_squared: Floats, units: Floats, traffic: Floats) -> dict[str, tuple[float, float]]:
    """For each design the traffic to a verdict and that spent, from [run, look] of runs in which B is better."""
    early, open_ = (first_calls(calls(lead, z_squared, units, look)) for look in ("early", "any"))
    fixed = np.sign(lead) * (z_squared > ndtri(1 - ALPHA / 2) ** 2)
    final = np.where(early != 0, early, calls(lead, z_squared, units, "final"))
    designs = {"fixed": (fixed, 0 * fixed), "planned end": (final, early), "open end": (open_, open_)}
    found = {}
    for name, (verdicts, stops) in designs.items():
        end = float(np.interp(POWER, np.maximum.accumulate((verdicts > 0).mean(axis=0)), traffic, right=np.nan))
        stopped = np.where(stops[:, -1] != 0, traffic[np.abs(stops).argmax(axis=1)], np.inf)
        found[name] = end, float(np.minimum(stopped, end).mean())
    return found


def watched(world: World, edge: float, rows: int, runs: int, looks: int) -> tuple[Floats, Floats, Floats]:
    """The lead, z² and units, as [run, look]."""
    rng, found = np.random.default_rng(3), []
    for _ in range(runs):
        units, credits = world(rng, rows, edge)
        sums: Sums = Log(units, even_looks(rows, looks)).sums(credits)
        found.append((sums.for_b - sums.total / 2, sums.z_squared(0.5), sums.units))
    lead, z_squared, units = np.swapaxes(found, 0, 1)
    return lead, z_squared, units


def false_winners(world: World, runs: int, looks: int = 8_000, rows: int = 8_000) -> tuple[float, float]:
    """The share of runs with an early winner, and with any."""
    seen = watched(world, 0.0, rows, runs, looks)
    early = calls(*seen, "early").any(axis=1)
    return float(early.mean()), float((early | (calls(*seen, "final")[:, -1] != 0)).mean())


def false_duel_winners(edges: list[float], runs: int, searches: int = 12_000) -> float:
    """Scheduled duels, looked at 20 times. A ranker wins a vote with a chance of 0.5 + the difference of the edges.

    The schedule gives each pair a share of the traffic that depends on its results, which a final look does not expect.
    """
    experiment = create(define(name="study", rankers=list("abcdefgh"[: len(edges)]), end={"impressions": searches}))
    chances = np.array([0.5 + edges[b] - edges[a] for a, b in experiment.pairs])
    rng, false = np.random.default_rng(5), 0
    votes, for_b = np.zeros((2, len(chances)), int)

    def draw(met: Floats) -> Floats:
        for_b[:] += rng.binomial(met.astype(int) - votes, chances)
        votes[:] = met
        return np.stack([votes, for_b, votes, for_b, for_b, votes], axis=1).astype(float)

    for _ in range(runs):
        votes[:] = for_b[:] = 0
        for latest in play(experiment, draw, even_looks(searches, 20) + 1.0):
            if latest.decided:
                break
        else:
            latest = look_at(experiment, searches, latest.sums, (), latest.retired, final=True)
        false += latest.winner is not None
    return false / runs


def cases(data: DataSet, runs: int = 1_000, looks: int = 200) -> Iterator[list[float]]:
    """For each case that both get right: the A/B test's traffic, the fixed horizon's, and each design's two figures.

    A run is a Gaussian walk with the exact moments of the case's credit.
    """
    rng, truth, ab = np.random.default_rng(4), data.truth(), ab_signals(data, satisfaction_moments)
    steps = np.geomspace(0.05, 40, looks)  # of the fixed horizon
    for number, pair in enumerate(data.pairs):
        pages = (Pages(query, "team_draft", LENGTH) for query in data.queries.only(*pair).queries)
        grid = np.mean([moments_grid(each, data.users, ["weighted"])[:, 0] for each in pages], axis=0)
        for user, moments in enumerate(Moments(*row) for row in grid):
            if moments.mean * truth[number, user] <= 0:
                continue
            mean, square = abs(moments.mean) / 2, moments.mean_square / 4
            traffic = steps * FIXED * square / mean**2
            walks = (rng.standard_normal((runs, looks)) * np.sqrt(np.diff(traffic, prepend=0))).cumsum(axis=1)
            lead = traffic * mean + walks * np.sqrt(square - mean**2)
            found = needs(lead, lead**2 / (1 + traffic * square), traffic * moments.nonzero, traffic)
            yield [FIXED / ab[number, user] ** 2, found["fixed"][0], *found["planned end"], *found["open end"]]


def _row(name: str, found: Floats) -> list[str]:
    ab, fixed, end, end_spent, open_, open_spent = found.T
    ratios = [end / fixed, open_ / fixed, ab / end, ab / open_, ab / end_spent, ab / open_spent]
    return [name, str(len(found)), *(f"{geometric_mean(each):.2f}" for each in ratios), f"{(end / fixed).max():.2f}"]


def main(folder: Path, runs: int = 2_000) -> None:
    print_table(
        ["false winners", "early", "early or final"],
        ([name, *(f"{each:.1%}" for each in false_winners(world, runs))] for name, world in WORLDS.items()),
    )
    print(f"Differing tastes, in {5 * runs:,} runs: {false_winners(WORLDS['differing tastes'], 5 * runs, 100)[1]:.1%}")
    fields = {"three equal": [0.0, 0.0, 0.0], "two equal, one worse": [0.0, 0.0, -0.1]}
    print_table(
        ["scheduled duels", "false winners"],
        ([name, f"{false_duel_winners(edges, runs // 2):.1%}"] for name, edges in fields.items()),
    )
    rows = []
    for name, (edge, size) in POWER_WORLDS.items():
        found = needs(*watched(WORLDS[name], edge, size, runs // 2, 200), even_looks(size, 200) + 1.0)
        rows.append([name, f"{found['fixed'][0]:,.0f}", *(f"{found[d][0] / found['fixed'][0]:.2f}" for d in DESIGNS)])
    print_table(["times a fixed horizon's traffic", "its impressions", *DESIGNS], rows)
    by_set = {data.name: np.array(list(cases(data))) for data in load(folder)}
    by_set["all three"] = every = np.concatenate(list(by_set.values()))
    by_set["those that need over 2,000 impressions"] = every[every[:, 1] > 2_000]
    measures = ["times a fixed horizon", "times less than A/B, to a verdict", "times less than A/B, spent"]
    header = [f"{design}: {measure}" for measure in measures for design in DESIGNS]
    print_table(["data set", "cases", *header, "planned end: worst case"], map(_row, by_set, by_set.values()))


if __name__ == "__main__":
    main(folder_argument(__doc__))
