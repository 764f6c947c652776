"""Step 4: a partition of the credited events becomes a summary of what a report is about."""

from collections import Counter
from functools import reduce
from itertools import compress
from operator import add
from typing import Any

import numpy as np

from interleave.analysis.database import Database
from interleave.analysis.steps.job import Job
from interleave.analysis.summary import Summary, Times, times_of
from interleave.experiment.definition import DAY
from interleave.mixing import METHODS
from interleave.stats import Sums
from interleave.stats.fading import STAGES, WEEK, cut_totals
from interleave.stats.lift import LiftSums
from interleave.stats.units import unit_terms

LOOKS = 60
MOST_SEARCHES = 100  # of a unit, so that a bot can neither move the lift nor keep its interval wide
SUPPLY = ("full", "short", "empty", "failed")


def selected_hours(job: Job, db: Database) -> Summary:
    job.set_up(db)
    return Summary(hours=times_of(("pages", *row) for row in db.run("selected_hours").fetchall()))


def summarise(job: Job, db: Database) -> Summary:
    job.set_up(db)
    return reduce(add, (step(job, db) for step in (_traffic, _preferences, _stages, _lifts, _arms)))


def _traffic(job: Job, db: Database) -> Summary:
    experiment, counts = job.experiment, Counter[Any]()
    supplies, votes, statuses, astray, [totals] = db.results("traffic")
    for (name, *_), total in zip(db.connection.description, totals):
        counts[tuple(int(word) if word.isdigit() else word for word in name.split())] = total or 0
    for pair, supply, contested, count in supplies:
        counts["mixed",] += count
        counts["contested",] += count * contested
        met = range(len(supply)) if experiment.multileaved else experiment.pairs[pair]
        for ranker, state in zip(met, supply):
            counts["supply", ranker, SUPPLY[int(state)]] += count
        if experiment.retire:
            counts["duels", *met, "contested" if contested else "lacking" if int(supply) else "same"] += count
    for position, team, count in votes:
        counts["exposure", position, team] = count
    for status, metric, events, count, clipped in statuses:
        counts["events", status] += events
        if status == "counted":
            counts["counted", metric], counts["clipped", metric] = count, clipped or 0
    for cause, clicks, deciding in astray:
        counts["astray", cause, "clicks"], counts["astray", cause, "deciding"] = clicks or 0, deciding or 0
    return Summary(counts=dict(counts))


def _preferences(job: Job, db: Database) -> Summary:
    look_seconds = max((job.end - job.start) / LOOKS, 1e-3)
    own, *others = db.shape["readings"]
    differing = [own, *compress(others, db.run("differing").fetchall()[0])]
    totals, apart, wins, periods, looks = db.results(
        "preferences", {"readings": differing}, start=job.start, look_seconds=look_seconds, looks=LOOKS
    )
    summary = Summary()
    for metric, pair, provisional, *found in totals:
        summary.sums["provisional", metric, pair] = Sums(*provisional)
        for reading, (sums, changed) in (dict.fromkeys(others, found[0]) | dict(zip(differing, found))).items():
            summary.sums[reading.name, metric, pair] = Sums(*sums)
            summary.counts["changed", reading.name, metric, pair] = changed or 0
    for name, metric, pair, sums in apart:
        summary.sums[name, metric, pair] += Sums(*sums)
    summary.counts.update({("wins", metric, pair, sign): count for metric, pair, sign, count in wins})
    summary.periods.update({(name, pair, number): Sums(*sums) for name, pair, number, sums in periods})
    for pair, look, after, before, *times in looks:
        summary.periods["look", pair, look] = Sums(*after) - Sums(*before)
        summary.looks[pair, look] = Times(*times)
    return summary


def _stages(job: Job, db: Database) -> Summary:
    summary = Summary()
    weeks = int((min(job.end, job.settled_until[0]) - job.start // DAY * DAY + DAY / 2) // WEEK)
    for scale in ("exposure", "week") if weeks > 1 else ("exposure",):
        units = db.run("stages", {"scale": scale}, weeks=weeks).fetchnumpy()
        for pair in np.unique(units["pair"]).tolist():
            own = units["pair"] == pair
            for_b, either = (np.stack([units[f"{side}_{at}"][own] for at in range(len(STAGES))]) for side in "bt")
            for stage in np.flatnonzero(either.any(axis=1)).tolist():
                terms = unit_terms(for_b[stage], either[stage])
                summary.periods[scale, pair, stage] = Sums(*(float(each.sum()) for each in terms))
            summary.cuts[scale, pair] = cut_totals(for_b, either, np.asarray(units["pages"][own]))
    return summary


def _lifts(job: Job, db: Database) -> Summary:
    summary = Summary()
    for number, metric in enumerate(job.experiment.metrics if METHODS[job.experiment.method].whole_pages else ()):
        units = db.run("lift", metric=number, most_searches=MOST_SEARCHES).fetchnumpy()
        for pair in np.unique(units["pair"]).tolist():
            for name, gain in ({"lift": "value"} | ({"count_lift": "events"} if metric.cap else {})).items():
                columns = (units[f"{each}_{side}"][units["pair"] == pair] for side in "ab" for each in (gain, "size"))
                summary.lifts[name, number, pair] = LiftSums.of(*columns)
    return summary


def _arms(job: Job, db: Database) -> Summary:
    if len(job.experiment.arms) == 1:
        return Summary()
    arms = db.run("arms", {"by": []}).execute("SELECT arm, terms FROM arm_units").fetchall()
    return Summary(counts={("arm", arm, at): term for arm, terms in arms for at, term in enumerate(terms)})
