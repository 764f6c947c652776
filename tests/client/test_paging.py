"""A ranker that fails for one page of a search does not spoil the others."""

import asyncio
import time

import pytest

from interleave import AsyncClient
from interleave.client import base_client
from interleave.client.testing import FakeAsyncClient, FakeClient
from tests.calls import Trial

OLD, NEW = [f"i{number}" for number in range(12)], [f"i{number}" for number in range(11, -1, -1)]


def broken():
    raise ConnectionError("the index is down")


def slow():
    time.sleep(0.1)
    return NEW


@pytest.fixture(params=[FakeClient, FakeAsyncClient])
def client(request):
    client = request.param()
    client.create("search", ["old", "new"])
    return client


def mix(client, offset=0, seed=None, old=OLD, new=NEW, **more):
    rankings = {"old": old, "new": new} | more
    page = client.mix("search", unit="u", rankings=rankings, length=4, offset=offset, seed=seed, deadline=0.02)
    return asyncio.run(page) if isinstance(client, AsyncClient) else page


@pytest.mark.parametrize("seed", [None, "the host's own", 7])
@pytest.mark.parametrize(
    ("fault", "left"), [({"new": slow}, OLD), ({"new": broken}, OLD), ({"new": None}, OLD), ({"old": broken}, NEW)]
)
def test_a_ranker_that_failed_on_the_first_page_stays_out(client, seed, fault, left):
    first, called = mix(client, seed=seed, **fault), []
    recovered = {name: lambda: called.append(True) or list("wxyz") for name in fault}
    pages = [mix(client, offset, first.seed, **recovered) for offset in (0, 4, 8)]
    assert (pages[0], called) == (first, [])
    assert [item for page in pages for item in page.items] == left
    assert [page.failed for page in pages] == [list(fault)] * 3


def test_a_failure_changes_no_impression_id(client):
    assert mix(client, seed="s", new=None).impression == mix(client, seed="s").impression


def test_other_pages_wait_for_the_rankers_of_the_first(client):
    first = mix(client)
    pages = [mix(client, offset, first.seed, new=slow) for offset in (0, 4, 8)]
    assert (pages[0], first.failed) == (first, [])
    assert sorted(item for page in pages for item in page.items) == sorted(OLD)


def test_they_do_not_wait_for_ever_and_the_search_goes_on_without_it(client, monkeypatch):
    monkeypatch.setattr(base_client, "LATER_DEADLINE", 0.03)
    second = mix(client, 4, mix(client).seed, new=slow)
    assert (second.failed, second.items + mix(client, 8, second.seed).items) == (["new"], OLD[4:])


def test_a_ranker_that_was_left_out_is_better_than_an_empty_page(client):
    second = mix(client, 4, mix(client, new=None).seed, old=broken)
    assert (second.items, second.failed) == (NEW[4:8], ["old"])


@pytest.mark.parametrize("state", ["running", "paused"])
def test_an_outage_differs_from_an_empty_answer_and_is_not_remembered(client, state):
    client.update("search", state=state)
    outage, empty = mix(client, old=broken, new=broken), mix(client, old=[], new=[])
    assert (outage.items, outage.failed, empty.items, empty.failed) == ([], ["old", "new"], [], [])
    assert mix(client, seed=outage.seed).failed == []


def test_the_controls_substitute_stays_for_a_unit_outside_the_experiment(client):
    client.update("search", traffic=0)
    first = mix(client, old=broken)
    assert first.items + mix(client, 4, first.seed).items == NEW[:8]


@pytest.mark.parametrize("design", ["duels", "multileave", "challengers"])
def test_three_rankers(design):
    client = FakeClient()
    client.create("search", ["old", "new", "third"], design=design)
    for _ in range(30):
        first = mix(client, new=None, third=OLD[6:] + OLD[:6])
        pages = [mix(client, offset, first.seed, third=OLD[6:] + OLD[:6]) for offset in (0, 4, 8)]
        assert (pages[0].items, pages[0].impression) == (first.items, first.impression)
        assert sorted(item for page in pages for item in page.items) == sorted(OLD)


@pytest.mark.parametrize("seed", [None, 7, "s" * 256])
def test_over_http(http, seed):
    trial = Trial(http)
    first = trial.mix(rankings={"old": OLD, "new": None}, length=4, seed=seed)
    asked = {"rankings": {"old": OLD, "new": NEW}, "length": 4, "seed": first["seed"]}
    assert (trial.mix(**asked), first["failed"]) == (first, ["new"])
    assert trial.mix(**asked, offset=4)["items"] == OLD[4:8]
