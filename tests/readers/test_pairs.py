import gzip

import pytest

from interleave.base.errors import InputError
from interleave.metrics import read_history, read_judgments, read_ratings, read_run, read_scores

EXPECTED = {"red shoes": {"101": 2, "102": 0.5}, "café": {"101": -1}}
CSV = "query,item,grade\nred shoes,101,2\nred shoes,102,0.5\ncafé,101,-1\n"
JSON = [
    '{"query": "red shoes", "item": 101, "grade": 2}',
    '{"Grade": "0.5", "doc_id": "102", "query": "red shoes", "by": null}',
    '{"query": "café", "item": 101, "grade": -1}',
]
FORMS = {
    "csv": CSV,
    "excel": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old mac": CSV.replace("\n", "\r"),
    "tabs": CSV.replace(",", "\t"),
    "decimal comma": "sep=;\n" + CSV.replace(",", ";").replace(".", ","),
    "title": "Grade of each query and item\nExported today,,\n\n" + CSV,
    "empty rows": CSV.replace("\n", "\n,,\n\n# a note\n"),
    "fenced": f"```csv\n{CSV}```",
    "typed": CSV.replace(",", " , ").replace(" shoes", "\xa0shoes").replace("-1", "−1"),
    "float ids": CSV.replace("101", "101.0").replace("102", "102.0"),
    "joined twice": CSV + CSV,
    "joined with byte-order marks": ("\ufeff" + CSV) * 2,
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CSV.splitlines()),
    "json with comments": "// graded [today\n" + "\n".join(JSON),
    "other headings": 'id,Relevance,Product ID,QUERY\n1,2,101,"red shoes"\n2,.5,102,red shoes\n3,-1,101,café',
    "json lines": "\n".join(JSON),
    "json array": "[\n" + ",\n".join(JSON) + "]",
    "trec with tabs": "red shoes\t0\t101\t2\nred shoes\t0\t102\t0.5\n# note\ncafé 0 101 -1",
    "trec with both": "café\t0\t101 -1\nred shoes\t0\t101\t2\nred shoes\t0\t102\t0.5",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_alike(form, tmp_path):
    content = FORMS[form].encode()
    (tmp_path / "file").write_bytes(gzip.compress(content))
    assert read_judgments(content) == read_judgments(tmp_path / "file") == EXPECTED


@pytest.mark.parametrize(
    ("cells", "values"),
    [(["1,200", "0,5"], [1.2, 0.5]), (["1,200", "0.5"], [1200, 0.5]), (["1.200,5", "2 000"], [1200.5, 2000])],
)
def test_the_column_settles_the_decimal_mark(cells, values):
    content = "query;item;score\n" + "".join(f"q;{item};{cell}\n" for item, cell in enumerate(cells))
    assert list(read_scores(content.encode())["q"].values()) == values


@pytest.mark.parametrize(
    ("read", "content", "cause"),
    [
        (read_judgments, "", "holds no data"),
        (read_judgments, "query,item,grade\n", "no rows"),
        (read_judgments, "q,a,1\n", "line 1: expected 4 fields .* needs a header"),
        (read_judgments, "q 0 a 1\n\nq 0 a 2\n", "line 3: item 'a' is listed twice"),
        (read_judgments, "red shoes\ta\t1\n", "line 1: expected 4 fields .* found 3"),
        (read_run, "query;item;score\nq;10.100;0,5\n", "line 2: .*thousands marks"),
        (read_judgments, "q\t0\t\t1\n", "line 1: expected 4 fields .* found 3"),
        (read_judgments, "q 0 a 1\nq 0 b\n1 q 0 c 1\n", "line 2: expected 4 fields"),
        (read_judgments, "q 0 a inf\n", "line 1: .*not finite"),
        (read_judgments, CSV + "q,a,high\n", "line 5: the grade 'high' is not a number"),
        (read_judgments, CSV + "q,a\n", "line 5: the grade is missing"),
        (read_judgments, CSV + "q,a,0,5\n", "line 5: 4 fields under a header of 3"),
        (read_judgments, CSV + '"q,a,1\nr,b,1\n', "line 5: bad CSV"),
        (read_judgments, CSV + "Total,304,1.5\n", "line 5: .*totals"),
        (read_judgments, CSV + "Total,,1.5\n", "line 5: .*totals"),
        (read_judgments, CSV + "q,#N/A,1\n", "line 5: the item is #N/A"),
        (read_judgments, "q 0 a 1\n#REF! 0 b 1\n", "line 2: the query is #REF!"),
        (read_judgments, CSV + 'q,"10,100",1\n', "line 5: .*thousands marks"),
        (read_run, "1\t7\t1\n1\t50\xa0100\t2\n", "line 2: .*thousands marks"),
        (read_judgments, "query,docid,notes\nq,a,x\n", "line 1: the header has no column for grade"),
        (read_judgments, '{"query": "\\ud800", "item": "a", "grade": 1}', "line 1: .*surrogate"),
        (read_ratings, "user,item,rating\n,a,1\n", "line 2: the user is missing"),
        (read_judgments, CSV + "q,1.2E+11,1\n", "line 5: .*rounded"),
        (read_judgments, "query,item,grade,Grade\nq,a,1,2\n", "line 1: two columns"),
        (read_judgments, JSON[0] + '\n{"query": "q", "item": "a"}', "line 2: no key for grade"),
        (read_judgments, JSON[0] + '\n{"query": ["q"], "item": "a", "grade": 1}', "line 2: query: an id must be"),
        (read_judgments, f"[\n{JSON[0]},\n7]", "line 3: cannot read the JSON"),
        pytest.param(read_judgments, '{"query": ' + "[" * 100_000, "line 1: cannot read the JSON", id="deep"),
        (read_run, "q Q0 a 1 2 t\nq Q0 b 2 NaN t\n", "line 2: the score 'NaN' is not a number"),
        (read_run, "q Q0 a 1 2 t\nq Q0 a 2 2 t\n", "line 2: item 'a' is listed twice"),
        (read_run, "q Q0 room 7 1 2.5 t\n", "line 1: expected 6 fields"),
        (read_run, "query;item;score\nq;a;1.200\n", "line 2: the score '1.200' could be 1.2 or 1200"),
        (read_run, "user,item,rating\nu,a,5\n", "no column for score"),
        (read_scores, "query,item,rank\nq,a,1\n", "no column for score"),
        (read_ratings, "196\t242\t3\t881250949\n", "needs a header with user"),
    ],
)
def test_a_bad_line_gets_its_file_number_and_cause(read, content, cause, tmp_path):
    (tmp_path / "input").write_text(content)
    with pytest.raises(InputError, match=f"input.*{cause}"):
        read(tmp_path / "input")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CSV.encode("latin-1"), "line 4: not UTF-8"),
        (CSV.encode("utf-16-le"), "not UTF-8"),
        (gzip.compress(CSV.encode())[:-9], "damaged gzip"),
        (gzip.compress(bytes(100_000)), "larger than the limit of 1,000 bytes"),
        (CSV.encode() * 100, "larger than the limit"),
    ],
    ids=range(5),
)
def test_bad_uploads(content, cause):
    with pytest.raises(InputError, match=cause):
        read_judgments(content, limit=1000)


def test_an_upload_is_never_a_path(tmp_path):
    (tmp_path / "qrels").write_text(CSV)
    with pytest.raises(InputError, match="the upload, line 1: expected"):
        read_judgments(bytes(tmp_path / "qrels"))


def test_a_run_follows_scores_before_ranks():
    assert read_run(b"query,item,rank,score\nq,a,1,-inf\nq,b,2,1\nq,c,3,1") == {"q": ["c", "b", "a"]}
    assert read_run(b"query,item,rank\nq,a,2\nq,b,10\nq,c,1") == {"q": ["c", "a", "b"]}


def test_movielens_ratings(data):
    ratings = read_ratings(data / "movielens" / "ratings.csv")
    assert (len(ratings), sum(map(len, ratings.values()))) == (610, 100_836)


def test_a_history_drops_repeats():
    assert read_history(b"userId,movieId\n1,b\n1,a\n1,b") == {"1": ["b", "a"]}
