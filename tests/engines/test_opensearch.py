"""The film search and the docs' recipes on a real OpenSearch. All share the one that the example starts."""

import asyncio
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import pytest
from opensearchpy import AsyncOpenSearch, OpenSearch

import interleave
from examples import programs
from examples.opensearch.films import generated, movielens
from interleave import engines
from interleave.client.testing import FakeAsyncClient, FakeClient
from interleave_service.launch import free_port
from tests.client.stub import eventually
from tests.engines.recipes import recipe
from tests.examples.test_shop import ROOT, answers, running
from tests.servers import engine

FILMS = generated()
NIGHT = {"query": {"match": {"title": "night"}}}
NIGHTS = [film for film in FILMS.values() if re.search(r"\bNight\b", film["title"])]


@pytest.fixture(scope="module")
def example():
    engine("opensearch")
    port = free_port()
    with running("examples.opensearch", f"--port={port}", XDG_CACHE_HOME=str(programs.PROGRAMS.parent)) as process:
        try:
            url, start, dashboard = (process.stdout.readline().split()[1] for _ in range(3))
            site, service = f"http://127.0.0.1:{port}", dashboard.split("/experiments/")[0]
            eventually(lambda: answers(site), 60)
            with OpenSearch(url, timeout=60, pool_maxsize=4) as client:
                yield SimpleNamespace(engine=client, url=url, start=start, site=site, port=port, service=service)
        finally:
            process.terminate()
            process.wait(60)
        for address in (url, service):
            with pytest.raises(httpx.ConnectError):
                httpx.get(address)


def fake(*rankers, kind=FakeClient):
    client = kind()
    client.create("films", list(rankers), salt="fixed")
    return client


def mixed(client, rankings, **options):
    return engines.mix(client, "films", rankings=rankings, **{"unit": "u", "length": 10, "deadline": 60} | options)


def ids(page):
    return [hit.id for hit in page.items]


def test_the_film_search_from_preview_through_check_and_verdict_to_rollout(example, page, command):
    def run(*words, **options):
        return command(*words, "--url", example.service, **options)

    def search(user, reason):
        """Waits until the site has heard of a change, and both rankers are warm enough for the deadline."""
        found = {}

        def has_reason():
            found.update(
                httpx.get(f"{example.site}/api/search", params={"user": user, "q": "night"}, timeout=60).json()
            )
            return found["reason"] == reason

        eventually(has_reason, 60)
        return [film["id"] for film in found["films"]], found["impression"]

    def own(query):
        return [hit["_id"] for hit in example.engine.search(index="films", body={"query": query})["hits"]["hits"]]

    factor = {"field": "ratings", "modifier": "log2p"}
    control, challenger = own(NIGHT["query"]), own({"function_score": NIGHT | {"field_value_factor": factor}})
    assert control != challenger

    # Preview: only the preview units see anything new.
    assert search("anyone", "paused") == (control, None)
    assert search("manager", "preview")[0] == challenger
    search("tester", "preview")
    page.goto(example.start)
    assert page.inner_text("#total") == f"{len(NIGHTS)} found."
    assert f"Drama ({sum('Drama' in film['genres'] for film in NIGHTS)})" in page.inner_text("nav")

    # The check waits for a click. One from a real browser, on a second page, satisfies it.
    assert json.loads(run("check", "films", "--json", status=1))["counts"]["clicks"] == 0
    first = page.locator("ol a").evaluate_all("links => links.map(link => link.href)")
    page.click("text=Next page")
    page.wait_for_selector("ol[start='11']")
    assert len({*first, *page.locator("ol a").evaluate_all("links => links.map(link => link.href)")}) == 20
    page.locator("ol a").nth(2).click()
    eventually(lambda: httpx.get(f"{example.service}/v1/experiments/films/check", timeout=60).json()["ok"], 60)
    counts = json.loads(run("check", "films", "--json"))["counts"]
    assert (counts["clicks_joined"], counts["positions_matched"], counts["previews"]) == (1, 1, counts["pages"])

    # The verdict, to which no preview counts.
    run("resume", "films")
    search("first", "mixed")
    visitors = [sys.executable, "-m", "examples.opensearch.visitors", f"--port={example.port}", "--visitors=300"]
    subprocess.run(visitors, cwd=ROOT, check=True, timeout=300)
    with interleave.Admin(example.service) as admin:
        eventually(lambda: admin.report("films").counts.units >= 301, 60)
        report = admin.report("films")
    assert (report.verdict, report.winner, report.counts.units) == ("winner", "popular", 301)
    assert (report.counts.events_without_impression, [finding for finding in report.health if finding.voids]) == (0, [])

    # Rollout, and back.
    run("rollout", "films", "popular")
    assert search("anyone", "rolled_out") == (challenger, None)
    run("rollout", "films", "--undo")
    assert search("anyone", "stopped") == (control, None)


def test_the_adapters_recipe(example, service):
    with interleave.Admin(service.url) as admin:
        admin.create("films", ["title", "popular"])
    addresses = {"http://127.0.0.1:9200": example.url, "http://127.0.0.1:8000": service.url}
    names = recipe("guides/engines.md", "py", "opensearchpy", addresses)
    with names["client"], names["engine"]:
        # On a busy machine a cold engine may miss the deadline.
        first = next(page for n in range(20) if not (page := names["search"](f"u{n}", "night")).failed)
    assert (first.reason, len(first.items), first.total, first.total_is_exact) == ("mixed", 10, len(NIGHTS), True)
    counts = {bucket["key"]: bucket["doc_count"] for bucket in first.facets["genres"]["buckets"]}
    assert counts["Drama"] == sum("Drama" in film["genres"] for film in NIGHTS)
    assert [hit.fields for hit in first.items] == [FILMS[hit.id] for hit in first.items]
    assert len({hit.id for hit in names["page"].items + names["second"].items}) == 20


def test_the_async_clients_give_the_same_page(example):
    def page(client, engine):
        bodies = {"a": NIGHT, "b": NIGHT | {"sort": {"ratings": "desc"}}}
        rankings = {
            name: engines.opensearch(engine, body, index="films").then(reversed) for name, body in bodies.items()
        }
        return mixed(client, rankings, seed="s")

    async def awaited():
        async with AsyncOpenSearch(example.url) as engine:
            return await page(fake("a", "b", kind=FakeAsyncClient), engine)

    expected = page(fake("a", "b"), example.engine)
    with ThreadPoolExecutor() as pool:  # Playwright's event loop has this thread
        found = pool.submit(asyncio.run, awaited()).result()
    assert (ids(found), expected.reason) == (ids(expected), "mixed")


SLOW = {"source": "double x = 0; for (int i = 1; i < 20000; i++) { x += Math.log(i) } return x"}


@pytest.mark.parametrize(
    ("body", "index", "why"),
    [
        ({"sort": {"ratings": "desc"}}, "films,words", "1 of 2 shards"),
        (
            {"timeout": "1ms", "query": {"script_score": {"query": {"match_all": {}}, "script": SLOW}}},
            "films",
            "timed out",
        ),
    ],
    ids=["shard", "timeout"],
)
def test_a_partial_answer_is_a_failure_even_behind_a_filter_path(example, body, index, why, caplog):
    example.engine.index(index="words", id="1", body={"ratings": "many"}, refresh=True)  # text cannot be sorted
    cut = engines.opensearch(example.engine, body, index=index, filter_path="hits.hits._source")
    page = mixed(fake("whole", "cut"), {"whole": engines.opensearch(example.engine, NIGHT, index="films"), "cut": cut})
    assert (page.failed, len(page.items), page.total) == (["cut"], 10, len(NIGHTS))
    assert why in caplog.text


@pytest.mark.parametrize(
    ("track", "options", "total"),
    [
        (20, {}, (20, False)),
        (False, {}, (None, False)),
        (False, {"rest_total_hits_as_int": "true"}, (None, False)),
        (True, {"rest_total_hits_as_int": "true", "size": 1, "from_": 5}, (len(NIGHTS), True)),
    ],
)
def test_every_way_of_counting(example, track, options, total):
    answer = engines.opensearch(example.engine, NIGHT | {"track_total_hits": track}, index="films", **options).ask(7)
    assert (len(answer.hits), answer.total, answer.total_is_exact) == (7, *total)


def test_the_a_a_recipe_pages_through_one_list(example):
    names = recipe("guides/sanity-runs.md", "python", "def same_twice")
    twice = recipe("guides/sanity-runs.md", "py", "def same_search_twice", names=names)["same_search_twice"]
    client, search = fake("a1", "a2"), engines.opensearch(example.engine, NIGHT, index="films")
    whole = [hit.id for hit in search.ask(30).hits]
    for user in range(5):
        options = {"unit": user, "seed": "s", "length": 3, "depth": 10}
        pages = [mixed(client, twice(search, user, "night"), offset=offset, **options) for offset in range(0, 15, 3)]
        expected = client.mix(
            "films", unit=user, rankings=names["same_twice"](whole, user, "night"), length=15, seed="s"
        )
        assert [id for page in pages for id in ids(page)] == expected.items
    assert any(a != b for a, b in (impression.rankings for impression in client.impressions))


def test_movielens_films_have_their_titles_genres_and_ratings(data):
    films = movielens(data / "movielens")
    genres = ["Adventure", "Animation", "Children", "Comedy", "Fantasy"]
    assert films["1"] == {"title": "Toy Story (1995)", "genres": genres, "ratings": 215}
    assert (len(films), sum(film["ratings"] for film in films.values())) == (9_742, 100_836)
