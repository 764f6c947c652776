import json
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import interleave.readers
from interleave import InputError, evaluate
from interleave.metrics import compare, evaluate_queries, read_judgments, read_letor, read_ratings, read_run
from interleave.readers.pairs import judgments_file

OPENSEARCH = {"judgmentRatings": [{"query": "lamp", "ratings": [{"docId": "a", "rating": "3.000"}]}]}


@pytest.mark.parametrize(
    "content",
    [
        "query,docid,rating\nlamp,a,3\nlamp,b,\nsofa,,",
        "query_text;doc_id;rating\nlamp;a;3,0\nlamp;b;NA\nsofa;;\n;;\n",
        '[{"query": "lamp", "item": "a", "grade": 3}, {"query": "lamp", "item": "b", "grade": null},\n'
        '{"query": "sofa", "item": null, "grade": ""}]',
    ],
)
def test_unrated_rows_are_counted_and_shown(content):
    judgments = read_judgments(content.encode())
    assert (judgments, judgments.unrated) == ({"lamp": {"a": 3}}, 2)
    run = {"lamp": ["a"]}
    note = "2 unrated rows of the judgments have been skipped."
    assert evaluate_queries(run, judgments, "AP").notes == [note]
    assert str(compare({"A": run, "B": run}, judgments, "AP")).count(note) == 1


def test_a_file_without_any_grade_is_refused():
    with pytest.raises(InputError, match="no row has a grade"):
        read_judgments(b"query,docid,rating\nlamp,a,\n")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("11\t501\t1\n11\t502\t2", {"11": ["501", "502"]}),
        ("11 503 10\n11 501 1\n11 502 2\n", {"11": ["501", "502", "503"]}),
        ("the best red shoes\ta\t0\nthe best red shoes\tb\t1\n", {"the best red shoes": ["a", "b"]}),
    ],
)
def test_ms_marco(content, expected):
    assert read_run(content.encode()) == expected


@pytest.mark.parametrize("third", [("0.9", "0.5"), ("2", "1"), ("17", "40"), ("1", "1"), ("-1", "-2")])
def test_scores_are_not_taken_for_ranks(third):
    with pytest.raises(InputError, match=r"does not look like a rank.*add a header"):
        read_run("11\t501\t{}\n11\t502\t{}".format(*third).encode())


@pytest.mark.parametrize(
    "comment", ["# {}", "#{}", "# {} Rambo III", '#\t{}\t"red lamp"', '# "{}"', "# inc = 1 docid = {}", "#DocId:{}"]
)
@pytest.mark.parametrize("features", ["", "1:0.5 2:1 "])
def test_ranklib_items_keep_their_names(comment, features):
    lines = ["# qid:1: lamp", f"3 qid:1 {features}{comment.format(501)}", f"0\tqid:1 {features}{comment.format(502)}"]
    content = "\n".join(lines).encode()
    assert read_judgments(content) == read_letor(content).judgments() == {"1": {"501": 3, "502": 0}}
    assert evaluate({1: [501, 502]}, read_judgments(content), "nDCG") == {"nDCG": 1}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "document", [OPENSEARCH, {"name": "x", **OPENSEARCH}, {"took": 1, "hits": {"hits": [{"_source": OPENSEARCH}]}}]
)
def test_opensearch(document, indent):
    assert read_judgments(json.dumps(document, indent=indent).encode()) == {"lamp": {"a": 3}}


@pytest.mark.parametrize(
    ("queries", "cause"),
    [([{"ratings": []}], "query"), ([{"query": "q", "ratings": [{"docId": "a"}]}], "no key for rating"), (7, "array")],
)
def test_a_bad_judgment_list(queries, cause):
    with pytest.raises(InputError, match=cause):
        read_judgments(json.dumps({"judgmentRatings": queries}).encode())


@pytest.mark.parametrize(
    ("header", "words", "grades"),
    [
        ("query_id\tproduct_id\tlabel", ["Exact", "Partial", "irrelevant"], [1, 0.5, 0]),
        ("query,product_id,esci_label", "ESCI", [1, 0.1, 0.01, 0]),
        ("query,product_id,esci_label", ["exact", "substitute", "complement", "irrelevant"], [1, 0.1, 0.01, 0]),
    ],
)
def test_wands_and_esci(header, words, grades):
    mark = "\t" if "\t" in header else ","
    content = "\n".join([header, *(mark.join(["0", str(n), word]) for n, word in enumerate(words))])
    assert list(read_judgments(content.encode())["0"].values()) == grades


def test_esci_as_parquet(tmp_path):
    rows = {"example_id": [1, 2], "query": ["lamp"] * 2, "product_id": ["B01", "B02"], "esci_label": ["E", "S"]}
    pq.write_table(pa.table(rows), tmp_path / "examples.parquet")
    assert read_judgments(tmp_path / "examples.parquet") == {"lamp": {"B01": 1, "B02": 0.1}}


@pytest.mark.parametrize("grades", ["Very good=2.5, bad = 0", "very good:2.5,BAD:0", {"Very Good": 2.5, "Bad": 0}])
@pytest.mark.parametrize("read", [read_judgments, read_ratings])
def test_other_words_take_a_map(read, grades):
    content = b"query;item;grade\nq;a;Very good\nq;b;Bad\n"
    with pytest.raises(InputError, match=r"line 2: .*--grades 'Very good=N,Bad=N'"):
        read(content)
    assert read(content, grades=grades) == {"q": {"a": 2.5, "b": 0}}
    assert read_judgments(judgments_file(read(content, grades=grades))) == {"q": {"a": 2.5, "b": 0}}


def test_a_map_replaces_the_published_grades():
    content = b"query,item,label\nq,a,Exact\nq,b,Partial\n"
    assert read_judgments(content, grades="Exact=2,Partial=1") == {"q": {"a": 2, "b": 1}}
    with pytest.raises(InputError, match="line 3: the grade 'Partial'"):
        read_judgments(content, grades="Exact=2")


@pytest.mark.parametrize("cells", [("Exact", "3"), ("A", "C"), ("Partial", "Substitute"), ("E", "Good")])
def test_published_grades_are_not_mixed_with_others(cells):
    with pytest.raises(InputError, match="--grades"):
        read_judgments("query,item,label\nq,a,{}\nq,b,{}\n".format(*cells).encode())


@pytest.mark.parametrize("grades", ["Good", "Good=high", "Good=1,good=2", "Good=0,5", {"Good": float("nan")}])
def test_a_bad_map(grades):
    with pytest.raises(InputError, match="needs one number"):
        read_judgments(b"query,item,label\nq,a,Good\n", grades=grades)


def test_comments_in_the_qrels_of_trec_eval(data):
    plain, commented = (read_judgments(data / "trec-eval" / f"qrels.test{end}") for end in ("", ".with-comments"))
    assert "CR#93E-1860" in commented["301"]
    assert list(map(len, plain.values())) == list(map(len, commented.values()))


NEW_FORMAT = """
from interleave.readers import Fields, file_format

@file_format("arrows", "judgments")
def arrows(head):
    return Fields(("item", "<-", "query", "=", "grade"), ("query", "item", "grade")) if "<-" in head.start() else None
"""


def test_a_new_format_takes_one_new_file(tmp_path):
    (tmp_path / "arrows.py").write_text(NEW_FORMAT)
    code = f"""
from interleave.readers import formats
formats.__path__.append({str(tmp_path)!r})  # as if the file stood in that folder
from interleave.metrics import read_judgments
print(read_judgments(b"a <- lamp = 3"))"""
    root = Path(interleave.readers.__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], text=True, cwd=root) == "{'lamp': {'a': 3.0}}\n"


def test_readers_load_neither_pandas_nor_metrics():
    code = """
import sys
from interleave.readers import catalog, pairs
from interleave.readers import yandex
pairs.read_judgments(b"query,item,grade\\nq,a,1"), pairs.read_run(b"q Q0 a 1 1 t")
print(sorted({"pandas", "interleave.metrics", "interleave.simulation"} & sys.modules.keys()))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
