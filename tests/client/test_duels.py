"""The design duels, through the clients and over HTTP."""

import asyncio
from collections import Counter
from itertools import chain, combinations

import pytest
from scipy.stats import chisquare

from interleave import Client
from interleave.client.testing import FakeAsyncClient, FakeClient
from interleave.records.record_types import as_sent
from tests.calls import Trial

RANKINGS = {name: [f"{name}{rank}" for rank in range(6)] for name in "abcd"}
PAIRS = list(combinations("abcd", 2))


def fake(kind=FakeClient, **fields):
    client = kind()
    client.create("x", list(RANKINGS), **fields)
    return client


def owners(items):
    return tuple(sorted({item[0] for item in items}))


def mixed(client, **search):
    page = client.mix("x", unit="u", **search)
    return asyncio.run(page) if asyncio.iscoroutine(page) else page


def seed_of(pair):
    return next(seed for seed in range(99) if owners(mixed(fake(), rankings=RANKINGS, seed=seed).items) == pair)


@pytest.mark.parametrize("kind", [FakeClient, FakeAsyncClient])
def test_only_the_two_that_meet_are_called_and_logged(kind):
    client, called = fake(kind), []
    rankers = {name: lambda name=name: called.append(name) or RANKINGS[name] for name in RANKINGS}
    for seed in range(30):
        called.clear()
        page = mixed(client, rankings=rankers, seed=seed)
        assert tuple(sorted(called)) == owners(page.items) == client.impressions[-1].rankers(client.experiments["x"])
        assert mixed(client, rankings={name: RANKINGS[name] for name in called}, seed=seed).items == page.items


def test_one_unit_meets_every_pair_and_order_equally_often():
    client = fake()
    pages = [mixed(client, rankings=RANKINGS, seed=seed, length=2).items for seed in range(2_400)]
    counts = Counter(map(tuple, pages))
    assert len(counts) == 2 * len(PAIRS)
    assert chisquare(list(counts.values())).pvalue > 0.01


def test_later_pages_keep_their_pair():
    client = fake()
    for seed in range(20):
        pages = [mixed(client, rankings=RANKINGS, seed=seed, length=2, offset=offset).items for offset in (0, 2, 4)]
        assert list(chain(*pages)) == mixed(client, rankings=RANKINGS, seed=seed).items


@pytest.mark.parametrize("kind", [FakeClient, FakeAsyncClient])
@pytest.mark.parametrize(
    ("pair", "failed", "shown", "logged"),
    [("bc", "b", "c", True), ("bc", "bc", "a", False), ("bc", "abc", "d", False), ("ad", "ad", "b", False)],
)
def test_failed_rankers_leave_a_full_page(kind, pair, failed, shown, logged):
    page = mixed(fake(kind), rankings=RANKINGS | dict.fromkeys(failed), seed=seed_of(tuple(pair)))
    assert (page.items, page.reason, bool(page.impression)) == (RANKINGS[shown], "ranker_failed", logged)


def test_over_http_the_pair_can_be_asked_for_and_is_enough(http):
    trial, met = Trial(http, rankers=list(RANKINGS)), set()
    for seed in [None, *range(25)]:
        asked = trial.post("rankers", unit="u", query=7, seed=seed).json()
        pair, search = asked["rankers"], {"query": 7, "seed": asked["seed"]}
        page = trial.mix(rankings={name: RANKINGS[name] for name in pair}, **search)
        assert (owners(page["items"]), page) == (tuple(pair), trial.mix(rankings=RANKINGS, **search))
        met.add(tuple(pair))
    assert met == set(PAIRS)

    others = {name: ranking for name, ranking in RANKINGS.items() if name not in pair}
    refusal = trial.post("mix", unit="u", rankings=others, **search)
    assert (refusal.status_code, f"between {pair[0]} and {pair[1]}" in refusal.text) == (422, True)
    page = trial.mix(rankings=others | dict.fromkeys(pair), **search)
    assert (page["items"], page["impression"]) == (others[min(others)], None)
    trial.patch(state="paused")
    assert trial.post("rankers", unit="u").json()["rankers"] == ["a"]


@pytest.mark.parametrize("design", ["multileave", "challengers"])
def test_the_rankers_named_are_enough_in_the_other_designs(http, design):
    trial = Trial(http, rankers=list(RANKINGS), design=design, arms={"mixed": 1, "c": 1}, traffic=0.7)
    for unit in range(12):
        needed = trial.post("rankers", unit=unit, seed="s").json()["rankers"]
        assert trial.mix(unit, {name: RANKINGS[name] for name in needed}, seed="s") == trial.mix(
            unit, RANKINGS, seed="s"
        )


@pytest.mark.parametrize(
    ("rankers", "asked", "stored"),
    [("abc", {}, "duels"), ("ab", {}, "duels"), ("ab", {"design": "duels"}, "duels")]
    + [("abc", {"design": design}, design) for design in ("multileave", "challengers")],
)
def test_an_experiment_keeps_its_design(http, rankers, asked, stored):
    trial = Trial(http, rankers=list(rankers), **asked)
    for fields in (trial.fields, {name: value for name, value in trial.fields.items() if name != "design"}):
        again = http.post("/v1/experiments", json=fields)
        assert (again.status_code, again.json()["design"]) == (200, stored)


@pytest.mark.parametrize(
    ("design", "baseline", "accepted"), [("duels", 1, 1), ("duels", 2, 0), ("duels", -1, 0), ("challengers", 1, 0)]
)
def test_a_record_must_name_a_pair_that_meets(http, design, baseline, accepted):
    client = fake()
    mixed(client, rankings=RANKINGS, seed=seed_of(("b", "c")))
    (record,) = as_sent(client.impressions)["impressions"]
    trial = Trial(http, rankers=list(RANKINGS), design=design)
    assert trial.post("impressions", impressions=[record | {"baseline": baseline}]).json()["accepted"] == accepted


def test_the_client_mixes_duels_of_a_service(shared_service, http, tmp_path):
    trial = Trial(http, rankers=list(RANKINGS))
    with Client(shared_service.url, strict=True, spool=tmp_path, start_timeout=10) as client:
        assert client.mix(trial.name, unit="u", rankings=RANKINGS).reason == "mixed"
        assert client.flush()
