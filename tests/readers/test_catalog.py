import pytest

from interleave.base.errors import InputError
from interleave.metrics import Catalog, read_catalog

EXPECTED = Catalog.of([2], genres={1: ["drama", "war"]}, vectors={1: [0.5, 1]}, popularity={1: 1200})


@pytest.mark.parametrize(
    "content",
    [
        "item,genres,vector,popularity\n1,Drama|War,0.5 1,1200\n2,,,\n",
        "Films\n\nID;Category;Embedding;Count\n1.0;drama, war;0.5|1;1 200\n2.0\n",
        ",movieId,genres,vector,popularity\n0,1,\"['Drama', 'War']\",\"[0.5, 1.0]\",1200.0\n1,2,[],,\n",
        '{"id": 1, "genres": ["Drama", "War"], "vector": [0.5, 1], "popularity": 1200}\n{"id": "2"}',
    ],
)
def test_every_form_reads_alike(content):
    assert read_catalog(content.encode()) == EXPECTED


def test_movielens(data):
    catalog = read_catalog(data / "movielens" / "movies.csv")
    assert (len(catalog), len(catalog.genres)) == (9742, 9742 - 34)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("title\nHeat", "needs a header with item"),
        ("item\na\na", "line 3: item 'a' is already on line 2"),
        ("item,popularity\na,-1", "line 2: .*negative"),
        ('item,popularity\na,"12,000"', "line 2: .*could be 12000 or 12"),
        ("item,vector\na,1 2\nb,1", "line 3: the vector has 1 numbers"),
        ("item,vector\na,1 nan", "line 2: .*not a number"),
        ("item;vector\na;0,5 1,5", "line 2: .*not a number"),
        ('{"item": "a", "genres": {"x": 1}}', "line 1: .*not a list of names"),
    ],
)
def test_bad_lines(content, cause):
    with pytest.raises(InputError, match=cause):
        read_catalog(content.encode())


@pytest.mark.parametrize(
    "content",
    [
        b"query,item,grade,category\nq,a,1,x\n",
        b"userId,movieId,rating\n1,a,4\n",
        b'{"qid": 1, "doc_id": "a", "rank": 1}',
    ],
)
def test_judgments_and_runs_are_no_catalog(content):
    with pytest.raises(InputError, match="as judgments do"):
        read_catalog(content)
    assert read_catalog(b"item,user_id,rating,category\na,seller,4.5,x\n").items == {"a"}
