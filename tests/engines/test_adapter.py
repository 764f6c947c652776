"""The adapter on made-up answers. test_opensearch.py and test_solr.py have the real engines."""

import asyncio
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import product

import pytest
from elasticsearch import AsyncElasticsearch, Elasticsearch

import interleave
from interleave import engines
from interleave.client.testing import FakeAsyncClient, FakeClient

A, B = [f"d{n}" for n in range(40)], [f"d{n * 7 % 50}" for n in range(50)]
SHARDS = {"total": 3, "successful": 3, "skipped": 1, "failed": 0}


class Engine:
    def __init__(self, ids, **changes):
        self.ids, self.changes, self.sizes = ids, changes, []

    def search(self, body, **options):
        self.sizes.append(body["size"])
        hits = [{"_id": id, "_source": {"sku": id.upper()}} for id in self.ids[body.get("from", 0) :][: body["size"]]]
        found = {"hits": hits, "total": {"value": len(self.ids), "relation": "eq"}}
        answer = {"timed_out": False, "_shards": SHARDS, "hits": found, "aggregations": {"first": self.ids[:1]}}
        return answer | self.changes


def fake(kind=FakeClient, **options):
    client = kind(**options)
    client.create("search", ["a", "b"], salt="fixed")
    return client


def mixed(client, a, b, **options):
    rankings = {"a": engines.opensearch(a, {"from": 5, "size": 2}), "b": engines.opensearch(b, {})}
    return engines.mix(client, "search", rankings=rankings, **{"unit": "u", "length": 5, "deadline": 30} | options)


def ids(page):
    return [hit.id for hit in page.items]


@pytest.mark.parametrize(
    ("offset", "exclude", "pinned"), list(product([0, 5], [[], A[:6]], [None, {30: "d6", 2: "x"}]))
)
def test_a_page_and_its_record_are_those_of_the_whole_rankings(offset, exclude, pinned):
    client, options = fake(), {"unit": "u", "length": 5, "offset": offset, "seed": "s", "pinned": pinned, "time": 1.8e9}
    page = mixed(client, Engine(A), Engine(B), exclude=iter(exclude), **options)
    whole = client.mix("search", rankings={"a": A, "b": B}, exclude=exclude, **options)
    assert (ids(page), page.reason) == (whole.items, "mixed")
    assert client.impressions[0] == client.impressions[1]


def test_depth_is_what_the_page_needs_or_what_was_asked_within_the_engines_limit():
    a = Engine(A)
    for options in ({}, {"depth": 30}, {"depth": 30, "offset": 40, "seed": "s"}, {"exclude": range(20_000)}):
        mixed(fake(), a, Engine(B), **options)
    assert a.sizes == [5, 30, 45, 10_000]


PARTIAL = {
    "timed out": {"timed_out": True},
    "1 of 3 shards": {"_shards": SHARDS | {"successful": 2, "failed": 1}},
    "2 of 3 shards": {"_shards": SHARDS | {"successful": 1}},
    "1 of 2 clusters": {"_clusters": {"total": 2, "successful": 1, "skipped": 1}},
}


@pytest.mark.parametrize("why", PARTIAL)
def test_a_partial_answer_is_a_failure(why, caplog):
    client = fake()
    page = mixed(client, Engine(A), Engine(B, **PARTIAL[why]))
    assert (ids(page), page.reason, page.failed, page.total) == (A[:5], "ranker_failed", ["b"], 40)
    assert client.impressions[0].rankings[1] is None
    assert why in caplog.text


@pytest.mark.parametrize("state", ["running", "paused"])
def test_when_all_answers_are_partial_the_user_gets_the_controls_and_no_click_counts(state):
    client, late = fake(), PARTIAL["timed out"]
    client.update("search", state=state)
    page = mixed(client, Engine(A, **late), Engine(B, **late), exclude=["d0"])
    assert (ids(page), page.impression, page.failed, page.total) == (A[1:6], None, ["a", "b"], 40)


def test_when_no_engine_answers_the_page_is_empty_and_says_so():
    page = mixed(fake(), None, None)
    assert (page.items, page.failed, page.total, page.facets) == ([], ["a", "b"], None, {})


@pytest.mark.parametrize(
    ("a", "b", "total", "first"), [(A, B[1:], 49, "d7"), (A, A[::-1], 40, "d0"), ([], A, 40, "d0")]
)
def test_the_total_and_facets_are_the_widest_answers(a, b, total, first):
    page = mixed(fake(), Engine(a), Engine(b))
    assert (page.total, page.total_is_exact, page.facets) == (total, True, {"first": [first]})
    assert [answer.total for answer in page.answers.values()] == [len(a), len(b)]


def test_an_answer_that_came_after_its_deadline_is_not_the_pages():
    """It comes while the page is logged, which is before the total is picked."""
    go, came = threading.Event(), threading.Event()
    client = fake(on_exposure=lambda _: (go.set(), came.wait(30), threading.Event().wait(0.05)))
    slow = engines.opensearch(Engine(B), {}).then(lambda hits: (go.wait(30), came.set(), hits)[-1])
    rankings = {"a": engines.opensearch(Engine(A), {}), "b": slow}
    page = engines.mix(client, "search", unit="u", rankings=rankings, length=5, deadline=0.01)
    assert (page.failed, page.total, list(page.answers)) == (["b"], 40, ["a"])


def test_a_paused_experiment_sends_one_search():
    client, a, b = fake(), Engine(A), Engine(B)
    client.update("search", state="paused")
    assert (ids(mixed(client, a, b)), a.sizes, b.sizes) == (A[:5], [5], [])


@pytest.mark.parametrize(("changes", "items", "total"), [({}, B, 50), (PARTIAL["timed out"], A, 40)])
def test_a_rollout_serves_its_ranker_with_its_total_or_else_the_control(changes, items, total):
    client, a = fake(), Engine(A)
    client.update("search", state="stopped", rollout={"ranker": "b"})
    page = mixed(client, a, Engine(B, **changes))
    assert (ids(page), page.total, len(a.sizes)) == (items[:5], total, bool(changes))


@pytest.mark.parametrize("bad", [{"offset": "x"}, {"offset": None}, {"offset": -9}, {"exclude": 7}, {"pinned": 3}])
def test_a_bad_argument_gives_the_controls_page_and_raises_only_under_strict(bad):
    page = mixed(fake(strict=False), Engine(A), Engine(B), seed="s", **bad)
    assert (ids(page), page.reason) == (A[:5], "error")
    with pytest.raises((interleave.InputError, AttributeError, TypeError)):
        mixed(fake(), Engine(A), Engine(B), seed="s", **bad)


def test_a_search_meets_a_plain_ranker_under_an_id_of_its_own():
    rankings = {"a": engines.opensearch(Engine(A), {}, id_field="sku"), "b": [engines.Hit("D1"), engines.Hit("Z")]}
    client = fake()
    page = engines.mix(client, "search", unit="u", rankings=rankings, length=4, defer=True)
    assert set(ids(page)) == {"D0", "D1", "D2", "Z"}
    client.shown(page)
    assert client.impressions[0].id == page.impression


def test_a_missing_id_is_named():
    with pytest.raises(interleave.InputError, match="no field 'isbn'"):
        engines.opensearch(Engine(A), {}, id_field="isbn").ask(1)


@pytest.fixture
def stand_in():
    """Answers as Elasticsearch's documentation says."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer = json.dumps(Engine(A if self.path.startswith("/a/") else B).search(body)).encode()
            self.send_response(200)
            self.send_header("X-Elastic-Product", "Elasticsearch")
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(answer)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.filterwarnings("error")
def test_elasticsearchs_own_clients(stand_in):
    def page(client, engine):
        body = {"query": {"match_all": {}}, "from": 3}
        rankings = {name: engines.elasticsearch(engine, body, index=name, size=1, preference="u") for name in "ab"}
        return engines.mix(client, "search", unit="u", rankings=rankings, length=5, seed="s", deadline=30)

    async def awaited():
        async with AsyncElasticsearch(stand_in) as engine:
            return await page(fake(FakeAsyncClient), engine)

    expected = fake().mix("search", unit="u", rankings={"a": A, "b": B}, length=5, seed="s").items
    with Elasticsearch(stand_in) as engine:
        for each in (page(fake(), engine), asyncio.run(awaited())):
            assert (ids(each), each.total) == (expected, 50)


def test_it_imports_no_engines_client_and_nothing_heavy():
    heavy = {"numpy", "scipy", "pyarrow", "duckdb", "fastapi", "redis", "opensearchpy", "elasticsearch", "pysolr"}
    code = f"import sys; from interleave import engines; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
