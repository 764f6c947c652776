"""What mixing and the client cost their caller, as ratios within one run.

    python benchmarks/client.py

Times are the calling thread's CPU time, and each ratio is the median over rounds in which the cases take turns. The
last release runs this same file in a process of its own.
"""

import logging
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import chain
from pathlib import Path

import httpx
import released

import interleave
from interleave_service.launch import ServiceProcess

ROUNDS, CALLS = 41, 250
LOADS = [(5_000, 0, 21), (1_000, 1_000, 5), (200, 200, 5), (20, 20, 3)]  # pages, their rate or 0, rounds

Case = Callable[[], object]


class Failing(BaseHTTPRequestHandler):
    """It knows no method, so it answers 501."""

    def log_message(self, format: str, *args: object) -> None:
        pass


def ranking_pairs(length: int) -> list[dict[str, list[str]]]:
    """Two rankers' top `length` out of 1.5 times as many items, in unrelated orders."""
    chance = random.Random(length)
    items = [f"sku-{number:06}" for number in range(length * 3 // 2)]
    return [{"bm25": chance.sample(items, length), "dense": chance.sample(items, length)} for _ in range(CALLS)]


def merging(length: int, in_turns: bool) -> Case:
    pairs = [tuple(pair.values()) for pair in ranking_pairs(length)]
    if in_turns:
        return lambda: [list(dict.fromkeys(chain.from_iterable(zip(a, b))))[:length] for a, b in pairs]
    return lambda: [list(dict.fromkeys(a + b)) for a, b in pairs]


def mixing(length: int) -> Case:
    pairs = list(zip(ranking_pairs(length), map(str, range(CALLS))))
    return lambda: [interleave.mix(pair, length=length, seed=seed).items for pair, seed in pairs]


def serving(client: interleave.Client) -> Case:
    pairs = list(zip(ranking_pairs(10), map(str, range(CALLS))))

    def serve() -> None:
        pages = [client.mix("search", unit=unit, query="shoes", rankings=pair, length=10) for pair, unit in pairs]
        if pages[-1].reason != "mixed":
            sys.exit(f"the client stopped mixing: {pages[-1].reason}")

    return serve


def compare(label: str, case: Case, base: Case, target: float | None = None) -> None:
    report(label, [(microseconds(case), microseconds(base)) for _ in range(ROUNDS)], target)


def report(label: str, rounds: list[tuple[float, float]], target: float | None) -> None:
    ratio = statistics.median(ours / theirs for ours, theirs in rounds)
    ours, theirs = map(statistics.median, zip(*rounds))
    goal = "" if target is None else f"  target {target:g}: {verdict(ratio, target)}"
    print(f"{label:<48} {ours:6.1f} µs / {theirs:5.1f} µs = {ratio:5.2f}{goal}")


def verdict(measured: float, target: float) -> str:
    return "met" if measured <= target else "MISSED"


def microseconds(case: Case) -> float:
    start = time.thread_time()
    case()
    return (time.thread_time() - start) / CALLS * 1e6


def host(url: str, spool: str) -> None:
    """For each line of input, serve that many pages at that rate. Answers with the caller's and the process's µs."""
    pairs = ranking_pairs(10)
    with interleave.Client(url, strict=True, spool=spool, start_timeout=10) as client:
        for line in sys.stdin:
            pages, rate = map(int, line.split())
            caller, process = time.thread_time(), time.process_time()
            for unit in range(pages):
                page = client.mix("search", unit=str(unit), query="shoes", rankings=pairs[unit % CALLS], length=10)
                if rate:
                    time.sleep(1 / rate)
            caller = time.thread_time() - caller
            if not (client.flush(60) and page.reason == "mixed"):
                sys.exit("the client did not mix and deliver every page")
            print(caller / pages * 1e6, (time.process_time() - process) / pages * 1e6, flush=True)


def against_the_release(url: str, folder: Path) -> None:
    if (environment := released.unpack(folder / "release")) is None:
        sys.exit("the repository's history is needed for the comparison with the last release")
    with ExitStack() as stack:
        hosts = []
        for name, variables in (("ours", None), ("theirs", environment)):
            command = [sys.executable, __file__, url, str(folder / name)]
            started = subprocess.Popen(command, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            hosts.append(stack.enter_context(started))
        for pages, rate, rounds in LOADS:
            times = [[costs(each, pages, rate) for each in hosts] for _ in range(rounds)]
            load = f"{rate} pages a second" if rate else "flat out"
            for at, (whose, target) in enumerate([("caller", 2), ("process", 1)]):
                report(f"{whose} / last release, {load}", [(ours[at], theirs[at]) for ours, theirs in times], target)


def costs(process: "subprocess.Popen[str]", pages: int, rate: int) -> list[float]:
    assert process.stdin and process.stdout
    print(pages, rate, file=process.stdin, flush=True)
    return list(map(float, process.stdout.readline().split()))


def lone_records(client: interleave.Client, spool: Path) -> None:
    """A record's file goes once the service has answered that it is stored."""
    delays = []
    for unit in range(100):
        time.sleep(0.05)
        start = time.perf_counter()
        client.event("purchase", unit=unit, item="a")
        while has_records(spool):
            time.sleep(0.001)
        delays.append((time.perf_counter() - start) * 1e3)
    label, longest = "a lone record is stored: median, longest of 100", max(delays)
    print(f"{label:<48} {statistics.median(delays):6.1f} ms, {longest:.1f} ms  target 50: {verdict(longest, 50)}")


def has_records(spool: Path) -> bool:
    with suppress(FileNotFoundError):
        return any(path.stat().st_size for path in spool.glob("interleave-spool-*/*"))
    return False


def main() -> None:
    logging.disable()
    compare("mix of 10 / dict.fromkeys, lists in turns", mixing(10), merging(10, in_turns=True), 5)
    compare("mix of 10 / dict.fromkeys, lists end to end", mixing(10), merging(10, in_turns=False), 5)
    compare("mix of 100 / mix of 10", mixing(100), mixing(10), 12)
    with (
        tempfile.TemporaryDirectory() as folder,
        ServiceProcess(str(Path(folder, "log.db"))) as service,
    ):
        definition = {"name": "search", "rankers": ["bm25", "dense"]}
        httpx.post(f"{service.url}/v1/experiments", json=definition).raise_for_status()
        against_the_release(service.url, Path(folder))
        with interleave.Client(service.url, strict=True, spool=folder) as client:
            lone_records(client, Path(folder))
            case = serving(client)
            compare("client.mix / mix of 10", case, mixing(10))

            os.kill(service.pid, signal.SIGSTOP)
            try:
                compare("client.mix, service hung / mix of 10", case, mixing(10))
            finally:
                service.kill()
            compare("client.mix, service down / mix of 10", case, mixing(10))
            with HTTPServer(("127.0.0.1", service.port), Failing) as server:
                threading.Thread(target=server.serve_forever, daemon=True).start()
                compare("client.mix, service failing / mix of 10", case, mixing(10))
                server.shutdown()


if __name__ == "__main__":
    host(*sys.argv[1:]) if sys.argv[1:] else main()
