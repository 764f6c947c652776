"""The report on a team-labelled log: which teams can count, what the engine makes of them, and what was not checked."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from unicodedata import normalize

from msgspec.structs import replace

from interleave.analysis.cluster import Run
from interleave.analysis.database import database
from interleave.analysis.engine import report_on
from interleave.analysis.labelled.balance import TRIMS, fault, lean
from interleave.analysis.labelled.loading import Pages, load
from interleave.analysis.labelled.teams import rankers_of, stray_finding, strays_of
from interleave.analysis.local import local_log
from interleave.analysis.question import BUILT_IN, Question, keys_in
from interleave.analysis.verdict.doubts import Checked
from interleave.base.errors import InputError
from interleave.base.times import LATEST
from interleave.crediting import RULES
from interleave.crediting.long_pages import details_read
from interleave.crediting.rules import LOGGED
from interleave.experiment.definition import CLICK, create, define
from interleave.readers.files import Sources
from interleave.readers.labelled import LabelledLog
from interleave.readers.reading import Frame
from interleave.records.folders import Folder
from interleave.results.report import Finding, Report, Unchecked

OPTIONS = ("columns", "control", "no_team", "context", "cap")
_WITHOUT_RANKS = ("team", "paired", "win")


def report_on_labelled(
    source: Sources | Frame,
    question: Question,
    *,
    columns: Mapping[str, str] | None = None,
    control: object = None,
    no_team: Sequence[str] = (),
    context: Sequence[str] = (),
    cap: float | None = None,
    run: Run = map,
    scratch: Folder | None = None,
) -> Report:
    """The arguments are those of `analyze`. Its files are kept under `scratch`, which Dask's workers must reach."""
    paths = source if isinstance(source, list | tuple) and source else [source]
    if not (isinstance(source, bytes | Frame) or all(isinstance(each, str | os.PathLike) for each in paths)):
        raise InputError(f"a team-labelled log is a path or a data frame, not {type(source).__name__}")
    if question.credit and RULES[question.credit].built_in and question.credit not in _WITHOUT_RANKS:
        raise InputError(f"the credit rule {question.credit} needs the rankings, which a team-labelled log lacks")
    if question.from_clicks:
        raise InputError("from_clicks needs the rankings, which a team-labelled log lacks")
    by = keys_in(question.by)
    context, no_team = ([each] if isinstance(each, str) else each for each in (context, no_team))
    keys = list(dict.fromkeys([*context, *question.where, *(key for key in by if key not in BUILT_IN)]))
    if question.credit and "context" in details_read(RULES[question.credit]) and not keys:
        raise InputError(
            f"the credit rule {question.credit} reads the context, so name its columns in --by, or Python's `context`"
        )
    where = {key: normalize("NFC", value.strip(" ")) for key, value in question.where.items()}  # as the log is read
    question = replace(question, where=where, query=question.query and normalize("NFC", question.query))
    log = LabelledLog(source, columns or {}, keys, no_team)
    with database() as db:
        load(db, log)
        _check_question(log, question, by, cap)
        pages = Pages(db, log)
        strays = strays_of(pages, control)
        rankers = rankers_of(log, strays, control)
        checked = _checked(pages, question, rankers)
        if strays:
            checked = replace(checked, results=(stray_finding(strays, pages), *checked.results))
        metrics = [{"event": CLICK}, *[{"event": "value", "cap": pages.cap if cap is None else cap}] * bool(pages.cap)]
        design = "duels" if pages.challengers_meet or len(rankers) == 2 else "challengers"
        definition = define(
            name=_name(paths[0]), rankers=rankers, design=design, metrics=metrics, offline=[], retire=False
        )
        experiment = replace(create(definition), credit=LOGGED.name if pages.credited else "team")
        with local_log(pages.records(), scratch) as files:
            db.connection.close()  # its memory goes to the engine
            # A row holds all that came of its slot, so nothing is left to settle.
            report = report_on(experiment, files, question, as_of=2 * LATEST, run=run, known=checked)
    report = replace(report, method="team_labelled", supply={})
    return report if checked.timed else replace(report, days=[], weeks=[], exposures=[], history=[])


def _check_question(log: LabelledLog, question: Question, by: list[str], cap: float | None) -> None:
    needs = {f"the context key {key!r:.100}": role for role, key in log.context.items()}
    needs |= {f"by {key}": "query" if key == "query" else "time" for key in by if key in BUILT_IN}
    needs |= {name: "time" for name in ("since", "until") if name in question.filters}
    needs |= {"query": "query"} if question.query else {}
    needs |= {"cap": "value"} if cap is not None else {}
    for asked, role in needs.items():
        if role not in log.filled:
            raise log.error(None, f"{asked} needs the column {log.context.get(role, role)}, which is missing or empty")


def _checked(pages: Pages, question: Question, rankers: list[str]) -> Checked:
    """Trims the pages as little as balances the teams. It goes by where they stand, and not by what was clicked."""
    if pages.clicks_only and len(rankers) > 2 and "ranker_a" not in pages.log.filled:
        raise pages.log.error(None, "with clicked rows only and more than two teams, it needs ranker_a and ranker_b")
    as_it_is = pages.clicks_only or pages.credited
    faults: list[Finding] = []
    for rounds in TRIMS[:1] if as_it_is else TRIMS:
        pages.pair(rankers, rounds)
        balances = pages.balances(question, rankers)
        if found := fault(balances, pages.clicks_only):
            faults.append(found)
        elif not faults or balances:
            checked = _with_unchecked([_tails(each) for each in faults[:1]], pages)
            return checked if as_it_is else replace(checked, doubts=(lean(balances),))
    pages.pair(rankers, None)
    return _with_unchecked(faults[:1], pages)


def _tails(fault: Finding) -> Finding:
    return Finding(
        check="tails",
        voids=False,
        evidence=f"{fault.evidence} So only complete rounds count, with a slot of each team, and those are balanced.",
        cause="One ranker fills the end of pages: its list is longer, or the engine labels all that it did not mix.",
        next_step="The result is about the slots that both could fill. If one finds fewer items, weigh that too.",
    )


def _with_unchecked(findings: list[Finding], pages: Pages) -> Checked:
    mix_here = "To check this, let interleave mix and log the pages."
    causes = {
        "positions": "a row has one position, so a page that was sorted again after mixing would not show.",
        "unshown_items": "clicks come already joined to their slots, so those on the wrong page would not show.",
        "ranker_failures": "the log has no rankings, so a ranker's failures and short lists would not show.",
        "coverage": "the log has no rankings, so slots that one ranker alone could fill cannot be told.",
    }
    unchecked = [Unchecked(check=check, cause=cause, next_step=mix_here) for check, cause in causes.items()]
    if pages.clicks_only and not findings:
        cause = "every row is a click, so an unfair coin or a longer list may pass for a preference."
        unchecked.insert(0, Unchecked(check="exposure", cause=cause, next_step="Log the slots without a click too."))
    if not (timed := "time" in pages.log.filled):
        cause = "the log has no times, so a bad hour or a fading preference would not stand out."
        unchecked.append(Unchecked(check="time_span", cause=cause, next_step="Add a column `time`."))
    replaces = ("exposure", *causes, *(() if timed else ("time_span", "fading")))
    return Checked((*findings, *unchecked), replaces, timed)


def _name(source: object) -> str:
    stem = Path(source).name.partition(".")[0] if isinstance(source, str | os.PathLike) else ""
    return re.sub(r"[^A-Za-z0-9_-]+", "-", stem).strip("-_")[:100] or "log"
