"""From `/mix` to the report on the Redis store, with and without an installed server."""

import pytest

from interleave_service.launch import ServiceProcess
from tests.calls import Trial, connect
from tests.servers import FakeRedis, RedisServer


@pytest.mark.parametrize("name", ["fakeredis", "redis-server", "valkey-server"])
def test_pages_and_clicks_give_a_winner(name, tmp_path):
    fake = name == "fakeredis"
    with (
        FakeRedis(tmp_path) if fake else RedisServer(tmp_path, name=name) as server,
        ServiceProcess(server.url, *["--accept-data-loss"] * fake) as service,
        connect(service) as http,
    ):
        trial = Trial(http)
        pages = [trial.mix(f"u{n}", seed=n) for n in range(300)]
        trial.events(
            *({"impression": p["impression"], "item": "f", "position": p["items"].index("f") + 1} for p in pages)
        )
        report = trial.report()
    assert (report["winner"], report["counts"]["impressions"], report["counts"]["events"]) == ("new", 300, 300)
