"""One log gives one report: the last release's, however it is ordered, cut and partitioned, here and on Dask."""

import os
import random
import subprocess
import sys
from collections import Counter
from functools import cache
from itertools import pairwise
from pathlib import Path

import msgspec
import pytest

import interleave
from benchmarks import released
from interleave.analysis import Question
from interleave.analysis.cluster import runner
from interleave.analysis.engine import analysis_of, report_on
from interleave.analysis.inspection import inspect
from interleave.analysis.local import local_log
from interleave.analysis.parquet_files import Parquet, ParquetLog
from interleave.analysis.plain_tables import plain_tables, unit_credits
from interleave.analysis.site_records import concerning
from interleave.crediting import RULES
from interleave.experiment.definition import DAY, MIXED
from interleave.experiment.exclusions import NewExclusion
from interleave.metrics import read_catalog
from interleave.mixing import METHODS
from interleave.records.arrow_tables import from_records, to_parquet
from interleave.records.export_layout import PLAIN_TABLES
from interleave.records.folders import Folder
from interleave.records.record_types import SITE_KINDS
from tests.analysis.untidy_logs import CATALOG, GUARDRAILS, JUDGMENTS, METRICS, rearranged, untidy_log
from tests.traffic import START, experiment

SEEDS = range(int(os.environ.get("INTERLEAVE_SEEDS", 1)))
SETTLED = START + 2_000 * DAY
FOUR = {"rankers": list("abcd")}
ARMS = {"arms": {MIXED: 2, "old": 1, "new": 1}, "guardrails": GUARDRAILS}
CASES = {
    "team draft": {},
    "purchases decide": {"metrics": [METRICS[1], METRICS[0]], "credit": "team"},
    "plain arms": ARMS | {"credit": "win"},
    "broken": ARMS,
    "balanced": {"method": "balanced", "credit": "paired"},
    "classic": {"method": "balanced", "credit": "classic"},
    "competitive pairs": {"method": "competitive_pairs"},
    "optimized": {"method": "optimized"},
    "probabilistic": {"method": "probabilistic"},
    "challengers": FOUR | {"design": "challengers", "arms": {MIXED: 4, "a": 1, "c": 1}},
    "multileave": FOUR | {"design": "multileave"},
    "broken multileave": FOUR | {"design": "multileave", "credit": "win"},
    "pairwise preference": FOUR | {"design": "multileave", "method": "pairwise_preference"},
    "duels": FOUR | {"design": "duels"},
    "counterfactual": {"method": "counterfactual"},
    "fewer and roots": {
        "metrics": [METRICS[2] | {"better": "fewer"}, METRICS[1] | {"transform": "sqrt", "combine": "max"}]
    },
    "days": {"end": {"days": 6}},
    "impressions": ARMS | {"end": {"impressions": 300}},
    "excluding": ARMS,
}
EXCLUSIONS = [{"unit": "user2"}, {"since": START + 2 * DAY, "until": START + 3 * DAY}]
OTHER_RULE = {"team draft": "win", "multileave": "paired"}
OFFLINE = ["nDCG@3", "Jaccard@3", "RBO@10", "ItemCoverage@3"]


@cache
def case(name, awkward=False, seed=0):
    exp = experiment(**{"metrics": METRICS, "offline": OFFLINE, "trust_positions": True} | CASES[name])
    if name == "excluding":
        exp.exclusions = [NewExclusion(reason="-", **each).recorded(str(n), START) for n, each in enumerate(EXCLUSIONS)]
    return exp, untidy_log(exp, list(CASES).index(name) + 100 * seed, broken="broken" in name, awkward=awkward)


def tables(log):
    return [(kind, from_records(kind, records)) for kind, records in log.items()]


def ask(exp, files, credit=None, **options):
    question, catalog = Question(by="device", credit=credit), read_catalog(CATALOG)
    return report_on(exp, files, question, judgments=JUDGMENTS, catalog=catalog, **options).to_dict()


def differences(found, expected, path=""):
    """Where the two differ, but for the last digits of sums. Fields that `expected` lacks are passed over."""
    if isinstance(found, dict) and isinstance(expected, dict) and expected.keys() <= found.keys():
        return [each for key in expected for each in differences(found[key], expected[key], f"{path}.{key}")]
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return [each for at, pair in enumerate(zip(found, expected)) for each in differences(*pair, f"{path}[{at}]")]
    if isinstance(found, float) and isinstance(expected, float | int):
        expected = expected if path.endswith("time") else pytest.approx(expected, rel=1e-8, abs=1e-10)
    elif isinstance(found, list) and isinstance(expected, list):
        return [f"{path}: {len(found)} entries, not {len(expected)}: ...{found[-2:]!r:.400}, ...{expected[-2:]!r:.400}"]
    return [] if found == expected else [f"{path}: {found!r:.400} is not {expected!r:.400}"]


def assert_same(found, expected):
    assert not (lines := differences(found, expected)), "\n".join(lines[:40])


def plain(value):
    return msgspec.json.decode(msgspec.json.encode(value))


@pytest.fixture(scope="module")
def released_engine(tmp_path_factory):
    environment = released.unpack(tmp_path_factory.mktemp("released"))
    if environment is None:
        pytest.skip(f"commit {released.COMMIT} is not in this copy's history")
    command = [sys.executable, "-P", Path(__file__).with_name("released_engine.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as process:

        def answer(**asked):
            process.stdin.write(msgspec.json.encode(asked) + b"\n")
            process.stdin.flush()
            return msgspec.json.decode(process.stdout.readline())

        yield answer


def test_the_cases_hold_every_method_and_rule_of_the_release():
    experiments = [experiment(**fields) for fields in CASES.values()]
    assert {exp.method for exp in experiments} >= set(METHODS)
    assert {exp.credit for exp in experiments} >= set(RULES)


def comparable(answer, doubted):
    """Without what has changed on purpose since the release:

    - The sentences, the checks that are new or are doubts now, and what a doubt holds back.
    - The events that earn nothing also count those stamped before their click.
    - Whether a guardrail's event is late goes by all of its person's pages, excluded ones too.

    The logs avoid the other changes: shared accounts, one event id for several persons, and equal times.
    """
    for report in answer["reports"]:
        for each in filter(None, [report, report["without_exclusions"]]):
            each["counts"]["events"] -= each["counts"].pop("events_without_click")
            if report["exclusions"]:
                del each["counts"]["events_past_window"]
            for name in ["summary", "next_step", *["verdict", "winner"] * doubted]:
                each.pop(name, None)
        report["health"] = [(each["check"], each["voids"]) for each in report["health"] if each["check"] in OLD_CHECKS]
        report["unchecked"] = [each["check"] for each in report["unchecked"]]
        del report["remaining"]
        if doubted:
            del report["health"], report["beaten"], report["leaderboard"], report["offline"]["agreement"]
            report["pairs"] = [each | {"winner": None} for each in report["pairs"]]
    for name in PLAIN_TABLES:
        # Where a page's credits cancel, the release let rounding decide whether each slot kept its own.
        totals = Counter()
        for row in answer[name]:
            totals[row["impression"], row.get("event")] += row.get("credit", 1)
        for row in answer[name]:
            if abs(totals[row["impression"], row.get("event")]) < 1e-9:
                row["credit"] = 0
        answer[name].sort(key=lambda row: (row["impression"], row["position"], row.get("event_time"), row.get("event")))
    return answer


OLD_CHECKS = {"exposure", "positions", "unshown_items", "missing_impressions", "differing_pages", "ranker_failures"}
OLD_CHECKS |= {"short_rankings", "dominant_unit", "sample_ratio", "transform", "disengagement", "fading", "drops"}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", CASES)
def test_the_report_is_the_last_releases(name, seed, released_engine):
    exp, log = case(name, seed=seed)
    ids, as_of = [page.id for page in log["impressions"][:60:15]], SETTLED if seed % 2 == 0 else START + 10 * DAY
    asked = [{"by": ["device"], "credit": OTHER_RULE.get(name), "newest": 3}]
    asked += [{"by": ["week", "country"], "metric": exp.metrics[1].event, "sort": "for_b", "offset": 1}]
    given = {"judgments": JUDGMENTS, "as_of": as_of}
    expected = released_engine(experiment=exp, log=log, catalog=CATALOG.decode(), asked=asked, inspect=ids, **given)
    with local_log(tables(log)) as files:
        with concerning(exp, files) as keep:
            found = {kind: keep(kind, from_records(kind, log[kind])).to_pylist() for kind in SITE_KINDS}
        with analysis_of(exp, files, other_rule=OTHER_RULE.get(name)) as analysis:
            found["reports"] = plain(
                [analysis.report(Question(**q), catalog=read_catalog(CATALOG), **given) for q in asked]
            )
            found["inspected"] = plain([inspect(analysis, id) for id in ids])
            found["units"] = unit_credits(analysis, as_of).to_pylist()
        with plain_tables(exp, files, as_of) as made:
            found |= {table: [row for part in made.read(table) for row in part.to_pylist()] for table in PLAIN_TABLES}
    checks = [each for answer in (found, expected) for each in answer["reports"][0]["health"]]
    doubted = any(each.get("doubt") or each["check"] in ("coverage", "crowding", "late_events") for each in checks)
    assert_same(comparable(found, doubted), comparable(expected, doubted))


@pytest.mark.parametrize("rule", ["weighted", "win"])
def test_each_pair_of_duels_has_the_librarys_preference(rule):
    exp, log = case("duels")
    exp = msgspec.structs.replace(exp, credit=rule)
    pages = {page.id: page for page in reversed(log["impressions"])}
    clicks = {(each.id, each.item): each for each in reversed(log["events"]) if each.type == "click"}
    clicked = {}
    for click in clicks.values():
        page = pages.get(click.impression)
        if page and click.item in page.shown and click.time <= page.time + exp.metrics[0].window:
            clicked.setdefault(page.id, set()).add(click.item)
    with local_log(tables(log)) as files:
        pairs = ask(exp, files, as_of=SETTLED)["pairs"]
    assert [pair["between"] for pair in pairs] == [[exp.rankers[a], exp.rankers[b]] for a, b in exp.pairs]
    for pair in pairs:
        met = [pages[id] for id in clicked if list(pages[id].rankers(exp)) == pair["between"]]
        met.sort(key=lambda page: page.time)
        credits = [interleave.credit(page.mix(exp), list(clicked[page.id]), rule) for page in met]
        expected = interleave.preference([page.unit for page in met], credits, alpha=exp.alpha / len(pairs))
        assert pair["units"] == expected.units > 20
        assert [pair["preference"], *pair["interval"]] == pytest.approx([expected.estimate, *expected.interval])


def in_pieces(exp, log, folder, seed):
    """Files from chunks of any length, some empty, and some overlapping as after a crash."""
    rng, files = random.Random(seed), {}
    for kind, records in log.items():
        cuts = [0, *sorted(rng.choices(range(len(records) + 1), k=5)), len(records)]
        chunks = [records[max(0, start - rng.choice([0, 9])) : end] for start, end in pairwise(cuts)]
        contents = [(to_parquet(from_records(kind, each)), len(each)) for each in chunks]
        files[kind] = [Parquet.written(folder, f"{kind}/{at}", *each) for at, each in enumerate(contents)]
    return ParquetLog(files, folder, keeps=True)


# Many times are equal in these logs, and the last days have not settled.
@pytest.mark.parametrize("name", ["purchases decide", "broken", "probabilistic", "challengers", "multileave", "duels"])
def test_partitions_order_and_files_change_nothing(name, tmp_path):
    exp, log = case(name, awkward=True)
    options = {"credit": OTHER_RULE.get(name), "as_of": START + 10 * DAY}
    with local_log(tables(log)) as files:
        expected = ask(exp, files, **options)
        assert_same(ask(exp, files, partitions=7, **options), expected)
    assert expected["counts"]["impressions"] > 300
    for seed, partitions in enumerate([1, 3]):
        files = in_pieces(exp, rearranged(log, seed), Folder.at(tmp_path / str(seed)), seed)
        for _ in range(2):  # the second starts from what the first has kept
            found = ask(exp, files, partitions=partitions, **options)
            assert_same(found | {"accounting": expected["accounting"]}, expected)  # an overlap adds repeats


@pytest.mark.parametrize("name", ["broken", "pairwise preference", "duels"])
def test_dask_changes_nothing(name, dask):
    exp, log = case(name, awkward=True)
    with local_log(tables(log)) as files:
        expected = ask(exp, files)
    with runner(dask.address) as run, local_log(tables(log)) as files:
        assert_same(ask(exp, files, run=run, partitions=4), expected)
