"""Each record that the service rejects is counted once, by its cause."""

import json
import time
from collections import Counter

from interleave_service.api.rejections import Thinning
from tests.calls import Trial, connect
from tests.client.stub import eventually


def drops(trial):
    lines = trial.http.get(f"{trial.path}/export?what=drops&format=jsonl").text.splitlines()
    return list({each["id"]: each for each in map(json.loads, lines)}.values())


def counted(trial):
    counts = Counter()
    for each in drops(trial):
        counts[each["cause"], each.get("type")] += each.get("events", 0) + each.get("impressions", 0)
    return counts


def test_a_retry_counts_once_however_it_is_batched(http):
    trial = Trial(http)
    click = {"impression": trial.mix()["impression"], "item": "a"}
    bad = [click | {"position": 0}] * 2 + [click | {"type": "cart", "time": "noon"}, click | {"type": 5}, 7]
    for batch in (bad, [*bad, click], bad[2:]):
        trial.events(*batch)
    trial.post("impressions", impressions=[{"v": 1}])
    assert counted(trial) == {
        ("bad position", "click"): 2,
        ("bad time", "cart"): 1,
        ("bad type", None): 1,
        ("bad record", None): 2,
    }
    counts = trial.report()["counts"]
    assert (counts["dropped_events"], counts["dropped_impressions"]) == (5, 1)


def test_times_in_any_unit_are_stored_as_seconds(http):
    trial, now = Trial(http), int(time.time())
    times = [now, now * 1000, str(now * 1000), now * 10**9, time.strftime("%FT%T", time.gmtime(now))]
    trial.events(*({"impression": "p", "item": number, "time": each} for number, each in enumerate(times)))
    lines = http.get(f"{trial.path}/export?what=events&format=jsonl").text.splitlines()
    assert [json.loads(line)["time"] for line in lines] == [now] * len(times)


def test_an_event_by_unit_counts_for_the_experiments_that_measure_it(http):
    metric = Trial(http, metrics=[{"event": "refund"}])
    guardrail = Trial(http, guardrails=[{"event": "refund"}], arms={"mixed": 1, "old": 1})
    neither = Trial(http)
    http.post("/v1/events", json={"events": [{"type": "refund", "unit": "u", "value": "much"}]})
    assert [counted(each) for each in (metric, guardrail, neither)] == [{("bad value", "refund"): 1}] * 2 + [{}]


def test_a_client_that_counts_its_own_rejections_is_left_to(http):
    trial = Trial(http)
    answer = http.post(f"{trial.path}/events", json={"events": [{}]}, headers={"user-agent": "interleave/2"})
    assert (len(answer.json()["rejected"]), drops(trial)) == (1, [])


def test_a_browser_is_told_apart_and_none_of_its_text_is_kept(service, command):
    with connect(service) as http:
        trial = Trial(http)
    admin, public = (
        command("keys", "create", role, "--store", service.store).split()[-1] for role in ("admin", "browser")
    )
    click = {"impression": "p", "item": "a", "position": 0}
    with connect(service, public) as browser, connect(service, admin) as trial.http:
        eventually(lambda: browser.get(trial.path).status_code == 403)
        for age in (1, 2):  # the next page sends a click again
            events = [click | {"age": age}, {"impression": "p", "item": "a", "type": "<script>"}]
            assert len(browser.post(f"{trial.path}/events", json={"events": events}).json()["rejected"]) == 2
        assert counted(trial) == {("browser: bad position", "click"): 1, ("browser: bad record", None): 1}


def test_a_flood_of_refusals_makes_few_records_and_a_count_within_a_hundredth():
    refused = Thinning()
    records = [count for _ in range(200_000) if (count := refused.due("group"))]
    assert records[:100] == [1] * 100
    assert len(records) < 900
    assert 198_000 <= sum(records) <= 200_000
