"""Position bias, judgments and plans from a log, against the users who made it."""

import csv
import json
from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace

import interleave
from interleave.analysis import Question, analyze, learn, write_judgments
from interleave.analysis.engine import analysis_of
from interleave.analysis.local import as_tables, local_log
from interleave.enrolment.assignment import assign
from interleave.experiment.definition import create, define
from interleave.experiment.exclusions import Exclusion
from interleave.metrics import read_judgments
from interleave.records.record_types import FORMAT, PREVIEW, Event, Impression, as_sent
from interleave.results.learned import Judgment
from interleave.serving.answering import serve
from interleave.serving.search import Search
from interleave.simulation import Population, PositionBased, generated_set

QUERIES = generated_set({"old": 1.5, "new": 0.7, "next": 0.4}, queries=12)
LOOKS = np.arange(1, 6) ** -0.7
USER = PositionBased((0.05, 0.25, 0.45, 0.65), tuple(LOOKS))
PEOPLE = Population(searches_per_user=2, query_skew=0.5, per_day=1_000)
EXPERIMENT = create(define(name="e", rankers=["a", "b"], salt="fixed"))


@pytest.fixture(scope="module")
def past():
    return interleave.simulate(
        QUERIES.only("old", "new"), model=USER, impressions=8_000, population=PEOPLE, length=5, offline=["nDCG@5"]
    )


@pytest.fixture(scope="module")
def records(past):
    return list(past.records())


@pytest.fixture(scope="module")
def export(past, tmp_path_factory):
    past.export(folder := tmp_path_factory.mktemp("export"))
    return folder


@pytest.fixture(scope="module")
def learned(export):
    return learn(export)


def visit(experiment, number, unit, query, rankings, clicks, context=None):
    """`clicks(position, item)` says whether a slot is clicked."""
    search = Search(unit, query, str(number), 5, 0)
    page = serve(experiment, assign(experiment, unit), search, dict(zip(experiment.rankers, map(list, rankings))))
    yield page.record(time := experiment.created + number, context)
    for at, item in enumerate(page.mix.items, 1):
        if clicks(at, item):
            yield Event(FORMAT, id=f"{number}-{at}", time=time + 1, impression=page.impression, item=item, position=at)


def log_of(count, rankings, chance, query="q", context=lambda _: {}):
    rng = np.random.default_rng(0)
    for n in range(count):
        clicks = lambda at, item, n=n: rng.random() < chance(n, at, item)  # noqa: E731
        yield from visit(EXPERIMENT, n, f"u{n}", query, rankings(n), clicks, context(n))


def test_the_curve_the_attractions_and_the_traffic_are_recovered(learned):
    assert learned.position_bias == pytest.approx(LOOKS, rel=0.12)
    assert all(low <= look <= high for look, (low, high) in zip(LOOKS, learned.intervals))
    true = [QUERIES.judgments[row.query][row.item] for row in learned.rows]
    errors = [row.attraction - USER.attraction[int(grade)] for row, grade in zip(learned.rows, true)]
    assert np.sqrt(np.mean(np.square(errors))) < 0.05
    assert np.corrcoef(true, [row.grade for row in learned.rows])[0, 1] > 0.93
    assert (learned.searches, learned.days) == (8_000, pytest.approx(8, rel=0.05))


def test_the_counts_are_those_of_the_records_in_any_number_of_partitions(past, records, learned):
    clicked = {(each.impression, each.item) for each in records if isinstance(each, Event)}
    repeats, shown, clicks = Counter(), Counter(), Counter()
    for page in sorted((each for each in records if isinstance(each, Impression)), key=lambda each: each.time):
        repeats[page.unit, page.query] += 1
        for item in page.shown if repeats[page.unit, page.query] <= 3 else ():
            shown[page.query, item] += 1
            clicks[page.query, item] += (page.id, item) in clicked
    found = {(row.query, row.item): (row.impressions, row.clicks) for row in learned.rows}
    assert found == {key: (shown[key], clicks[key]) for key in shown}
    with local_log(as_tables(iter(records * 2))) as log, analysis_of(past.experiment, log, partitions=2) as analysis:
        assert analysis.report(Question(from_clicks=True)).position_bias == learned.curve


def test_bots_scripts_previews_and_exclusions_do_not_count(past, records, learned):
    query, more = QUERIES.queries[0], []
    rankings = [query.rankings[name] for name in past.experiment.rankers]
    for n in range(300):
        more += visit(past.experiment, n, "bot", query.id, rankings, lambda at, _: at == 5)
    for n in range(300, 2_000):
        more += visit(past.experiment, n, f"fresh-{n}", "probe", ["abcde", "edcba"], lambda _, item: item == "a")
    for n in range(2_000, 2_010):
        more += visit(past.experiment, n, "tester", query.id, rankings, lambda *_: True)
    for n in range(2_010, 2_020):
        page, *clicks = visit(past.experiment, n, "pm", query.id, rankings, lambda *_: True)
        more += [replace(page, id=PREVIEW + page.id), *(replace(each, impression=PREVIEW + page.id) for each in clicks)]
    experiment = replace(past.experiment, exclusions=[Exclusion(id="x", recorded=0, reason="test", unit="tester")])
    found = learn(experiment, records + more)
    assert (found.rows, found.position_bias, found.searches) == (learned.rows, learned.position_bias, 8_000)
    assert found.notes == ["Searches of bots and scripts are left out: 2,000."]


def test_a_personal_ranker_does_not_pass_for_position_bias():
    """Everybody looks everywhere, and both rankers put first what this user likes."""
    rankings = [["abcde", "acbed"], ["edcba", "ecdab"], ["badce", "abdec"], ["bacde", "bcdae"]]
    log = log_of(3_000, lambda n: rankings[n % 4], lambda n, _, item: 0.7 - 0.15 * rankings[n % 4][0].index(item))
    assert learn(EXPERIMENT, log).position_bias == pytest.approx([1] * 5, abs=0.25)


def test_a_segment_has_its_own_curve_and_untied_positions_get_no_number():
    log = log_of(
        2_000,
        lambda _: ["abcde", "vwxyz"],
        lambda n, at, _: 0.6 * (0.9, 0.3)[n % 2] ** (at - 1),
        context=lambda n: {"device": ("desk", "phone")[n % 2]},
    )
    found = learn(EXPERIMENT, log, where={"device": "phone"})
    assert found.position_bias == [1, pytest.approx(0.3, abs=0.05), None, None, None]
    assert "no number: 3 to 5." in found.notes[0]
    assert [row.item for row in found.rows] == ["a", "v"]
    with pytest.raises(interleave.InputError, match="only down to position 2"):
        interleave.plan({"a": {"q": ["a"]}, "b": {"q": ["v"]}}, found, length=5)


def test_thin_evidence_is_left_out():
    def rankings(n):
        return ["abcde", "bcade"] if n >= 14 else [f"{'xy'[n < 3]}bcde"] * 2

    found = learn(EXPERIMENT, log_of(500, rankings, lambda _, at, item: 0.1 * (item in "abc")))
    assert [row.item for row in found.rows] == ["a", "b"]


@pytest.mark.parametrize(
    ("log", "note"),
    [
        ([], "nothing is learned yet"),
        (log_of(50, lambda _: ["ab", "ba"], lambda *_: 0), "No item has enough evidence"),
        (log_of(50, lambda _: ["ab", "ba"], lambda *_: 0.5, query=""), "pages with a query"),
        (
            (
                replace(each, position=1) if isinstance(each, Event) else each
                for each in log_of(50, lambda _: ["ab", "ba"], lambda *_: 0.5)
            ),
            "does not say where items stood",
        ),
    ],
)
def test_a_log_that_gives_no_judgments_says_why(log, note):
    found = learn(EXPERIMENT, log)
    assert (found.rows, note in found.notes[-1]) == ([], True)
    assert "0 judgments" in str(found)


@pytest.mark.parametrize("ending", ["csv", "parquet", "json", "qrels"])
def test_each_file_is_read_back(learned, tmp_path, ending):
    ids = ["=1+1", '"red shoes"', "a,b;c", "007", "1.0", "#1", "naïve 50%", "two\nlines", "-x", "NA", "tab\t."]
    odd = replace(learned, rows=[Judgment(id, id, at % 5, 0.5, 9, 3, 4.5) for at, id in enumerate(ids)] + learned.rows)
    write_judgments(odd, file := tmp_path / f"judgments.{ending}")
    read = read_judgments(file)
    if ending == "qrels":
        assert (len(read), read["naïve%2050%25"]) == (len(odd.judgments), {"naïve%2050%25": 1})
    else:
        assert (read, read.from_clicks) == (odd.judgments, ending != "json")
    if ending == "csv":
        assert not [cell for row in csv.reader(file.open(newline="")) for cell in row if cell[0] in "=+-@"]


def test_a_report_uses_them_and_never_as_confirmation(past, records, learned, export, tmp_path):
    write_judgments(learned, tmp_path / "clicks.csv")
    asked = analyze(past.experiment, records, from_clicks=True)
    for report in (asked, analyze(export, judgments=read_judgments(tmp_path / "clicks.csv"))):
        assert (report.winner, report.offline.from_clicks, report.offline.judged_queries) == ("new", True, 12)
        assert report.offline.agreement.startswith("By judgments from clicks, nDCG@5 favours new.")
        assert "agree" not in str(report)
    judged = analyze(export, from_clicks=True)
    assert (judged.offline.from_clicks, judged.position_bias) == (False, learned.curve)
    assert "Position  looked at" in str(judged)


def test_a_plan_on_the_log_is_near_the_plan_on_the_truth(learned, export):
    runs = {name: {query.id: query.rankings[name] for query in QUERIES.queries} for name in QUERIES.rankers}
    true = interleave.plan(QUERIES.only("old", "new"), models={"true": USER}, population=PEOPLE, length=5)
    plan = interleave.plan({name: runs[name] for name in ("old", "new")}, export)
    assert (plan.winner, plan.days) == (true.winner, pytest.approx(true.days, rel=0.3))

    known = {query: sorted(grades, key=grades.get)[:5] for query, grades in learned.judgments.items()}
    novel = {query: ["x", "y", *items[:3]] for query, items in known.items()}
    plan = interleave.plan({"known": known, "novel": novel}, learned)
    assert plan.unseen == pytest.approx({"known": 0, "novel": 0.4}, abs=0.02)
    assert [each.winner for each in plan.forecasts[1:]] == ["known", "novel"]
    assert plan.forecasts[2].ab_satisfaction.winner == "novel"
    assert "40% of novel's slots" in " ".join(str(plan).split())


def test_the_commands_the_download_and_the_dashboard(
    past, records, learned, export, shared_service, http, command, tmp_path
):
    with interleave.Admin(shared_service.url) as admin:
        admin.create("learning", past.experiment.rankers, offline=["nDCG@5"])
        for kind, sent in as_sent(records).items():
            assert not admin.send("learning", kind, sent).rejected
    url, out = ("--url", shared_service.url), tmp_path / "out.csv"
    printed = json.loads(command("judgments", "learning", out, "--json", *url))
    assert (printed["position_bias"], printed["judgments"]) == (learned.position_bias, len(learned.rows))
    assert out.read_text().startswith("query,item,grade,attraction,impressions,")
    route = "/v1/experiments/learning/click-judgments"
    assert http.get(f"{route}?format=csv").content == out.read_bytes()
    http.put("/v1/experiments/learning/judgments", content=http.get(f"{route}?format=parquet").content)
    assert http.get("/v1/experiments/learning/report").json()["offline"]["from_clicks"]
    assert "name a file that ends in" in command("judgments", export, tmp_path / "out.xlsx", status=2)

    assert "from_clicks=true" in http.get("/experiments/learning").text
    page = http.get("/experiments/learning?from_clicks=true").text
    assert [text for text in ("Looks by position", "cannot confirm", "click-judgments?") if text not in page] == []

    for name in ("old", "next"):
        rows = [f"{q.id},{item},{at}" for q in QUERIES.queries for at, item in enumerate(q.rankings[name], 1)]
        (tmp_path / f"{name}.csv").write_text("\n".join(["query,item,rank", *rows]))
    plan = json.loads(command("plan", "learning", tmp_path / "old.csv", tmp_path / "next.csv", "--json", *url))
    assert (plan["winner"], plan["per_day"]) == ("next", pytest.approx(1_000, rel=0.05))
    assert plan["unseen"]["next"] > 0
