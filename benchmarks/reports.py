"""What a large experiment costs a service, from its first report to an erasure, against the last release.

python benchmarks/reports.py [--only sqlite|redis] [--impressions 1000000]
Needs Linux, redis-server and the repository's history. CPU time is that of the service's job processes. Wall times and
latency need a quiet machine.
"""

import argparse
import itertools
import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory
from unittest.mock import patch

import httpx
import psutil
import released
from generated_log import SPAN
from harness import cpu, load, redis_server, tree

from interleave_service.launch import ServiceProcess
from service import create, fill, log_batches, report, searches, settled_cpu

Batches = list[tuple[str, bytes]]

ROUNDS = 3  # of what can be repeated; the least counts
QUESTIONS = {
    "a breakdown": {"by": "device"},
    "a segment's report": {"where": "device:phone"},
    "a query's report": {"query": "query 77"},
}


@contextmanager
def serving(store: str) -> Iterator[tuple[ServiceProcess, Path]]:
    """With the folder that holds its files. It renews no report by itself, so each step's work is its own."""
    with TemporaryDirectory() as folder, redis_server() if store == "redis" else nullcontext() as url:
        where = [url, "--archive", folder] if url else [f"{folder}/interleave.db"]
        with ServiceProcess(*where, "--watch-interval", "3600") as service:
            yield service, Path(folder)


def timed(service: ServiceProcess, step: Callable[[], object]) -> tuple[float, float]:
    """CPU and wall seconds."""
    before, started = cpu(service.pid) - cpu(service.pid, alone=True), time.perf_counter()
    step()
    return cpu(service.pid) - cpu(service.pid, alone=True) - before, time.perf_counter() - started


def peak_memory(service: ServiceProcess, is_done: Callable[[], bool]) -> float:
    """Of all its processes together, in GB."""
    peak = 0
    while not is_done():
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(process.memory_info().rss for process in tree(service.pid)))
        time.sleep(0.1)
    return peak / 1e9


def life_of_an_experiment(store: str, log: Batches, more: list[Batches]) -> dict[str, float]:
    found = {}

    def note(name: str, *rounds: tuple[float, float]) -> None:
        found[f"{name}, CPU s"], found[f"{name}, wall s"] = map(min, zip(*rounds))

    with serving(store) as (service, folder), ThreadPoolExecutor(2) as threads:
        large, pages = create(service, "large"), searches(create(service, "live").name)
        report(service, "live")  # it pays for the imports
        fill(service.store, large, log)
        settled_cpu(service)

        first = threads.submit(timed, service, lambda: report(service, "large"))
        memory = threads.submit(peak_memory, service, first.done)
        meanwhile = itertools.takewhile(lambda _: not first.done(), itertools.cycle(pages))
        latencies = load(service.port, meanwhile, b'"mixed"', pause=0.3)
        note("the first report", first.result())
        found["  its peak memory, GB"] = memory.result()
        found["  p99 of /mix meanwhile, ms"] = 1_000 * quantiles(latencies, n=100)[-1]
        beside = [path for name in ("*cache", "*facts") for path in folder.glob(f"{name}/**/*") if path.is_file()]
        found["disk beside the log and the archive, MB"] = sum(path.stat().st_size for path in beside) / 1e6

        rounds: dict[str, list[tuple[float, float]]] = {name: [] for name in ["the next report", *QUESTIONS]}
        for batches in more:
            fill(service.store, large, batches)
            for name in rounds:
                rounds[name].append(
                    timed(service, lambda name=name: report(service, "large", **QUESTIONS.get(name, {})))
                )
        for name, each in rounds.items():
            note(name, *each)

        def erase() -> None:
            httpx.delete(f"{service.url}/v1/units/user-5000", timeout=3_600, trust_env=False).raise_for_status()

        erasing = timed(service, erase)
        note("erasing a unit", erasing)
        after = timed(service, lambda: report(service, "large"))
        note("  with the report after it", (erasing[0] + after[0], erasing[1] + after[1]))
        last = report(service, "large")
    print(f"{last['counts']['impressions']:,} impressions, and a preference of {last['preference']:.6f}", flush=True)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["sqlite", "redis"])
    parser.add_argument("--impressions", type=int, default=1_000_000)
    options = parser.parse_args()
    size, start = options.impressions, time.time() - SPAN
    log, more = list(log_batches(size, start)), [list(log_batches(size // 100, start, 1 + at)) for at in range(ROUNDS)]
    with TemporaryDirectory() as folder:
        if (environment := released.unpack(Path(folder))) is None:
            sys.exit(f"commit {released.COMMIT} is not in this copy's history")
        for store in [options.only] if options.only else ["sqlite", "redis"]:
            with patch.dict(os.environ, environment):
                before = life_of_an_experiment(store, log, more)
            for name, now in life_of_an_experiment(store, log, more).items():
                ratio = before[name] / max(now, 0.01)
                print(f"{store}: {name}: {now:.2f} against {before[name]:.2f}; {ratio:.2f} times less", flush=True)


if __name__ == "__main__":
    main()
