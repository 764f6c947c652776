"""The check's time over HTTP as its log grows, with the log in SQLite, in Redis and just archived.

python benchmarks/check.py
Needs redis-server.
"""

import subprocess
import sys
import time
from tempfile import TemporaryDirectory

from generated_log import SPAN
from harness import redis_server

from interleave import Admin
from interleave_service.launch import ServiceProcess
from service import create, fill, log_batches

SIZES = (25_000, 400_000)


def measure(place: str, store: str, archive: str | None = None) -> None:
    with ServiceProcess(store, "--watch-interval", "3600") as service:
        for size in SIZES:
            fill(store, create(service, f"log{size}"), log_batches(size, time.time() - SPAN))
    options = ["--archive", archive] if archive else []
    if archive:
        command = [sys.executable, "-m", "interleave_service", "archive", "--store", store, *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    with ServiceProcess(store, "--watch-interval", "3600", *options) as service, Admin(service.url) as admin:
        for size in SIZES:
            seconds = []
            for _ in range(5):
                began = time.perf_counter()
                admin.check(f"log{size}")
                seconds.append(time.perf_counter() - began)
            print(f"{place}, {size:,} impressions: first {seconds[0]:.2f} s, best {min(seconds):.2f} s", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        measure("SQLite", f"{folder}/interleave.db")
    with redis_server() as url:
        measure("Redis", url)
    with redis_server() as url, TemporaryDirectory() as folder:
        measure("The archive", url, folder)
