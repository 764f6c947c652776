"""Real forks and exits, against the real service."""

import subprocess
import sys
from textwrap import dedent

import httpx
import pytest

from interleave import Client
from tests.client.stub import RANKINGS

PRELUDE = """
import os, signal, sys, time, interleave
url, name = sys.argv[1:]
client = interleave.Client(url, strict=True, start_timeout=10, refresh_interval=0.1)

def log(count):
    for unit in range(count):
        page = client.mix(name, unit=unit, rankings={"bm25": ["a", "b"], "dense": lambda: ["b", "a"]}, deadline=10)
        assert page.reason == "mixed"

def in_child(work, fork=os.fork):
    if fork() == 0:
        signal.alarm(20)
        work()
        os._exit(0 if client.flush() else 1)

def join():
    assert os.wait()[1] == 0
"""


@pytest.fixture
def stored(shared_service, request):
    """Runs a program, and gives the number of impressions in the log, repeats included."""
    name, experiments = request.node.name[:100], f"{shared_service.url}/v1/experiments"
    httpx.post(experiments, json={"name": name, "rankers": list(RANKINGS)}).raise_for_status()

    def run(program):
        command = [sys.executable, "-c", PRELUDE + dedent(program), shared_service.url, name]
        subprocess.run(command, check=True, timeout=60)
        export = httpx.get(f"{experiments}/{name}/export?what=impressions&format=jsonl", timeout=30)
        return len(export.raise_for_status().text.splitlines())

    return run


def test_a_child_stores_its_own_and_the_parents_queue_is_stored_once(stub):
    program = PRELUDE + "log(7); in_child(lambda: log(100)); join(); assert client.flush()"
    subprocess.run([sys.executable, "-c", program, stub.url, "search"], check=True, timeout=60)
    assert len(stub.stored["impressions"]) == 107  # the stub, unlike the service, would keep repeats


def test_a_fork_while_locks_are_held(stored):
    program = """
        log(7)
        outbox = client._backend._sender.outbox
        with outbox._parcels_lock, outbox._fresh_lock:
            in_child(lambda: log(100))
            join()
    """
    assert stored(program) == 107


def test_a_fork_that_runs_no_hooks(stored):
    program = """
        import ctypes
        time.sleep(0.02)
        in_child(lambda: log(100), ctypes.PyDLL(None).fork)
        join()
    """
    assert stored(program) == 100


def test_an_idle_child_hears_of_a_pause(stored):
    program = """
        import httpx
        def idle():
            while client._backend._cache.experiments[name].state != "paused":
                time.sleep(0.01)
        log(1)
        in_child(idle)
        httpx.patch(f"{url}/v1/experiments/{name}", json={"state": "paused"}).raise_for_status()
        join()
    """
    assert stored(program) == 1


def test_the_parent_delivers_after_a_subprocess_and_a_flush_outlasts_a_hard_exit(stored):
    program = """
        import subprocess, sys
        log(10)
        subprocess.run([sys.executable, "-c", ""], check=True)
        subprocess.run([sys.executable, "-c", ""], check=True, preexec_fn=os.getpid)
        log(10)
        os._exit(0 if client.flush() else 1)
    """
    assert stored(program) == 20


def test_an_exit_while_the_service_is_down_loses_nothing(service):
    experiments = f"{service.url}/v1/experiments"
    httpx.post(experiments, json={"name": "search", "rankers": list(RANKINGS)}).raise_for_status()
    program = f"""
        os.kill({service.pid}, signal.SIGKILL)
        log(100)
        client.mix(name, unit="u", rankings={{"bm25": ["a"], "dense": lambda: time.sleep(600)}}, deadline=0)
    """
    subprocess.run([sys.executable, "-c", PRELUDE + dedent(program), service.url, "search"], check=True, timeout=60)
    service.kill()
    service.start()
    with Client(service.url) as client:
        assert client.flush()
    assert httpx.get(f"{experiments}/search/report", timeout=30).json()["counts"]["impressions"] == 101
