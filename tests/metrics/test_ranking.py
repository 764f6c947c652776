import random

import pytest
import pytrec_eval
from pytest import approx
from sklearn.metrics import dcg_score, ndcg_score

from interleave.base.errors import InputError
from interleave.metrics import evaluate, evaluate_queries, read_judgments, read_run


def trec_names(cutoffs, rel=1, extra=""):
    """Our names for trec_eval's."""
    binary = f"(rel={rel}{extra})"
    names = {"map": "AP", "recip_rank": "RR", "Rprec": "Rprec", "set_P": "P", "set_recall": "R", "set_F": "F1"}
    names = {theirs: ours + binary for theirs, ours in names.items()}
    names |= {"bpref": f"bpref(rel={rel})", "ndcg": f"nDCG(gain=linear{extra})"}
    names |= {f"success_{k}": f"Hit{binary}@{k}" for k in (1, 5, 10)}
    for k in cutoffs:
        names |= {f"P_{k}": f"P{binary}@{k}", f"recall_{k}": f"R{binary}@{k}", f"map_cut_{k}": f"AP{binary}@{k}"}
        names[f"ndcg_cut_{k}"] = f"nDCG(gain=linear{extra})@{k}"
    return names


@pytest.mark.parametrize(
    ("output", "qrels", "run", "rel"),
    [
        ("aq", "qrels.test", "results.test", 1),
        ("aqc", "qrels.test", "results.trunc", 1),
        ("aql", "qrels.rel_level", "results.test", 2),
    ],
)
def test_equals_the_expected_outputs_of_trec_eval(data, output, qrels, run, rel):
    folder = data / "trec-eval"
    names = trec_names([5, 10, 15, 20, 30, 100, 200, 500, 1000], rel)
    result = evaluate_queries(read_run(folder / run), read_judgments(folder / qrels), names.values())
    rows = [line.split() for line in (folder / f"out.test.{output}").read_text().splitlines()]
    rows = [(names[name], query, value) for name, query, value in rows if name in names]
    assert len(rows) >= 3 * len(names)
    for name, query, value in rows:
        assert f"{result.values[name] if query == 'all' else result.per_query[name][query]:.4f}" == value, (name, query)


def test_equals_the_map_that_nist_published(data):
    qrels = read_judgments(data / "robust03" / "qrels.txt")
    for name, value in {"uic0301": 0.2404, "humR03dc": 0.1248, "NLPR03vb10": 0.1055, "rutcor03100": 0.0737}.items():
        assert round(evaluate(read_run(data / "robust03" / f"input.{name}.gz"), qrels, ["AP"])["AP"], 4) == value


@pytest.mark.parametrize(("run", "value"), [("bm25", 0.4795), ("colbert", 0.7320)])
def test_trec_dl_2019(data, run, value):
    folder = data / "trec-dl-2019"
    found = evaluate(read_run(folder / f"{run}.run"), read_judgments(folder / "qrels.txt"), ["nDCG@10"])
    assert round(found["nDCG@10"], 4) == value


@pytest.mark.parametrize(("rel", "skip"), [(1, False), (2, False), (1, True), (3, True)])
def test_equals_pytrec_eval_with_ties_and_negative_grades(rel, skip):
    rng = random.Random(rel)
    items = [f"d{n}" for n in range(40)]
    run = {str(q): {d: float(rng.randrange(6)) for d in rng.sample(items, rng.randint(1, 30))} for q in range(200)}
    qrels = {q: {d: rng.randint(-1, 3) for d in rng.sample(items, rng.randint(1, 20))} | {"z": 0} for q in run}
    names = trec_names([5, 10, 100], rel, ",unjudged=skip" if skip else "")
    expected = pytrec_eval.RelevanceEvaluator(qrels, set(names), rel, judged_docs_only_flag=skip).evaluate(run)
    found = evaluate_queries(run, qrels, names.values()).per_query
    for theirs, ours in names.items():
        assert found[ours] == approx({query: values[theirs] for query, values in expected.items()}, abs=1e-12), ours


def test_gains_equal_scikit_learn_on_fractional_grades():
    rng = random.Random(0)
    grades, scores = ([rng.uniform(0, 3) for _ in range(20)] for _ in range(2))
    names = ["DCG@5", "nDCG@5", "nDCG(gain=exp)@5", "DCG(gain=exp)"]
    found = evaluate({1: dict(enumerate(scores))}, {1: dict(enumerate(grades))}, names)
    exp = [[2**grade - 1 for grade in grades]]
    expected = [dcg_score([grades], [scores], k=5), ndcg_score([grades], [scores], k=5), ndcg_score(exp, [scores], k=5)]
    assert list(found.values()) == approx([*expected, dcg_score(exp, [scores])])


@pytest.mark.parametrize(
    ("retrieved", "others", "name", "value"),
    [
        ([3, 2, 3, 0, 1, 2], [3, 2], "nDCG@6", approx(0.785002, abs=1e-6)),
        ([10, 8, 10, 5, 9], [10, 10, 10], "DCG@5", approx(25.68, abs=0.005)),
        ([10, 8, 10, 5, 9], [10, 10, 10], "nDCG@5", approx(0.87, abs=0.005)),
        ([10, 8, 10, 5, 9], [10, 9], "nDCG@5", approx(0.90, abs=0.005)),
        ([1, 1], [1, 1], "AP@2", 0.5),
        ([1, 0, 0], [1, 1, 1], "AP(norm=min)@2", 0.5),
        ([0, 1, 1], [1], "AP(norm=found)@2", 0.5),
        ([3, 2, 1], [], "CG@2", 5),
        ([3, 2, 1], [], "CG(gain=exp)@2", 10),
        ([1, 0, 1], [1, 1, 1], "F1@3", 0.5),
        ([0, 0, 1], [], "RR@2", 0),
        ([None, 0, -1, 2], [], "Judged@10", 0.5),
        ([0.5], [], "nDCG", 1),
        ([0.5], [], "P@1", 0),
        ([0.5], [], "P(rel=0.5)@1", 1),
        ([0], [], "AP(empty=one)", 1),
    ],
)
def test_worked_examples(retrieved, others, name, value):
    grades = {item: grade for item, grade in enumerate(retrieved + others) if grade is not None}
    assert evaluate({"q": range(len(retrieved))}, {"q": grades}, [name]) == {name: value}


def test_exponential_gain_refuses_to_overflow():
    with pytest.raises(InputError, match="too large for gain=exp"):
        evaluate({"q": ["a"]}, {"q": {"a": 5000}}, ["nDCG(gain=exp)"])
