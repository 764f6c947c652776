import logging
import pickle
import subprocess
import sys
from collections import Counter, deque
from datetime import UTC, datetime
from decimal import Decimal
from operator import itemgetter

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from interleave import InputError
from interleave.base import limits
from interleave.client.arguments import check_loggable
from interleave.client.testing import FakeClient
from interleave.enrolment.assignment import assign
from interleave.experiment.definition import create, define
from interleave.records.record_types import Impression
from interleave.serving.answering import check_depth, serve
from interleave.serving.search import Search
from tests.client.stub import RANKINGS

CALL = {"unit": "u1", "rankings": RANKINGS, "length": 4}


def fake(strict=True, on_exposure=None, **fields):
    client = FakeClient(strict=strict, on_exposure=on_exposure)
    client.create("search", **{"rankers": list(RANKINGS), **fields})
    return client


def test_the_record_replays_the_page():
    client = fake()
    page = client.mix("search", **CALL, query="shoes", context={"device": "phone"}, time=1000)
    (record,) = client.impressions
    assert (page.reason, sorted(page.items)) == ("mixed", list("abef"))
    assert record.mix(client.experiments["search"]).items == page.items
    assert (record.id, record.query, record.time, record.context) == (
        page.impression,
        "shoes",
        1000,
        {"device": "phone"},
    )


def test_later_pages_continue_the_draft_and_new_searches_get_new_coins():
    client = fake()
    first = client.mix("search", **CALL)
    second = client.mix("search", **CALL, offset=4, seed=first.seed)
    assert first.items + second.items == client.mix("search", **CALL | {"length": 6}, seed=first.seed).items
    assert len({client.mix("search", **CALL, seed=seed).impression for seed in [None, ""] * 100}) == 200


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"state": "paused"}, "paused"), ({"state": "stopped"}, "stopped"), ({"traffic": 0.0}, "not_enrolled")],
)
def test_outside_the_experiment_the_control_keeps_its_filters_and_nothing_is_logged(change, reason):
    client = fake()
    client.update("search", **change)
    page = client.mix("search", **CALL | {"rankings": dict(reversed(RANKINGS.items()))}, exclude=["a"], pinned={2: "z"})
    client.click("search", page.impression, "b")
    client.event("cart", experiment="search", impression=page.impression, item="b")
    assert (page.items, page.impression, page.reason) == (list("bzcd"), None, reason)
    assert not client.enrolled("search", "u1")
    assert client.impressions == client.events == []


def test_enrolled_agrees_with_mix():
    client = fake(traffic=0.3)
    enrolled = [client.enrolled("search", unit) for unit in range(300)]
    assert client.impressions == []
    assert enrolled == [client.mix("search", **CALL | {"unit": unit}).reason == "mixed" for unit in range(300)]
    assert 60 < sum(enrolled) < 120


MISTAKES = [
    ({"unit": ""}, "unit must have"),
    ({"unit": None}, "unit must be"),
    ({"unit": "u" * 257}, "unit must have"),
    ({"unit": "\ud800"}, "surrogate"),
    ({"query": b"shoes"}, "query must be"),
    ({"query": "q" * 2001}, "query must be a text of at most 2,000"),
    ({"query": "\ud800"}, "surrogate"),
    ({"seed": 1.5}, "seed must be"),
    ({"arm": "mixed"}, "arm is only"),
    ({"context": {"device": ["phone"]}}, "context must"),
    ({"context": {"device": "\ud800"}}, "context must"),
    ({"context": dict.fromkeys(map(str, range(21)), "")}, "context must"),
    ({"time": 1.7e11}, "time takes"),
    ({"deadline": None}, "deadline must be"),
    ({"length": "4"}, "length must be"),
    ({"pinned": {0: "z"}}, "pinned must"),
    ({"rankings": list("abcdef")}, "rankings must map"),
    ({"rankings": {"bm25": list("abcdef")}}, "lacks the ranker 'dense'"),
    ({"rankings": {"old": list("abcdef"), "dense": ["z"]}}, "lacks the ranker 'bm25'"),
    *(
        ({"rankings": RANKINGS | {"dense": ranking}}, cause)
        for ranking, cause in [
            ([""], "an id is a string of 1 to 256"),
            (["x" * 257], "an id is a string of 1 to 256"),
            (["\udc00"], "surrogate"),
            ([None], "string or an integer"),
            ({"a", "b"}, "no order"),
            ("abc", "list of ids"),
        ]
    ),
]


@pytest.mark.parametrize(("mistake", "cause"), MISTAKES)
def test_a_mistake_serves_the_control_and_is_logged_once_or_raises_under_strict(mistake, cause, caplog):
    client = fake(strict=False)
    for _ in range(3):
        page = client.mix("search", **CALL | mistake)
        assert (page.items, page.impression, page.reason) == (list("abcd"), None, "error")
    assert client.impressions == []
    assert [(record.levelno, cause in record.getMessage()) for record in caplog.records] == [(logging.ERROR, True)]
    with pytest.raises(ValueError, match=cause):
        fake().mix("search", **CALL | mistake)


def test_a_later_page_without_a_seed_is_the_controls_later_page():
    page = fake(strict=False).mix("search", **CALL, offset=4)
    assert (page.items, page.reason) == (["e", "f"], "error")


def test_a_fallback_reads_iterators_again_and_keeps_excluding():
    rankings = {"bm25": iter([1, 2.5, 3, 4]), "dense": iter([4, 3])}
    page = fake(strict=False).mix("search", unit="u", rankings=rankings, length=3, exclude=iter(["3"]))
    assert (page.items, page.reason) == ([1, 2.5, 4], "error")


ids = st.sampled_from(["a", "b", "c", "", "é", "\ud800", "x" * limits.ID_LENGTH, "x" * (limits.ID_LENGTH + 1)])
rankings = st.lists(ids, max_size=3) | st.sampled_from([1000, 1001]).map(lambda size: list(map(str, range(size))))


@settings(max_examples=200)
@given(
    rankings,
    rankings,
    st.sampled_from([None, 2, 1000, 1001]),
    st.sampled_from([0, 0, 1]),
    st.sampled_from(["", "q" * 2000, "q" * 2001]),
    st.dictionaries(st.integers(1, 3), ids, max_size=1),
)
def test_a_page_is_loggable_exactly_when_its_record_is_valid(a, b, length, offset, query, pinned):
    experiment = create(define(name="x", rankers=["a", "b"], salt="s"))
    search = Search("u", query, "seed", length, offset, None, pinned)
    served = serve(experiment, assign(experiment, "u"), search, {"a": a, "b": b})
    try:
        msgspec.json.decode(msgspec.json.encode(served.record(0)), type=Impression).check(experiment)
    except ValueError:
        with pytest.raises(ValueError):
            check_depth(served)
            check_loggable(served)
    else:
        check_depth(served)
        check_loggable(served)


def test_the_hosts_objects_come_back_as_they_were():
    old, new = ([{"id": id, "from": name} for id in ids] for name, ids in [("old", [1, 2, 3, 5]), ("new", [4, 2, 3])])
    advert, client = {"id": 9}, fake()
    call = {"rankings": {"bm25": old, "dense": new}, "key": itemgetter("id"), "exclude": [old[2]], "length": 4}
    page = client.mix("search", unit="u", **call, pinned={1: advert})
    assert sorted(map(id, page.items)) == sorted(map(id, [advert, old[0], new[0], old[1]]))
    assert client.impressions[0].rankings == [["1", "2", "5"], ["4", "2"]]
    assert client.mix("unknown", unit="u", **call, pinned={1: 5}).items == [old[3], old[0], old[1]]


def test_a_key_that_raises_still_gives_a_page():
    items = [{"id": 1}, {}, {"id": 3}, {"id": 4}]
    rankings = {"bm25": items, "dense": items}
    page = fake(strict=False).mix("search", unit="u", rankings=rankings, key=itemgetter("id"), exclude=[3])
    assert (page.items, page.reason) == ([{"id": 1}, {}, {"id": 4}], "error")


@pytest.mark.parametrize("experiment", ["search", "unknown"])
@pytest.mark.parametrize("kind", [list, tuple, deque, iter, np.array, lambda items: dict(enumerate(items)).values()])
def test_the_key_applies_to_any_kind_of_exclude(kind, experiment):
    items = [{"id": number} for number in range(4)]
    rankings = {"bm25": items, "dense": items}
    page = fake().mix(experiment, unit="u", rankings=rankings, key=itemgetter("id"), exclude=kind(items[1:3]))
    assert page.items == [{"id": 0}, {"id": 3}]


@pytest.mark.parametrize("kind", [iter, np.array, deque])
@pytest.mark.parametrize("fault", [{"unit": ""}, {"length": 3.0}, {"rankings": {"bm25": list("abcde")}}])
def test_a_page_after_an_error_still_excludes(kind, fault):
    call = {"unit": "u", "rankings": dict.fromkeys(RANKINGS, tuple("abcde")), "length": 3, **fault}
    page = fake(strict=False).mix("search", **call, exclude=kind(["a", "c"]))
    assert (page.items, page.reason) == (list("bde"), "error")


def test_an_exclude_that_cannot_be_read_gives_the_control():
    class Unreadable:
        def __iter__(self):
            raise OSError("the database is down")

    page = fake(strict=False).mix("search", **CALL, exclude=Unreadable())
    assert (page.items, page.reason) == (RANKINGS["bm25"][:4], "error")


def test_a_deferred_page_is_logged_when_shown_and_as_it_was_mixed():
    exposures = []
    client = fake(on_exposure=exposures.append)
    rankings, pinned, context = {"bm25": list("abc"), "dense": []}, {1: "z"}, {"device": "phone"}
    page = client.mix("search", unit="u", rankings=rankings, pinned=pinned, context=context, defer=True)
    assert client.impressions == exposures == []
    for mutable in (rankings["bm25"], pinned, context, page.items):
        mutable.clear()
    client.shown(pickle.loads(pickle.dumps(page)), time=datetime(2026, 1, 1, tzinfo=UTC))
    (record,) = client.impressions
    assert record.mix(client.experiments["search"]).items == list("zabc")
    assert (record.context, record.time) == ({"device": "phone"}, 1_767_225_600)
    assert [(e.experiment, e.unit, e.arm, e.impression) for e in exposures] == [("search", "u", "mixed", record.id)]


def test_a_failing_exposure_callback_leaves_the_page_mixed_and_logged():
    client = fake(strict=False, on_exposure=lambda exposure: 1 / 0)
    assert client.mix("search", **CALL).impression == client.impressions[0].id


@pytest.mark.parametrize(("design", "ran_per_unit"), [("multileave", 10), ("challengers", 2)])
def test_ten_rankers(design, ran_per_unit):
    names, ran = [f"r{number}" for number in range(10)], []
    client = fake(rankers=names, design=design)
    rankings = {name: lambda name=name: ran.append(name) or [f"{name}-{n}" for n in range(10)] for name in names}
    for unit in range(60):
        page = client.mix("search", unit=unit, rankings=rankings, length=10, deadline=10)
        assert set(Counter(item[:2] for item in page.items).values()) == {10 // ran_per_unit}
        client.impressions[-1].check(client.experiments["search"])
    assert (len(ran), set(ran)) == (60 * ran_per_unit, set(names))


def test_repeated_clicks_are_one_event_and_equal_orders_are_two():
    client = fake()
    for _ in range(2):
        client.click("search", "i1", 42, position=np.int64(3))
        client.event("purchase", unit=7, item=42, value=Decimal("9.50"))
    client.event("purchase", unit=7, item=42, id=1001, time=5)
    client.alias("guest", 7)
    client.alias("7", 7)
    click, order, click_again, order_again, own = client.events
    assert click.id == click_again.id
    assert order.id != order_again.id
    assert (click.item, click.position, order.unit, order.value, own.id, own.time) == ("42", 3, "7", 9.5, "1001", 5)
    assert [(alias.guest, alias.account) for alias in client.aliases] == [("guest", "7")]


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (lambda client: client.click("search", "i", ""), "item"),
        (lambda client: client.click("search", "i", "a", position=0), "position"),
        (lambda client: client.click("../keys", "i", "a"), "no experiment can be named"),
        (lambda client: client.event("purchase", item="a"), "an impression or a unit"),
        (lambda client: client.event("purchase", unit="u", item="a", value=float("nan")), "value"),
        (lambda client: client.event("purchase", unit="\ud800", item="a"), "surrogate"),
        (lambda client: client.event("cart", impression="i", item="a"), "name its experiment"),
        (lambda client: client.event("click", unit="u", item="a"), "name its experiment"),
        (lambda client: client.alias("", "a"), "guest"),
    ],
)
def test_a_bad_event_is_refused_at_once(log, cause, caplog):
    client = fake(strict=False)
    log(client)
    assert client.events == client.aliases == []
    assert cause in caplog.text
    with pytest.raises(InputError, match=cause):
        log(fake())


def test_the_client_imports_nothing_heavy(stub):
    program = f"""
import sys, interleave, interleave.client.testing
with interleave.Client({stub.url!r}, start_timeout=10) as client:
    page = client.mix("search", unit="u", rankings={RANKINGS})
    client.click("search", page.impression, "a")
    print(page.reason, client.flush(), {{"numpy", "scipy", "duckdb", "fastapi", "redis"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "mixed True set()\n"
