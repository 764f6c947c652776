"""A Dask cluster that cannot run the tasks says why, and does not hang."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from interleave import InputError
from interleave.analysis import cluster
from interleave.analysis.cluster import runner
from interleave_service.store import StoreError
from interleave_service.worker.archive import LOCK
from tests.servers import DaskCluster
from tests.worker.shop import Shop

WITHOUT_THE_PACKAGE = "raise ModuleNotFoundError(\"No module named 'interleave'\")"
OF_ANOTHER_RELEASE = "RELEASE = '9.9 (0)'"


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 1)


@pytest.mark.parametrize(
    ("who", "source", "cause"),
    [
        ("scheduler", WITHOUT_THE_PACKAGE, "scheduler lacks this release .*No module named 'interleave'"),
        ("worker", "", "worker tcp://.* lacks this release"),
        ("worker", OF_ANOTHER_RELEASE, r"worker tcp://.* runs the release 9\.9"),
    ],
)
def test_another_installation_is_named(tmp_path, who, source, cause):
    base = tmp_path / "other" / "interleave" / "base"
    base.mkdir(parents=True)
    (base.parent / "__init__.py").touch()
    (base / ("release.py" if source else "older.py")).write_text(source)
    dask = DaskCluster(tmp_path)
    odd = dask.scheduler if who == "scheduler" else dask.workers[1]
    odd.environment = os.environ | {"PYTHONPATH": str(tmp_path / "other")}
    with dask, pytest.raises(InputError, match=cause), runner(dask.address):
        pass


def test_without_workers_tasks_fail_and_the_archives_lease_is_free(tmp_path):
    with ExitStack() as stack:
        dask, pool = stack.enter_context(DaskCluster(tmp_path)), stack.enter_context(ThreadPoolExecutor(1))
        with runner(dask.address) as run:
            assert list(run(time.sleep, [1.5])) == [None]  # a slow task is no fault
            with pytest.raises(ValueError, match="non-negative"):
                list(run(time.sleep, [-1]))
            running = pool.submit(list, run(time.sleep, [60]))
            for worker in dask.workers:
                worker.kill()
            with pytest.raises(InputError, match="no workers"):
                running.result(30)
        shop = Shop(tmp_path / "store.db", tmp_path / "cache", str(tmp_path / "archive"))
        shop.dask = dask.address
        with closing(shop.store):
            shop.visit(10)
            with pytest.raises(StoreError, match="no workers"):
                shop.move()
            assert shop.store.lease(LOCK, "an erasure", 1)
