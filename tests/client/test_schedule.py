"""Serving duels on a schedule, through the clients and over HTTP."""

import json
from collections import Counter

import pytest
from scipy.stats import chisquare

from interleave import Client, InputError
from interleave.analysis import analyze
from interleave.client.testing import FakeAsyncClient, FakeClient
from interleave.experiment.definition import define
from interleave_service.launch import ServiceProcess
from interleave_service.store import open_store
from interleave_service.worker import webhook
from tests.analysis.test_leaderboard import by_strength, searches
from tests.calls import Trial, connect
from tests.client.test_duels import PAIRS, RANKINGS, fake, mixed, owners
from tests.servers import wait_until
from tests.traffic import experiment


def without(names):
    return {name: ranking for name, ranking in RANKINGS.items() if name not in names}


@pytest.mark.parametrize("kind", [FakeClient, FakeAsyncClient])
@pytest.mark.parametrize(("retired", "reason"), [("a", "mixed"), ("ac", "mixed"), ("abd", "last_one_left")])
def test_a_retired_ranker_is_neither_called_nor_needed(kind, retired, reason):
    client, called = fake(kind), set()
    client.update("x", retired=list(retired))
    rankers = {name: lambda name=name: called.add(name) or RANKINGS[name] for name in RANKINGS}
    for seed in [None, *range(20)]:
        page = mixed(client, rankings=rankers, seed=seed)
        assert (page.reason, bool(page.impression)) == (reason, True)
        assert mixed(client, rankings=without(retired), seed=page.seed).items == page.items
        client.impressions[-1].check(client.experiments["x"])
    assert called == set(without(retired))


def test_pairs_meet_by_their_weights_and_few_searches_move():
    client, weights = fake(), [1, 1, 1, 0.25, 0.25, 0]
    client.update("x", schedule=weights)
    before = [owners(mixed(client, rankings=RANKINGS, seed=seed).items) for seed in range(1_400)]
    counts = Counter(before)
    assert set(counts) == set(PAIRS[:5])
    assert chisquare([counts[pair] for pair in PAIRS[:5]], [400 * each for each in weights[:5]]).pvalue > 0.01
    client.update("x", retired=["d"])
    for seed, pair in enumerate(before):
        assert "d" in pair or owners(mixed(client, rankings=RANKINGS, seed=seed).items) == pair


def test_later_pages_keep_their_pair_when_the_schedule_moves():
    client = fake()
    first = [mixed(client, rankings=RANKINGS, length=2) for _ in range(30)]
    client.update("x", retired=list("abc"))
    for page in first:
        assert owners(mixed(client, rankings=RANKINGS, length=2, offset=2, seed=page.seed).items) == owners(page.items)


def test_only_duels_retire():
    assert (fake().experiments["x"].retire, fake(design="multileave").experiments["x"].retire) == (True, False)
    with pytest.raises(InputError, match="only in the design duels"):
        define(name="x", rankers=list("abc"), design="multileave", retire=True)


def test_a_report_moves_the_schedule_and_callers_that_are_behind_still_log(shared_service, http, tmp_path):
    trial, fixed = Trial(http, rankers=list("abcd")), Trial(http, rankers=list("abcd"), retire=False)
    with Client(shared_service.url, strict=True, spool=tmp_path, start_timeout=10, refresh_interval=200) as behind:
        for each in (trial, fixed):
            each.send(searches(each.experiment, range(2_000), by_strength(a=1, b=1, c=30, d=30)))
            each.report()
        assert set(http.get(trial.path).json()["retired"]) == {"a", "b"}
        assert http.get(fixed.path).json()["retired"] == []
        assert http.post("/v1/experiments", json=trial.fields).status_code == 200
        assert http.post("/v1/experiments", json=trial.fields | {"retire": False}).status_code == 409

        assert trial.post("rankers", unit="u").json()["rankers"] == ["c", "d"]
        assert owners(trial.mix(rankings=RANKINGS)["items"]) == ("c", "d")
        page = trial.mix(rankings=without("cd"), seed="asked before")
        assert (owners(page["items"]), page["reason"]) == (("a", "b"), "mixed")
        assert trial.post("mix", unit="u", rankings=without("abc")).status_code == 422
        pages = [behind.mix(trial.name, unit=unit, rankings=RANKINGS) for unit in range(40)]
        assert any("a" in owners(page.items) for page in pages)
        assert behind.flush()
        assert behind.refresh()
        assert owners(behind.mix(trial.name, unit="u", rankings=without("ab")).items) == ("c", "d")
    report = trial.report()
    assert (report["counts"]["impressions"], report["health"]) == (2_043, [])


def test_the_schedule_moves_unasked_pauses_nothing_and_survives_a_restart(tmp_path):
    store = str(tmp_path / "store.db")
    with ServiceProcess(store, "--watch-interval", "0.2") as service, connect(service) as http:
        trial = Trial(http, rankers=list("abc"), auto_pause=True)
        trial.send(searches(trial.experiment, range(900), by_strength(a=1, b=20, c=400)))
        wait_until(lambda: len(http.get(trial.path).json()["retired"]) == 2)
    with ServiceProcess(store) as service, connect(service) as trial.http:
        page = trial.mix(rankings={"c": RANKINGS["c"]})
        assert (page["items"], page["reason"]) == (RANKINGS["c"], "last_one_left")
        report = trial.report()
        assert (report["winner"], report["state"], report["counts"]["impressions"]) == ("c", "running", 901)


def test_a_retirement_is_announced_once(tmp_path):
    store, exp = open_store(str(tmp_path / "store.db")), experiment(rankers=list("abc"))
    report = analyze(exp, searches(exp, range(900), by_strength(a=1, b=9, c=9))).to_dict()
    for _ in range(2):
        webhook.announce(store, exp, report)
    state = webhook.STATE.read(store)
    data = json.loads(state.waiting[exp.id].body)["data"]
    assert (state.announced[exp.id][0], data["verdict"]) == (1, "undecided")
    assert (data["retired"], data["between"]) == (["a"], ["b", "c"])
