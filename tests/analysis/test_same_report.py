"""One log gives one report: the last release's, however it is ordered, cut and partitioned, here and on Dask."""

import random
import subprocess
import sys
from functools import cache
from itertools import pairwise
from operator import itemgetter
from pathlib import Path

import msgspec
import pytest

import interleave
from benchmarks import released
from interleave.analysis import Question, compacted, concerning, inspect, report_on, unit_credits
from interleave.analysis.cluster import runner
from interleave.analysis.facts.files import Facts, compact, merge
from interleave.crediting import RULES
from interleave.experiment import DAY, MIXED
from interleave.log.columns import from_records
from interleave.log.folders import Folder
from interleave.metrics import read_catalog
from interleave.mixing import METHODS
from interleave.records import SITE_KINDS
from tests.analysis.untidy_logs import CATALOG, GUARDRAILS, JUDGMENTS, METRICS, rearranged, untidy_log
from tests.traffic import START, experiment

SETTLED = START + 2_000 * DAY
FOUR = {"rankers": list("abcd")}
ARMS = {"arms": {MIXED: 2, "old": 1, "new": 1}, "guardrails": GUARDRAILS}
RELEASED_CASES = {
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
}
CASES = RELEASED_CASES | {"duels": FOUR | {"design": "duels"}}
OTHER_RULE = {"team draft": "win", "multileave": "paired"}
OFFLINE = ["nDCG@3", "Jaccard@3", "RBO@10", "ItemCoverage@3"]


@cache
def case(name, awkward=False):
    exp = experiment(**{"metrics": METRICS, "offline": OFFLINE} | CASES[name])
    return exp, untidy_log(exp, list(CASES).index(name), broken="broken" in name, awkward=awkward)


def tables(log):
    return [(kind, from_records(kind, records)) for kind, records in log.items()]


def ask(exp, facts, credit=None, **options):
    question, catalog = Question(by="device", credit=credit), read_catalog(CATALOG)
    return report_on(exp, facts, question, judgments=JUDGMENTS, catalog=catalog, **options).to_dict()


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
    environment = released.unpack(tmp_path_factory.mktemp("released"), "9c7d6c8")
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
    assert {exp.method for exp in experiments} >= set(METHODS) - {"counterfactual"}
    assert {exp.credit for exp in experiments} >= set(RULES)


def comparable(exp, answer):
    """Without what has changed on purpose since the release:

    - Pages dated years ahead share the history's last look.
    - The finding of a dominant unit names it, and an undecided multileave its leader.
    - The traffic that a multileave still needs allows for crowding.
    - Site events and aliases are exported in the order of the log.

    The logs avoid the other changes: refunds that take back all or more, ids whose old hashes collide, equal times
    that such a hash put in order, impressions that have not settled, and what only the newer checks find.
    """
    report = answer["report"]
    report["history"] = [look for look in report["history"] if look["time"] < START + 99 * DAY] + report["history"][-1:]
    for finding in report["health"]:
        finding["evidence"] = finding["evidence"].replace("The unit 'bot'", "One unit")
    report["summary"] = report["summary"].split(". Against ")[-1]
    if exp.multileaved and report["remaining"]:
        del report["remaining"], report["next_step"]
    answer["site_events"].sort(key=itemgetter("id"))
    answer["aliases"].sort(key=itemgetter("guest", "account"))
    return answer


@pytest.mark.parametrize("name", RELEASED_CASES)
def test_the_report_is_the_last_releases(name, released_engine):
    exp, log = case(name)
    ids, credit = [page.id for page in log["impressions"][:60:15]], OTHER_RULE.get(name)
    expected = released_engine(
        experiment=exp, log=log, judgments=JUDGMENTS, catalog=CATALOG.decode(), credit=credit, inspect=ids
    )
    with compacted(exp, tables(log)) as facts:
        keep = concerning(exp, facts)
        found = {kind: keep(kind, from_records(kind, log[kind])).to_pylist() for kind in SITE_KINDS}
        found["report"] = ask(exp, facts, credit, as_of=SETTLED)
        found["inspected"] = plain([inspect(exp, facts, id) for id in ids])
        found["units"] = unit_credits(exp, facts, as_of=SETTLED).to_pylist()
    assert found["report"]["counts"]["events_without_purchase"] == 0
    assert_same(comparable(exp, found), comparable(exp, expected))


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
    with compacted(exp, tables(log)) as facts:
        pairs = ask(exp, facts, as_of=SETTLED)["pairs"]
    assert [pair["between"] for pair in pairs] == [[exp.rankers[a], exp.rankers[b]] for a, b in exp.pairs]
    for pair in pairs:
        met = [pages[id] for id in clicked if list(pages[id].rankers(exp)) == pair["between"]]
        met.sort(key=lambda page: page.time)
        credits = [interleave.credit(page.mix(exp), list(clicked[page.id]), rule) for page in met]
        expected = interleave.preference([page.unit for page in met], credits, alpha=exp.alpha / len(pairs))
        assert pair["units"] == expected.units > 20
        assert [pair["preference"], *pair["interval"]] == pytest.approx([expected.estimate, *expected.interval])


def in_pieces(exp, log, folder, seed):
    """Facts from stretches of any length, some empty, some overlapping as after a crash, and some merged."""
    rng, files = random.Random(seed), {}
    for kind, records in log.items():
        cuts = [0, *sorted(rng.choices(range(len(records) + 1), k=5)), len(records)]
        stretches = [records[max(0, start - rng.choice([0, 9])) : end] for start, end in pairwise(cuts)]
        pieces = [compact(kind, from_records(kind, each), None if kind in SITE_KINDS else exp) for each in stretches]
        pieces[1:4] = [merge(kind, pieces[1:4])]
        files[kind] = [f"{kind}/{number}" for number in range(len(pieces))]
        for name, piece in zip(files[kind], pieces):
            folder.write(name, piece)
    return Facts(folder, files)


# Many times are equal in these logs, and the last days have not settled.
@pytest.mark.parametrize("name", ["purchases decide", "broken", "probabilistic", "challengers", "multileave", "duels"])
def test_partitions_order_and_files_change_nothing(name, tmp_path):
    exp, log = case(name, awkward=True)
    options = {"credit": OTHER_RULE.get(name), "as_of": START + 10 * DAY}
    with compacted(exp, tables(log)) as facts:
        expected = ask(exp, facts, **options)
        assert_same(ask(exp, facts, partitions=7, **options), expected)
    assert expected["counts"]["impressions"] > 300
    for seed, partitions in enumerate([1, 3]):
        facts = in_pieces(exp, rearranged(log, seed), Folder.at(tmp_path / str(seed)), seed)
        assert_same(ask(exp, facts, partitions=partitions, **options), expected)


@pytest.mark.parametrize("name", ["broken", "pairwise preference", "duels"])
def test_dask_changes_nothing(name, dask):
    exp, log = case(name, awkward=True)
    with compacted(exp, tables(log)) as facts:
        expected = ask(exp, facts)
    with runner(dask.address) as run, compacted(exp, tables(log), run=run) as facts:
        assert_same(ask(exp, facts, run=run, partitions=4), expected)
