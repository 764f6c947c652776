"""The service on a real Redis: CPU per page, ingest and idling.

python benchmarks/service.py [--only mix|ingest|idle] [--impressions N]
Needs Linux and redis-server.
"""

import argparse
import random
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx
import msgspec
import redis
import zstandard
from generated_log import DEFINITION, SPAN, chunks, json_lines
from harness import cpu, load, redis_server, request, running, tree

from interleave.enrolment.assignment import Assignment
from interleave.experiment.definition import MIXED, Experiment
from interleave.records import batches
from interleave.records.record_types import SITE_KINDS, Impression
from interleave.serving.answering import serve
from interleave.serving.search import Search
from interleave_service.launch import ServiceProcess, free_port
from interleave_service.store import open_store
from interleave_service.store.experiments import log_name

EMPTY_APP = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.post("/empty")
async def empty():
    return {}
uvicorn.run(app, port=int(sys.argv[1]), access_log=False, log_level="warning", server_header=False)
"""
rng = random.Random(0)


def search() -> dict:
    """Two rankings of 15 out of a million items, with about three quarters in common."""
    pool = [f"sku-{number:06}" for number in rng.sample(range(10**6), 24)]
    other = sorted(pool, key=lambda item: pool.index(item) + rng.gauss(0, 6))
    rankings = {"old": pool[:15], "new": other[:15]}
    return {"unit": f"user-{rng.randrange(10**6)}", "query": f"query {rng.randrange(10**5)}", "rankings": rankings}


def logged(experiment: Experiment, count: int) -> list[Impression]:
    asked = (search() for _ in range(count))
    return [
        serve(
            experiment, Assignment(MIXED, 1), Search(each["unit"], each["query"], str(rng.random())), each["rankings"]
        ).record(time.time())
        for each in asked
    ]


def create(service: ServiceProcess, name: str) -> Experiment:
    response = httpx.post(
        f"{service.url}/v1/experiments", json={"name": name} | DEFINITION, timeout=60, trust_env=False
    )
    return msgspec.json.decode(response.content, type=Experiment)


def searches(name: str) -> list[bytes]:
    return [request(f"/v1/experiments/{name}/mix", msgspec.json.encode(search())) for _ in range(20_000)]


def measure_mix(service: ServiceProcess, store: redis.Redis) -> None:
    create(service, "mix")
    pages, port, rounds = searches("mix"), free_port(), []
    empties = [request("/empty", b"")] * len(pages)
    memory = store.info()["used_memory"]
    with running([sys.executable, "-c", EMPTY_APP, str(port)], port) as empty:
        for _ in range(5):
            costs = []
            for pid, *arguments in (
                (empty, port, iter(empties), b"{}"),
                (service.pid, service.port, iter(pages), b'"mixed"'),
            ):
                before = cpu(pid, alone=True)
                load(*arguments)
                costs.append((cpu(pid, alone=True) - before) / len(pages) * 1e6)
            rounds.append(costs)
    base, ours = map(median, zip(*rounds))
    ratio = median(ours / base for base, ours in rounds)
    print(f"/mix: {ours:.0f} µs of CPU, an empty FastAPI route {base:.0f} µs; median ratio {ratio:.2f}")
    print(f"Redis memory by /mix: {(store.info()['used_memory'] - memory) / (5 * len(pages)):.0f} bytes an impression")


def measure_ingest(service: ServiceProcess, store: redis.Redis) -> None:
    records = logged(create(service, "ingest"), 20_000)
    bodies = [
        zstandard.compress(msgspec.json.encode({"impressions": records[n : n + 500]})) for n in range(0, 20_000, 500)
    ]
    requests = [
        request("/v1/experiments/ingest/impressions", body, "content-encoding: zstd\r\n") for body in bodies
    ] * 20
    memory, before = store.info()["used_memory"], cpu(service.pid, alone=True)
    load(service.port, iter(requests), b'"accepted":500')
    count = 500 * len(requests)
    print(f"ingest, impressions in batches of 500: {count / (cpu(service.pid, alone=True) - before):,.0f} a CPU second")
    print(f"Redis memory in those batches: {(store.info()['used_memory'] - memory) / count:.0f} bytes an impression")
    clicks = [
        {"impression": each.id, "item": each.shown[0], "position": 1, "id": each.id, "time": each.time}
        for each in records
    ]
    bodies = [msgspec.json.encode({"events": clicks[n : n + 500]}) for n in range(0, 20_000, 500)]
    before = cpu(service.pid, alone=True)
    load(
        service.port, iter([request("/v1/experiments/ingest/events", body) for body in bodies] * 20), b'"accepted":500'
    )
    print(f"ingest, events in batches of 500: {count / (cpu(service.pid, alone=True) - before):,.0f} a CPU second")


def send(service: ServiceProcess, requests: list[bytes]) -> None:
    load(service.port, iter(requests), b'"rejected":[]')


def log_requests(name: str, impressions: int, seed: int = 0) -> dict[str, list[bytes]]:
    """A generated log that ends now, by kind, in compressed batches of 500."""
    requests = defaultdict(list)
    for chunk in chunks(impressions, time.time() - SPAN, seed):
        for kind, table in chunk.items():
            field = kind.removeprefix("site_")
            path = f"/v1/{field}" if kind in SITE_KINDS else f"/v1/experiments/{name}/{field}"
            lines = json_lines(table.drop_columns("time") if kind == "aliases" else table, kind == "impressions")
            for start in range(0, len(lines), 500):
                body = b'{"%s":[%s]}' % (field.encode(), b",".join(lines[start : start + 500]))
                requests[kind].append(request(path, zstandard.compress(body), "content-encoding: zstd\r\n"))
    return requests


def log_batches(impressions: int, start: float, seed: int = 0) -> Iterator[tuple[str, bytes]]:
    """A generated log as a store holds it, in batches of 500 with their kind."""
    for chunk in chunks(impressions, start, seed):
        for kind, table in chunk.items():
            lines = json_lines(table, True)
            yield from ((kind, batches.pack_lines(lines[at : at + 500])) for at in range(0, len(lines), 500))


def fill(url: str, experiment: Experiment, log: Iterable[tuple[str, bytes]]) -> None:
    """Straight into the store, so that ingest takes no time."""
    with closing(open_store(url)) as store:
        for kind, batch in log:
            store.append(log_name(None if kind in SITE_KINDS else experiment, kind), batch)


def in_turn(requests: dict[str, list[bytes]]) -> list[bytes]:
    """The kinds mingled, as they would arrive."""
    placed = [(at / len(batches), each) for batches in requests.values() for at, each in enumerate(batches)]
    return [each for _, each in sorted(placed)]


def report(service: ServiceProcess, name: str, **query: str) -> dict:
    address = f"{service.url}/v1/experiments/{name}/report"
    return httpx.get(address, params=query, timeout=3_600, trust_env=False).raise_for_status().json()


def settled_cpu(service: ServiceProcess) -> float:
    """The service's CPU time, once it has finished what it was doing in the background."""
    before, now = -1.0, cpu(service.pid)
    while now - before > 0.1:
        time.sleep(1)
        before, now = now, cpu(service.pid)
    return now


def measure_idle(impressions: int, seconds: float) -> None:
    """The site's events are those of a log of `impressions`; each experiment has 1,000 impressions of its own."""
    site = log_requests("", impressions)
    with TemporaryDirectory() as archive, redis_server() as url, ServiceProcess(url, "--archive", archive) as service:
        send(service, in_turn({kind: site[kind] for kind in SITE_KINDS}))
        for number in range(1, 51):
            name = create(service, f"idle{number}").name
            own = log_requests(name, 1_000, seed=number)
            send(service, own["impressions"] + own["events"])
            report(service, name)
            if number in (1, 50):
                before = settled_cpu(service)
                files = [path for path in Path(archive).rglob("*") if "site_events" in str(path) and path.is_file()]
                held, memory = (
                    sum(path.stat().st_size for path in files),
                    sum(p.memory_info().rss for p in tree(service.pid)),
                )
                print(f"{number} running: site events take {held:,} bytes, the processes {memory / 1e9:.2f} GB")
        time.sleep(seconds)
        print(f"50 running experiments, idle for {seconds:g} s: {(cpu(service.pid) - before) / seconds:.1%} of a core")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["mix", "ingest", "idle"])
    parser.add_argument("--impressions", type=int, default=5_000_000, help="whose site events the idle service holds")
    parser.add_argument("--idle-seconds", type=float, default=120)
    options = parser.parse_args()
    for name, measure in (("mix", measure_mix), ("ingest", measure_ingest)):
        if options.only in (None, name):
            with redis_server() as url, ServiceProcess(url) as service:
                measure(service, redis.Redis.from_url(url))
    if options.only in (None, "idle"):
        measure_idle(options.impressions, options.idle_seconds)


if __name__ == "__main__":
    main()
