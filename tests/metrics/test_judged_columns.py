"""Packed files score as mappings do, and a plug-in sees what the built-in formulas see."""

import random
from operator import mul

import pytest
from pytest import approx

from interleave.base.errors import InputError
from interleave.metrics import (
    METRICS,
    Judged,
    compare,
    evaluate,
    evaluate_queries,
    metric,
    read_packed_judgments,
    read_packed_run,
)
from interleave.metrics.judged_columns import JudgedColumns, Matches
from interleave.readers import text

OPTIONS = ["rel=2", "rel=0.5", "unjudged=skip", "empty=one", "empty=skip", "gain=exp", "norm=min", "norm=found"]
NAMES = [
    f"{name}({option}){cutoff}"
    for name in METRICS
    if METRICS[name].function.__module__ == "interleave.metrics.ranking"
    for option in ["", *(each for each in OPTIONS if each.split("=")[0] in METRICS[name].own | METRICS[name].shared)]
    for cutoff in ("", "@1", "@7")
]


def inputs(stem, seed=0):
    """With ties, negative grades, and queries that either side lacks."""
    rng = random.Random(seed)
    items = [f"{stem}{n}" for n in range(25)] + ["é", "z"]
    run = {f"q{q}": {d: rng.randrange(8) / 2 for d in rng.sample(items, rng.randint(1, 20))} for q in range(5, 60)}
    grades, judged = [-1, 0, 0, 0.5, 1, 2, 3], [*items, "judged-only-and-longer-than-the-others"]
    qrels = {f"q{q}": {d: rng.choice(grades) for d in rng.sample(judged, rng.randint(1, 15))} for q in range(55)}
    return run, qrels


def as_file(by_query, form):
    lines = [form.format(query, *row) for query, rows in by_query.items() for row in rows.items()]
    random.Random(1).shuffle(lines)
    return "\n".join(lines).encode()


@pytest.mark.parametrize("stem", ["", "clueweb09-en0000-00-", "x" * 600], ids=len)
@pytest.mark.parametrize("packed", ["run", "judgments", "both"])
def test_every_metric_and_convention(stem, packed, monkeypatch):
    run, qrels = inputs(stem)
    expected = evaluate_queries(run, qrels, NAMES)
    monkeypatch.setattr(text, "BLOCK", 2000)
    if packed in ("run", "both"):
        run = read_packed_run(as_file(run, "{} Q0 {} 0 {} tag"))
    if packed in ("judgments", "both"):
        qrels = read_packed_judgments(as_file(qrels, "{} 0 {} {}"))
    found = evaluate_queries(run, qrels, NAMES)
    assert found.counts == expected.counts and found.notes == expected.notes and len(NAMES) > 150
    for name in NAMES:
        assert found.per_query[name] == approx(expected.per_query[name], abs=1e-12), name


def test_a_plug_in_is_given_each_query():
    matches = Matches.of_lists(
        [["x", "a", "n", "b"], [], ["c"]], [{"a": 1, "b": 2, "n": -1, "z": 3}, {"a": 2}, {"c": -1}]
    )
    assert list(JudgedColumns(matches, 2, False)) == [
        Judged(4, [2, 4], [1, 2], [4], [3, 2, 1], 2),
        Judged(0, [], [], [], [2], 1),
        Judged(1, [], [], [], [], 0),
    ]


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize("k", [None, 5])
def test_the_sums_of_one_query_equal_those_of_all(skip, k):
    run, qrels = inputs("d")
    columns = JudgedColumns(Matches.of_lists([list(run.get(q, ())) for q in qrels], list(qrels.values())), 1, skip)
    for name in ("sum_hits", "sum_grades", "sum_ideal"):
        assert [getattr(each, name)(k, mul) for each in columns] == approx(getattr(columns, name)(k, mul))
    for name in ("irrelevant", "best_grade"):
        assert [getattr(each, name) for each in columns] == getattr(columns, name).tolist()
    assert [each.count_hits(k) for each in columns] == columns.count_hits(k).tolist()
    assert [each.sum_passed(k, each.relevant) for each in columns] == columns.sum_passed(k, columns.relevant).tolist()


def test_other_metrics_take_packed_files_a_query_at_a_time(monkeypatch):
    monkeypatch.setattr(METRICS, "_entries", dict(METRICS._entries))

    @metric("LastHit")
    def last_hit(judged, k):
        return judged.hits_at(k)[-1] if judged.hits_at(k) else None

    (first, qrels), (second, _) = inputs("d"), inputs("d", 1)
    names = ["LastHit@5", "AP", "RBO@5", "UserCoverage@5"]
    expected = compare({"a": first, "b": second}, qrels, names)
    monkeypatch.setattr(text, "BLOCK", 2000)
    runs = {name: read_packed_run(as_file(run, "{} Q0 {} 0 {} tag")) for name, run in zip("ab", (first, second))}
    found = compare(runs, read_packed_judgments(as_file(qrels, "{} 0 {} {}")), names)
    assert found.per_query == expected.per_query and found.pareto == expected.pareto


@pytest.mark.parametrize("grade", [-1, 0, 1])
def test_nothing_judged_is_retrieved(grade, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 10)
    run, qrels = b"q Q0 a 1 1 tag\n", read_packed_judgments(f"q 0 b {grade}".encode())
    assert evaluate(read_packed_run(run), qrels, [name for name in NAMES if "empty=skip" not in name]) == {
        name: evaluate({"q": ["a"]}, qrels, name)[name] for name in NAMES if "empty=skip" not in name
    }


def test_exponential_gain_refuses_to_overflow():
    with pytest.raises(InputError, match="5000 is too large for gain=exp"):
        evaluate({"q": ["a"]}, {"q": {"a": 5000}}, ["nDCG(gain=exp)"])
