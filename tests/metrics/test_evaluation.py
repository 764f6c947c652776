import numpy as np
import pytest

from interleave.base.errors import InputError
from interleave.metrics import QueryCounts, evaluate, evaluate_queries

QRELS = {"q": {"a": 1}}


def test_missing_unjudged_and_skipped_queries_are_counted():
    qrels = {"perfect": {"a": 1}, "missing": {"a": 1}, "hopeless": {"a": 0}, "no grades": {}}
    result = evaluate_queries({"perfect": ["a"], "hopeless": ["a"], "new": ["a"]}, qrels, ["AP", "AP(empty=skip)"])
    assert result.values == {"AP": 1 / 3, "AP(empty=skip)": 0.5}
    assert result.per_query["AP(empty=skip)"] == {"perfect": 1, "missing": 0}
    assert result.counts == QueryCounts(queries=3, judged=3, missing=1, unjudged=1, left_out={"AP(empty=skip)": 1})
    assert result.conventions["AP"] == "AP(norm=all,rel=1,unjudged=irrelevant,empty=zero)"


@pytest.mark.parametrize("other", ["0", "z"])
def test_a_list_keeps_its_order_whatever_the_ids(other):
    assert evaluate({"q": [other, other, "a"]}, QRELS, "mrr") == {"mrr": 0.5}


def test_ties_fall_by_descending_id_as_text():
    assert evaluate({"q": {10: 1.0, 9: 1.0, 1: 2}}, {"q": {"10": 1}}, ["RR", "P@2"]) == {"RR": 1 / 3, "P@2": 0}


def test_integers_and_strings_are_one_id():
    assert evaluate({7: np.array([41, 42])}, {"7": {"42": np.int64(1)}}, ["RR"]) == {"RR": 0.5}


def test_ids_that_never_match_are_pointed_out():
    assert "spell item ids alike" in evaluate_queries({"q": ["A"]}, QRELS, ["AP"]).notes[0]


@pytest.mark.parametrize(
    ("run", "qrels", "name", "cause"),
    [
        ({"other": ["a"]}, QRELS, "AP", "no query in common"),
        ({"q": ["a"]}, {}, "AP", "no query in common"),
        ({"q": {"a": float("nan")}}, QRELS, "AP", "query 'q': item 'a' has nan"),
        ({"q": {"a": "high"}}, QRELS, "AP", "not a finite number"),
        ({"q": ["a"]}, {"q": {"a": float("inf")}}, "AP", "not a finite number"),
        ({"q": ["a"]}, {"q": ["a"]}, "AP", "must be a mapping"),
        ({"q": "abc"}, QRELS, "AP", "must be a list"),
        ({"q": {"a", "b"}}, QRELS, "AP", "has no order"),
        ({"q": [1.5]}, QRELS, "AP", "string or an integer"),
        ({"q": {1: 1, "1": 2}}, QRELS, "AP", "both as a string and as an integer"),
        ({"q": ["a"]}, None, "AP", "needs judgments"),
        ({"q": ["a"]}, QRELS, "RMSE", "has no scores"),
        ({"q": ["a"]}, QRELS, "Jaccard@5", "give a baseline"),
        ({"q": ["a"]}, QRELS, "Novelty@5", "needs a catalog with popularity"),
        ({"q": {"a": 1}}, QRELS, "Pearson", "undefined"),
    ],
)
def test_bad_input_names_its_cause(run, qrels, name, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(run, qrels, [name])


@pytest.mark.parametrize("typed", ["men’s café", "Men's  café ", "men's\xa0cafe\u0301", "ｍen's café"])
def test_queries_that_only_look_alike_are_pointed_out(typed):
    (note,) = evaluate_queries({"q": ["a"], "men's café": ["a"]}, QRELS | {typed: {"a": 1}}, "AP").notes
    assert note.startswith("1 of the judged queries") and ascii(typed) in note
