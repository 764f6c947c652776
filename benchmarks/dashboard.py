"""The dashboard as it grows: the list with many experiments, the page of a large one, and its segments and queries.

python benchmarks/dashboard.py [--only list|page] [--experiments 200] [--impressions 5000000]
Needs Linux and redis-server. Costs are CPU time in all of the service's processes.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from tempfile import TemporaryDirectory

import httpx
from generated_log import SPAN
from harness import cpu, redis_server

from interleave.records.record_types import SITE_KINDS
from interleave_service.dashboard.overview import ROWS
from interleave_service.launch import ServiceProcess
from service import create, fill, in_turn, log_batches, log_requests, report, send, settled_cpu

SMALL = 1_000
ROUNDS = 5
REPEATS = 20  # of a cheap page, as the kernel counts CPU time in hundredths of a second
NARROWED = {"the segments by device": "by=device", "a segment": "where=device:phone", "a query": "query=query+7"}


@contextmanager
def quiet_service() -> Iterator[tuple[ServiceProcess, str]]:
    """With the address of its store. It renews no report by itself, which would count towards a page."""
    with (
        TemporaryDirectory() as archive,
        redis_server() as url,
        ServiceProcess(url, "--archive", archive, "--watch-interval", "3600") as service,
    ):
        yield service, url


def add_small(service: ServiceProcess, name: str) -> None:
    create(service, name)
    own = log_requests(name, SMALL, seed=1)
    send(service, in_turn({kind: own[kind] for kind in own if kind not in SITE_KINDS}))


def costs(cases: dict[str, tuple[ServiceProcess, str, str]], repeats: int) -> dict[str, float]:
    """The median for each service, path and text that its answer must hold. They take turns, to meet the same load."""
    rounds: dict[str, list[float]] = {name: [] for name in cases}
    with httpx.Client(timeout=3_600, trust_env=False) as http:
        for _ in range(1 + ROUNDS):
            for name, (service, path, expected) in cases.items():
                before = cpu(service.pid)
                for _ in range(repeats):
                    if expected not in http.get(service.url + path).raise_for_status().text:
                        raise RuntimeError(f"{path} does not show {expected!r}")
                rounds[name].append((cpu(service.pid) - before) / repeats)
    return {name: median(each[1:]) for name, each in rounds.items()}


def show(found: dict[str, float]) -> None:
    base = next(iter(found.values()))
    for name, cost in found.items():
        print(f"{name}: {1000 * cost:,.1f} CPU ms, {cost / base:.2f} times the first", flush=True)


def measure_list(count: int) -> None:
    with quiet_service() as (one, _), quiet_service() as (many, _):
        add_small(one, "small")
        for number in range(count):
            add_small(many, f"small{number}")
        report(one, "small")
        for number in range(count)[-ROWS:]:  # the newest come first
            report(many, f"small{number}")
        shown = f"{SMALL:,} impressions"
        show(costs({"the list of 1": (one, "/", shown), f"the list of {count}": (many, "/", shown)}, REPEATS))


def measure_page(impressions: int) -> None:
    with quiet_service() as (service, url):
        fill(url, create(service, "large"), log_batches(impressions, time.time() - SPAN - 8 * 86_400))  # all settled
        size = f"{report(service, 'large')['counts']['impressions']:,}"
        settled_cpu(service)
        with quiet_service() as (other, _):
            add_small(other, "small")
            report(other, "small")
            pages = {f"{SMALL:,}": (other, "/experiments/small"), size: (service, "/experiments/large")}
            show(costs({f"the page of {shown}": (*page, shown) for shown, page in pages.items()}, REPEATS))
        cases = {name: (service, f"/experiments/large?{query}", 'id="summary"') for name, query in NARROWED.items()}
        show(costs(cases, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["list", "page"])
    parser.add_argument("--experiments", type=int, default=200)
    parser.add_argument("--impressions", type=int, default=5_000_000)
    options = parser.parse_args()
    if options.only != "page":
        measure_list(options.experiments)
    if options.only != "list":
        measure_page(options.impressions)


if __name__ == "__main__":
    main()
