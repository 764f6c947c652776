"""Wrong winners when an integration has a mistake, and the traffic to a verdict when it has none.

python -m simulations.mistakes
"""

import argparse
import os
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from statistics import fmean, geometric_mean
from tempfile import TemporaryDirectory

import numpy as np
from msgspec import Struct

from benchmarks import released
from interleave.analysis import analyze
from interleave.experiment import DAY
from interleave.records import Impression
from simulations.launch import START
from simulations.mistaken_worlds import WORLDS, world
from simulations.output import print_table

TRUTHS = ("equal", "A", "B")
LADDER = np.geomspace(1 / 16, 1, 16)  # the looks at a healthy world, as shares of its days


class Cell(Struct, frozen=True, order=True):
    name: str
    positions: bool
    truth: str
    strength: float


class Run(Struct, frozen=True):
    """The look at which a run stopped. To retire a ranker that is no worse than any other is also `wrong`."""

    wrong: bool
    right: bool
    preference: float
    searches: int
    checks: set[str]


def run(cell: Cell, seed: int) -> Run:
    """Read the report at each of the world's looks, and stop at the first verdict."""
    chosen = WORLDS[cell.name]
    experiment, records = world(cell.name, cell.truth, cell.strength, seed, cell.positions)
    for day in LADDER * chosen.days if chosen.kind == "healthy" else chosen.looks or [chosen.days]:
        now = float(START + day * DAY)
        so_far = [record for record in records if record.time <= now]
        report = analyze(experiment, so_far, as_of=now)
        if report.verdict in ("winner", "equivalent"):
            break
    retired = bool(experiment.retired) if cell.truth == "equal" else cell.truth in experiment.retired
    return Run(
        wrong=report.winner not in (None, cell.truth) or retired,
        right=report.winner == cell.truth,
        preference=report.preference,
        searches=sum(type(record) is Impression for record in so_far),
        checks={finding.check for finding in report.health},
    )


def cells(names: Sequence[str], truths: Sequence[str], strengths: Sequence[str]) -> Iterator[Cell]:
    for truth, name in product(truths, names):
        chosen = WORLDS[name]
        named = {"all": chosen.strengths, "usual": [chosen.usual]}
        levels = [level for each in strengths for level in named.get(each) or [float(each)]]
        yield from (Cell(name, sent, truth, level) for sent, level in product(chosen.positions, levels))


def row(cell: Cell, runs: list[Run]) -> list[str]:
    checks = Counter(check for each in runs for check in sorted(each.checks))
    return [
        cell.name,
        "sent" if cell.positions else "none",
        cell.truth,
        f"{cell.strength:g}",
        f"{fmean(each.wrong for each in runs):.0%}",
        f"{fmean(each.right for each in runs):.0%}",
        f"{fmean(each.preference for each in runs):.1%}",
        f"{geometric_mean(each.searches for each in runs):,.0f}",
        ", ".join(f"{check} {count / len(runs):.0%}" for check, count in checks.most_common()),
    ]


def main(chosen: Sequence[Cell], runs: int) -> None:
    results = defaultdict(list)
    for seed, cell in product(range(runs), chosen):  # a seed at a time, since its worlds share their pages
        results[cell].append(run(cell, seed))
    for kind, searches in (("mistake", "searches"), ("healthy", "searches to a verdict")):
        if rows := [row(cell, results[cell]) for cell in sorted(results) if WORLDS[cell.name].kind == kind]:
            header = ["positions", "truth", "strength", "wrong winners", "right winners", "B's share", searches]
            print_table([kind, *header, "checks"], rows)


def on_the_release(arguments: list[str]) -> None:
    with TemporaryDirectory() as folder:
        environment = released.unpack(Path(folder)) or sys.exit("The release is not in this copy's history.")
        environment["PYTHONPATH"] += os.pathsep + str(Path(__file__).parents[1])
        subprocess.run([sys.executable, "-P", "-m", "simulations.mistakes", *arguments], env=environment, check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--worlds", nargs="+", choices=[*WORLDS, "mistake", "healthy"], default=list(WORLDS))
    parser.add_argument("--truths", nargs="+", choices=TRUTHS, default=TRUTHS)
    parser.add_argument("--strengths", nargs="+", default=["all"], help="numbers, usual or all")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--released", action="store_true", help="give the healthy logs to the last release")
    options = parser.parse_args()
    if options.released:
        on_the_release([each for each in sys.argv[1:] if each != "--released"])
    else:
        names = [name for name, each in WORLDS.items() if {name, each.kind} & set(options.worlds)]
        main(list(cells(names, options.truths, options.strengths)), options.runs)
