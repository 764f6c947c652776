"""kill -9 at random moments leaves the report as it would have been. INTERLEAVE_KILLS sets how often."""

import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from interleave import InputError
from interleave.analysis.cluster import runner
from interleave.analysis.steps import credited
from interleave.records.folders import Folder
from interleave_service.launch import ServiceProcess
from interleave_service.worker import chunks
from tests.calls import Trial, connect
from tests.servers import wait_until
from tests.traffic import traffic
from tests.worker.shop import Shop, text_in

KILLS = int(os.environ.get("INTERLEAVE_KILLS", 1))

# Compacts, merges, archives and reports in small steps without a pause, so that a kill falls inside one of them.
COMPACTOR = """
import sys, time
from interleave.analysis.steps import credited
from interleave_service.cli.sources import storage_of
from interleave_service.worker import housekeeping, lease, reports
from interleave_service.worker import chunks
lease.SECONDS, chunks.CHUNK_BYTES, credited.PARTITION_ROWS = 1.5, 2_000, 100
with storage_of(sys.argv[1]) as storage:
    with storage.changing():
        print(flush=True)
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        reports.Reports(storage).report("search")
        housekeeping.move_to_archive(storage)
        storage.cache.clear()
"""


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 8_000)
    monkeypatch.setattr(credited, "PARTITION_ROWS", 100)


def finish(shop):
    """The log is whole, and an erased unit is in no file that the kills left."""
    shop.move()
    shop.check()
    assert "'u7'" in shop.stored_text()
    shop.erase("u7")
    assert "'u7'" not in shop.stored_text()
    assert not [name for name in shop.folder.sizes() if "scratch" in name or name.endswith("unfinished")]


def test_killing_the_compactor(shop):
    rng = random.Random(0)
    for _ in range(KILLS):
        shop.visit(100)
        with subprocess.Popen([sys.executable, "-c", COMPACTOR, shop.location], stdout=subprocess.PIPE) as compactor:
            assert compactor.stdout.readline()
            time.sleep(rng.uniform(0, 1.5))
            assert compactor.poll() is None
            compactor.kill()
        shop.check()
    finish(shop)


def test_killing_a_dask_worker(dask_with_s3, bucket, tmp_path, small_steps):
    rng, shop = random.Random(0), Shop(tmp_path / "store.db", tmp_path / "cache", bucket)
    shop.dask = dask_with_s3.address

    def work(killed):
        while not killed:
            shop.check()
            shop.move()

    with closing(shop.store), ThreadPoolExecutor(1) as pool:
        for _ in range(KILLS):
            shop.visit(100)
            killed, victim = [], rng.choice(dask_with_s3.workers)
            working = pool.submit(work, killed)
            time.sleep(rng.uniform(0, 2))
            killed.append(victim.kill())
            victim.start()
            working.result()
        finish(shop)


def test_killing_the_s3_server(s3, bucket, tmp_path, small_steps):
    rng, shop = random.Random(0), Shop(tmp_path / "store.db", tmp_path / "cache", bucket)

    def work(killed):
        with suppress(OSError):  # a refusal is right meanwhile, and another report is not
            while not killed:
                shop.move()
                shop.check()
                shop.storage.cache.clear()

    with closing(shop.store), ThreadPoolExecutor(1) as pool:
        for _ in range(KILLS):
            shop.visit(100)
            killed = []
            working = pool.submit(work, killed)
            time.sleep(rng.uniform(0, 0.7))
            killed.append(s3.kill())
            s3.start()
            working.result()
            shop.check()
        finish(shop)


def test_serving_with_a_bucket_and_a_cluster(dask_with_s3, bucket, redis_server):
    options = ["--archive", f"{bucket}/a prefix", "--archive-after", "0", "--dask", dask_with_s3.address]
    with ServiceProcess(redis_server.url, *options, "--workers", "2") as service, connect(service) as http:
        trial = Trial(http)
        trial.send(traffic(trial.experiment, 600, {"f": 0.9}))
        wait_until(lambda: not any(map(redis_server.client.xlen, redis_server.client.keys("interleave:log:*}"))), 90)
        assert (trial.report()["winner"], trial.report()["counts"]["impressions"]) == ("new", 600)
        assert http.delete("/v1/units/u77").json()["records"]
        assert trial.report()["counts"]["impressions"] == 599
    assert ["'u77'" in text_in(Folder.at(bucket)), "'u78'" in text_in(Folder.at(bucket))] == [False, True]


def test_dask_without_the_extra_is_refused_with_advice(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"interleave-experiments\[dask\]"), runner("tcp://127.0.0.1:1"):
        pass
