"""The one path from a log's files to a report. The steps are in `sql/`.

1. Each event meets the impression that it names.
2. By file: it finds its slot there.
3. By person: repeats are dropped, and events are attributed and credited. Every question starts from here.
4. What a report is about is added up.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial, reduce
from operator import add, call
from secrets import token_hex
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from interleave.analysis.cluster import Run
from interleave.analysis.database import Database, database
from interleave.analysis.parquet_files import DamagedFile, ParquetLog, Shelf, checksum, read_tables
from interleave.analysis.question import Question
from interleave.analysis.reporting import answers
from interleave.analysis.reporting.building import Judged, build_report, judged
from interleave.analysis.steps import lists
from interleave.analysis.steps.credited import Credited, Crediting, Tables, credit, partitions_for
from interleave.analysis.steps.job import Job
from interleave.analysis.steps.readings import readings_of
from interleave.analysis.steps.setup import set_up
from interleave.analysis.steps.summarising import selected_hours, summarise
from interleave.analysis.summary import Summary
from interleave.analysis.verdict.accounting import awaited
from interleave.analysis.verdict.doubts import Checked
from interleave.base.plugins import LOADED
from interleave.base.release import RELEASE
from interleave.experiment.definition import Experiment
from interleave.metrics import Catalog, Judgments, as_judgments
from interleave.records.folders import Folder
from interleave.results.report import Report

PLAIN = Question()
NOTHING_KNOWN = Checked()


class Kept(Struct, frozen=True):
    """Credited events in a log's cache. They hold for the experiment and the code whose digest is `definition`."""

    name: str
    definition: str
    credited: Credited


def report_on(
    experiment: Experiment,
    log: ParquetLog,
    question: Question = PLAIN,
    *,
    run: Run = map,
    partitions: int | None = None,
    **options: Any,
) -> Report:
    """The report on this log. The options are those of `Analysis.report`."""
    with analysis_of(experiment, log, run, partitions, question.credit) as analysis:
        return analysis.report(question, **options)


@contextmanager
def analysis_of(
    experiment: Experiment,
    log: ParquetLog,
    run: Run = map,
    partitions: int | None = None,
    other_rule: str | None = None,
    *,
    plain: bool = False,
) -> Iterator["Analysis"]:
    """Credited events that the log's cache keeps are used again. With `plain`, each slot's credit is at hand too."""
    scratch, count = log.cache / "scratch" / token_hex(8), partitions or partitions_for(log)
    shelf = Shelf(log.cache / "credited") if log.keeps and not (other_rule or plain) else None
    with database(log.rows(*log.files)) as db:
        set_up(db, experiment, other_rule)
        if shelf and (kept := _kept(shelf, experiment)) and kept.credited.log == log and _opens(db, kept):
            yield Analysis(experiment, kept.credited, db, run, name=kept.name)
            return
        keep = shelf.folder if shelf else scratch if count > 1 else None
        job = Crediting(experiment=experiment, log=log, other_rule=other_rule, plain=plain, keep=keep, count=count)
        try:
            kept = Kept(token_hex(8), _definition(experiment), credit(db, job, run, scratch))
            if shelf:
                shelf.replace(kept)
            if count > 1:
                read_tables(db, kept.credited.tables)
            yield Analysis(experiment, kept.credited, db, run, other_rule, kept.name)
        finally:
            if count > 1:
                scratch.clear()


@contextmanager
def kept_analysis(experiment: Experiment, cache: Folder, name: str, run: Run = map) -> Iterator["Analysis | None"]:
    """Of the credited events that the cache keeps under this name, if it still does. The log may have grown since."""
    if not (kept := _kept(Shelf(cache / "credited"), experiment)) or kept.name != name:
        yield None
        return
    with database(kept.credited.log.rows(*kept.credited.log.files)) as db:
        set_up(db, experiment)
        yield Analysis(experiment, kept.credited, db, run, name=name) if _opens(db, kept) else None


def _kept(shelf: Shelf, experiment: Experiment) -> Kept | None:
    kept = shelf.read(Kept)
    return kept if kept and kept.definition == _definition(experiment) else None


def _opens(db: Database, kept: Kept) -> bool:
    with suppress(DamagedFile):
        read_tables(db, kept.credited.tables)
        return True
    return False


def _definition(experiment: Experiment) -> str:
    """These fields change often, and the credit does not read them."""
    unscheduled = replace(experiment, state="running", note="", retired=[], schedule=[], scheduled=0.0)
    return checksum(msgspec.json.encode([unscheduled, readings_of(experiment, None), RELEASE, dict(LOADED)]))


class Analysis(Struct):
    """The credited events of one log, which `db` has as tables. `name` is that under which they may be kept."""

    experiment: Experiment
    credited: Credited
    db: Database
    run: Run
    other_rule: str | None = None
    name: str = ""

    def report(
        self,
        question: Question = PLAIN,
        *,
        judgments: Judgments | None = None,
        catalog: Catalog | None = None,
        as_of: float | None = None,
        known: Checked = NOTHING_KNOWN,
        plain: Report | None = None,
    ) -> Report:
        """Impressions settle by the time `as_of`, which defaults to that of the last record.

        `plain` is the report on no question at that time, if the caller has it.
        """
        if question.from_clicks:
            from interleave.analysis.learning import learn_from  # it loads scipy, which no other report needs

            learned = learn_from(self.job(question, as_of), self.db, self.credited.log)
            rest, judgments = replace(question, from_clicks=False), judgments or learned.judgments
            report = self.report(rest, judgments=judgments, catalog=catalog, as_of=as_of, known=known)
            return replace(report, position_bias=learned.curve)
        judgments = as_judgments(judgments or {})
        job = replace(self.job(question, as_of), judged=tuple(judgments))
        if plain and not (question.filters or question.pair or question.credit):
            return self._with_lists(job, plain)
        if question.filters:
            findings = plain.health if plain else self._judged(self.job(PLAIN, as_of), known).contest.judged.findings
            voids = tuple(answers.inherited(findings, self.credited.whole, job.hours))
            known = replace(known, results=(*known.results, *voids))
        found, unexcluded = self._judged(job, known), None
        [listed] = self._all(partial(lists.listed, job, self.credited))
        if self.experiment.exclusions:
            asked = Question(**question.filters, pair=question.pair)
            unexcluded = build_report(self._judged(self.job(asked, as_of, excluding=False), known))
        report = build_report(found, listed, judgments, catalog)
        report = answers.with_left_out(report, job, found.evidence.summary, self.credited.whole, unexcluded)
        return self._with_lists(job, report)

    def job(self, question: Question = PLAIN, as_of: float | None = None, excluding: bool = True) -> Job:
        whole = self.credited.whole
        question, keys = answers.checked(question, self.experiment, whole, self._context_keys)
        job = Job(
            experiment=self.experiment,
            question=question,
            span=self.credited.span,
            as_of=_last_record(whole) if as_of is None else as_of,
            excluding=excluding,
            context_keys=frozenset(keys),
        )
        hours = whole if excluding and not question.filters else selected_hours(job, self.db)
        job = replace(job, hours=Summary(hours={key: each for key, each in hours.hours.items() if key[0] == "pages"}))
        start, end = job.hours.time_span("pages")
        return replace(job, start=start, end=end, awaited=awaited(whole) if job.look(0) == "final" else None)

    def _judged(self, job: Job, known: Checked) -> Judged:
        suspects, *summaries = self._all(partial(lists.suspects, job), each=partial(summarise, job))
        return judged(job, reduce(add, summaries, job.hours), self.credited.whole, suspects, known)

    def _with_lists(self, job: Job, report: Report) -> Report:
        """What the question asks beyond the verdict."""
        a, b = map(self.experiment.rankers.index, report.between)
        pair = self.experiment.pairs.index((a, b))
        if job.asked_metric:
            report = answers.with_queries(report, job, pair, lists.suspects(job, self.db, job.asked_metric).queries)
        if job.question.by:
            report = answers.with_segments(report, job, pair, partial(lists.segments, job, db=self.db))
        return replace(report, newest=answers.listed(lists.newest(job, self.credited, self.db)))

    def _context_keys(self, names: Sequence[str]) -> set[str]:
        return {name for (name,) in self.db.run("context_keys", names=list(names)).fetchall()}

    def _all(self, *steps: Callable[[Database], Any], each: Callable[[Database], Any] | None = None) -> list[Any]:
        """The results of the `steps` on all partitions together, and then that of `each` on every one."""
        if len(self.credited.partitions) == 1:
            return [step(self.db) for step in (*steps, *filter(None, [each]))]
        job = Crediting(experiment=self.experiment, log=self.credited.log, other_rule=self.other_rule)
        tasks = [(step, self.credited.tables) for step in steps]
        tasks += [(each, tables) for tables in self.credited.partitions if each]
        return list(self.run(call, [partial(_on_tables, job, *task) for task in tasks]))


def _on_tables(job: Crediting, step: Callable[[Database], Any], tables: Tables) -> Any:
    with job.database(tables) as db:
        return step(db)


def _last_record(whole: Summary) -> float:
    """A stray time in the future is a wrong clock, and must not settle everything."""
    past = [each.last for each in whole.hours.values() if each.last <= time.time()]
    return max([whole.time_span("impressions", "events")[1], *past])
