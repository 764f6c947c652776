"""The host's own id of a search, on pages and on events."""

import pytest

from interleave import InputError
from interleave.client.testing import FakeClient
from interleave.protocol.messages import SentEvent
from tests.calls import RANKINGS, Trial


def test_the_client_logs_it_and_the_page_stays_the_same():
    client = FakeClient()
    client.create("s", ["old", "new"])
    plain, named = (client.mix("s", unit="u", rankings=RANKINGS, seed="x", search_id=id) for id in ("", 81))
    assert plain == named
    assert [each.search_id for each in client.impressions] == [None, "81"]
    client.click("s", item="b", search_id=81, position=2)
    client.event("click", experiment="s", search_id="81", item="b", position=2)
    client.click("s", "81", "b")
    first, retry, by_impression = client.events
    assert (first.search_id, first.impression) == ("81", None)
    assert first.id == retry.id == SentEvent("b", search_id=81).record(0).id != by_impression.id
    with pytest.raises(InputError, match="must name its experiment"):
        client.event("cart", search_id="81", item="b")
    with pytest.raises(InputError, match="search_id must be"):
        client.mix("s", unit="u", rankings=RANKINGS, search_id="x" * 257)


def test_two_orders_of_one_search_are_two():
    order = SentEvent("b", type="purchase", value=5, search_id="s")
    assert order.record(0).id != order.record(0).id


def test_over_http(http):
    trial = Trial(http)
    assert trial.mix(search_id=81, defer=True)["record"]["search_id"] == "81"
    receipt = trial.events({"search_id": 81, "item": "a"}, {"search_id": 81, "type": "cart"}, {"search_id": ""})
    assert receipt["accepted"] == 1
    assert [each["cause"][:17] for each in receipt["rejected"]] == ["an event needs an", "search_id must be"]
    assert http.post("/v1/events", json={"events": [{"type": "cart", "search_id": 1, "item": "a"}]}).json()["rejected"]
