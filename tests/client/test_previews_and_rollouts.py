"""What the client serves to preview units, and after a rollout."""

import pytest

from interleave import InputError
from interleave.client.testing import FakeClient
from interleave.experiment.definition import TESTER

OLD, NEW = list("abc"), list("xyz")
RANKINGS = {"old": OLD, "new": NEW}


def client_of(rankers=("old", "new"), on_exposure=None, changes=None, **fields):
    client = FakeClient(on_exposure=on_exposure)
    client.create("s", list(rankers), **fields)
    client.update("s", **changes or {})
    return client


@pytest.mark.parametrize("fields", [{"traffic": 0}, {"assignment": "host"}, {"method": "counterfactual"}])
@pytest.mark.parametrize("state", ["running", "paused", "stopped"])
def test_a_preview_unit_gets_its_page_whatever_the_state(state, fields):
    exposures = []
    preview = {"qa": "mixed", "pm": "new", "7": "old"}
    client = client_of(on_exposure=exposures.append, changes={"state": state}, preview=preview, **fields)
    pages = [client.mix("s", unit=unit, rankings=RANKINGS) for unit in ("qa", TESTER, "pm", 7)]
    assert [page.reason for page in pages] == ["preview"] * 4
    assert [page.items for page in pages[2:]] == [NEW, OLD]
    assert [each.rankings for each in client.previews[:2]] == [[OLD, NEW]] * 2
    assert [each.id for each in client.previews] == [page.impression for page in pages]
    assert client.impressions == exposures == []
    for record in client.previews:
        record.check(client.experiments["s"])


@pytest.mark.parametrize("design", ["duels", "multileave", "challengers"])
def test_previews_among_many_rankers(design):
    client = client_of("abc", design=design, preview={"qa": "mixed", "pm": "c"})
    rankings = {name: [f"{name}1", f"{name}2"] for name in "abc"}
    assert client.mix("s", unit="pm", rankings=rankings).items == ["c1", "c2"]
    assert len({item[0] for item in client.mix("s", unit="qa", rankings=rankings).items}) == 2
    for record in client.previews:
        record.check(client.experiments["s"])


def test_a_preview_is_the_page_that_the_unit_would_get_under_another_id():
    pages = [
        client_of(preview=preview).mix("s", unit="qa", rankings=RANKINGS, seed="x")
        for preview in ({}, {"qa": "mixed"}, {"qa": "new"})
    ]
    assert pages[0].items == pages[1].items
    assert len({page.impression for page in pages}) == 3


def test_a_preview_must_name_a_ranker():
    with pytest.raises(InputError, match=r"'mixed' or a ranker \(old, new\), not 'nwe'"):
        client_of(preview={"qa": "nwe"})


def rolled_out(share):
    return client_of(changes={"state": "stopped", "rollout": {"ranker": "new", "share": share}}, traffic=0.1)


def test_only_the_rolled_out_ranker_runs_and_nothing_is_logged():
    client, calls = rolled_out(1), []
    page = client.mix("s", unit="u", rankings={"old": lambda: calls.append("old"), "new": lambda: NEW}, exclude=["y"])
    assert (page.items, page.reason, page.impression, calls) == (["x", "z"], "rolled_out", None, [])
    assert client.impressions == client.previews == []


def test_the_control_is_its_fallback_for_the_whole_search():
    client = rolled_out(1)
    first = client.mix("s", unit="u", rankings={"old": lambda: OLD, "new": None}, length=2)
    second = client.mix("s", unit="u", rankings=RANKINGS, length=2, offset=2, seed=first.seed)
    assert (first.items + second.items, first.reason, first.failed) == (OLD, "ranker_failed", ["new"])


def test_a_larger_share_keeps_everyone_who_was_in():
    def served(share):
        client = rolled_out(share)
        pages = {unit: client.mix("s", unit=unit, rankings=RANKINGS) for unit in range(2_000)}
        assert all((page.reason, page.items) in [("rolled_out", NEW), ("stopped", OLD)] for page in pages.values())
        return {unit for unit, page in pages.items() if page.items == NEW}

    none, tenth, half = served(0), served(0.1), served(0.5)
    assert set() == none < tenth < half
    assert (len(tenth), len(half)) == (pytest.approx(200, abs=45), pytest.approx(1_000, abs=70))
