"""The docs' recipes on a real Solr with Learning To Rank."""

import json
import random
from urllib.parse import parse_qsl

import httpx
import pandas as pd
import pysolr
import pytest

import interleave
from examples.opensearch.films import NOUNS, generated
from interleave import engines
from interleave.analysis import analyze
from interleave.client.testing import FakeClient
from tests.engines.recipes import recipe
from tests.servers import solr_server
from tests.test_docs import ROOT, blocks

FILMS = generated()


@pytest.fixture(scope="module")
def solr():
    feature = {"name": "ratings", "class": "org.apache.solr.ltr.feature.FieldValueFeature"}
    model = {"name": "myModel", "class": "org.apache.solr.ltr.model.LinearModel", "features": [{"name": "ratings"}]}
    with solr_server() as url, httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
        http.post("/update?commit=true", json=[{"id": id, **film} for id, film in FILMS.items()]).raise_for_status()
        http.put("/schema/feature-store", json=[feature | {"params": {"field": "ratings"}}]).raise_for_status()
        http.put("/schema/model-store", json=model | {"params": {"weights": {"ratings": 1.0}}}).raise_for_status()
        http.get("/select", params={"q": "title:war", "rq": "{!ltr model=myModel}"}).raise_for_status()  # warms it
        http.url = url
        yield http


def test_the_adapters_recipe(solr, service):
    with interleave.Admin(service.url) as admin:
        admin.create("films", ["title", "popular"])
    addresses = {"http://127.0.0.1:8983/solr/films": solr.url, "http://127.0.0.1:8000": service.url}
    names = recipe("guides/engines.md", "py", "pysolr", addresses)
    with names["client"]:
        # On a busy machine a cold engine may miss the deadline.
        first = next(page for n in range(20) if not (page := names["search"](f"u{n}", "night")).failed)
    matching = [film for film in FILMS.values() if "Night" in film["title"]]
    assert (first.reason, len(first.items), first.total, first.total_is_exact) == ("mixed", 10, len(matching), True)
    counts = first.facets["facet_fields"]["genres"]
    assert counts[counts.index("Drama") + 1] == sum("Drama" in film["genres"] for film in matching)
    ratings = [hit.fields["ratings"] for hit in first.answers["popular"].hits]
    assert ratings == sorted(ratings, reverse=True) != [hit.fields["ratings"] for hit in first.answers["title"].hits]
    assert len({hit.id for hit in names["page"].items + names["second"].items}) == 20


@pytest.mark.parametrize("limit", [{"timeAllowed": 0}, {"maxHitsAllowed": 5, "omitHeader": "true"}])
def test_a_partial_answer_is_a_failure(solr, limit, caplog):
    client, engine, search = FakeClient(), pysolr.Solr(solr.url), {"q": "{!cache=false}title:city title:dark"}
    client.create("films", ["whole", "cut"])
    rankings = {"whole": engines.solr(engine, search), "cut": engines.solr(engine, search | limit)}
    page = engines.mix(client, "films", unit="u", rankings=rankings, length=10, deadline=30)
    assert (page.failed, len(page.items)) == (["cut"], 10)
    assert "partialResults" in caplog.text


@pytest.mark.parametrize(
    "paging", [{"start": 5, "rows": 3}, {"json": json.dumps({"offset": 5, "limit": 3})}, {"json.limit": 3}]
)
def test_a_searchs_own_paging_is_replaced(solr, paging):
    expected = solr.get("/select", params={"q": "title:king", "rows": 12}).json()["response"]["docs"]
    answer = engines.solr(pysolr.Solr(solr.url), {"q": "title:king"} | paging).ask(12)
    assert [hit.fields for hit in answer.hits] == expected


def test_an_answer_without_ids_or_documents_says_why(solr):
    engine = pysolr.Solr(solr.url)
    with pytest.raises(interleave.InputError, match="no field 'id'"):
        engines.solr(engine, {"q": "*:*", "fl": "title"}).ask(1)
    with pytest.raises(interleave.InputError, match=r"group\.main"):
        engines.solr(engine, {"q": "*:*", "group": "true", "group.field": "id"}).ask(1)


def test_the_recipe_for_solrs_own_interleaving_finds_the_better_model(solr):
    """Each query comes many times, and so meets the result cache. Pages are longer than what is reranked."""
    (request,) = [block for block in blocks(ROOT / "docs/guides/own-logs.md", "text") if block.startswith("rq=")]
    params = dict(parse_qsl(request.strip().replace("reRankDocs=100", "reRankDocs=12"))) | {"rows": 14}
    solr_rows = recipe("guides/own-logs.md", "python", "def solr_rows")["solr_rows"]
    chance, rows = random.Random(1), []
    for user in range(400):
        answer = solr.get("/select", params=params | {"q": f"title:{chance.choice(NOUNS)}"}).raise_for_status().json()
        ratings = {doc["id"]: FILMS[doc["id"]]["ratings"] for doc in answer["response"]["docs"]}
        appeal = {id: count / (count + 30) * position**-0.6 for position, (id, count) in enumerate(ratings.items(), 1)}
        rows += solr_rows(answer, user, "s1", {id for id in appeal if chance.random() < appeal[id]}, reranked=12)
    log = pd.DataFrame(rows)
    assert log.team.isna().eq(log.position > 12).all()
    assert log[log.position == 1].team.eq("myModel").mean() == pytest.approx(0.5, abs=0.12)
    report = analyze(log)
    assert (report.verdict, report.winner) == ("winner", "myModel")
