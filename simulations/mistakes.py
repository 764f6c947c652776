"""Wrong winners when an integration has a mistake, and what the doubts cost when it has none.

python -m simulations.mistakes [mistakes | healthy] [--runs N] [--worlds NAME...]
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from statistics import fmean

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from interleave.analysis import Report, analyze
from interleave.enrolment.assignment import assign
from interleave.experiment.definition import DAY, Experiment, create, define
from interleave.records.record_types import FORMAT, Event, Impression, Record
from interleave.serving.answering import serve
from interleave.serving.search import Search
from simulations import worlds
from simulations.launch import START
from simulations.mistaken_worlds import WORLDS, world
from simulations.output import print_table

TRUTHS = ("equal", "A", "B")
CALIBRATION_ROWS = 8_000
# For B, so that most runs of a calibration's world come to a verdict within its rows.
EDGES = defaultdict(lambda: 0.035, {"few returning users": 0.2, "differing tastes": 0.1, "lopsided revenue": 0.25})

Log = tuple[Experiment, list[Record]]


class Cell(Struct, frozen=True, order=True):
    name: str
    positions: bool
    truth: str
    strength: float


class Run(Struct, frozen=True):
    """`fooled` says that the interval alone names a wrong winner. Retiring one that is no worse is `wrong` too."""

    wrong: bool
    fooled: bool
    checks: set[str]


def report_at(log: Log, now: float) -> Report:
    experiment, records = log
    return analyze(replace(experiment, offline=[]), [each for each in records if each.time <= now], as_of=now)


def plain_winner(interval: tuple[float, float]) -> str | None:
    return "B" if interval[0] > 0.5 else "A" if interval[1] < 0.5 else None


def run(cell: Cell, seed: int) -> Run:
    """Read the report at each of the world's looks, and stop at the first verdict."""
    chosen, log = WORLDS[cell.name], world(cell.name, cell.truth, cell.strength, seed, cell.positions)
    fooled = False
    for day in chosen.looks or [chosen.days]:
        report = report_at(log, float(START + day * DAY))
        fooled |= len(report.rankers) == 2 and plain_winner(report.interval) not in (None, cell.truth)
        if report.verdict in ("winner", "equivalent"):
            break
    retired = bool(log[0].retired) if cell.truth == "equal" else cell.truth in log[0].retired
    return Run(report.winner not in (None, cell.truth) or retired, fooled, {each.check for each in report.health})


def cells(names: Sequence[str]) -> Iterator[Cell]:
    """Without positions there is no winner at any strength, so one will do there."""
    for truth, name in product(TRUTHS, names):
        chosen = WORLDS[name]
        for sent in chosen.positions:
            partly = sent or name == "sold_out_in_app"
            yield from (Cell(name, sent, truth, each) for each in (chosen.strengths if partly else [chosen.usual]))


def mistakes(names: Sequence[str], seeds: range) -> None:
    results: dict[str, dict[Cell, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for seed, cell in product(seeds, list(cells(names))):  # a seed at a time, since its worlds share their pages
        results[cell.name][cell].append(run(cell, seed))
    rows = []
    for name, by_cell in results.items():
        runs = [each for own in by_cell.values() for each in own]
        worst = max(by_cell, key=lambda cell: sum(each.wrong for each in by_cell[cell]))
        most = sum(each.wrong for each in by_cell[worst])
        checks = Counter(check for each in runs if each.fooled for check in each.checks)
        rows.append(
            [
                name.replace("_", " "),
                f"{len(runs):,}",
                f"{fmean(each.fooled for each in runs):.1%}",
                f"{fmean(each.wrong for each in runs):.1%}",
                f"{most} of {len(seeds)}" + f" ({worst.truth}, {worst.strength:g})" * bool(most),
                ", ".join(check for check, _ in checks.most_common(2)),
            ]
        )
    print_table(["mistake", "runs", "wrong by the interval", "wrong verdicts", "worst cell", "named by"], rows)


def calibration_log(name: str, seed: int) -> Log:
    """A world of the calibration as a log: each credit is an event with its size as value, on the side of its sign."""
    rng = np.random.default_rng(seed)
    units, credits = worlds.WORLDS[name](rng, CALIBRATION_ROWS, EDGES[name])
    metrics = [{"event": "click", "cap": float(np.abs(credits).max())}]
    experiment = create(define(name="search", rankers=["A", "B"], salt="fixed", credit="team", metrics=metrics))
    arm, lists = assign(experiment, "unit"), {"A": ["a", "x"], "B": ["b", "y"]}
    assert arm is not None
    shapes = [serve(experiment, arm, Search("unit", "", str(n), 2), lists) for n in range(20)]
    pages = list({each.mix.draft.teams: each.record(START) for each in shapes}.values())  # with A first, and with B
    records: list[Record] = []
    for n, (unit, credit) in enumerate(zip(units.tolist(), credits.tolist())):
        page = replace(pages[rng.integers(2)], id=str(n), unit=str(unit), time=START + n * 28 * DAY / CALIBRATION_ROWS)
        item = "b" if credit > 0 else "a"
        at = page.shown.index(item) + 1
        records += [
            page,
            Event(FORMAT, id=page.id, time=page.time, impression=page.id, item=item, position=at, value=abs(credit)),
        ]
    return experiment, records


def traffic(log: Log) -> tuple[int, int] | None:
    """The searches until the interval alone names B at one of 60 looks, and until the verdict does.

    None if the interval never does. A verdict that never comes counts as all the searches.
    """
    times = np.sort([each.time for each in log[1] if type(each) is Impression])
    wait = 0 if log[0].metrics[0].event == "click" else log[0].metrics[0].seconds
    looks = [look.time for look in report_at(log, times[-1] + 60).history if plain_winner(look.interval) == "B"]
    if not looks:
        return None
    # After a few looks only every fifth is read, which can only overstate the cost.
    held = next((time for time in looks[:4] + looks[4::5] if report_at(log, time + wait + 60).winner == "B"), times[-1])
    return int(times.searchsorted(looks[0], "right")), int(times.searchsorted(held, "right"))


def healthy(names: Sequence[str], seeds: range) -> None:
    rows = []
    for name in names:
        logs = (world(name, "B", seed=seed) if name in WORLDS else calibration_log(name, seed) for seed in seeds)
        plain, doubted = zip(*filter(None, map(traffic, logs)))
        more = sum(doubted) / sum(plain) - 1
        rows.append([name.replace("_", " "), f"{len(plain)} of {len(seeds)}", f"{fmean(plain):,.0f}", f"{more:+.1%}"])
    print_table(["healthy world", "runs with a lead", "searches by the interval", "with doubts"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("part", nargs="?", choices=["mistakes", "healthy"])
    parser.add_argument("--worlds", nargs="+", choices=[*WORLDS, *worlds.WORLDS], default=[*WORLDS, *worlds.WORLDS])
    parser.add_argument("--runs", type=int, default=5, help="for each world, truth and strength")
    options = parser.parse_args()
    faulty = [name for name in options.worlds if name in WORLDS and WORLDS[name].kind == "mistake"]
    if options.part != "healthy":
        mistakes(faulty, range(options.runs))
    if options.part != "mistakes":
        healthy([name for name in options.worlds if name not in faulty], range(options.runs))
