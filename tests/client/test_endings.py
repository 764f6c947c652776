"""However a host ends, what its client accepted is stored, and the host ends as it would have without one."""

import os
import shlex
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from textwrap import dedent

import httpx
import pytest

from interleave_service.launch import free_port
from tests.client.stub import eventually

BIN = Path(sys.executable).parent

PRELUDE = """
import asyncio, functools, hashlib, multiprocessing, os, signal, sys, threading, time
import interleave

@functools.cache
def client():
    return interleave.Client(os.environ["SERVICE"], strict=True, start_timeout=20)

def log(count=1):
    for unit in range(count):
        page = client().mix("search", unit=unit, rankings={"bm25": ["a"], "dense": lambda: ["b"]}, deadline=20)
        assert page.reason == "mixed"

def wait():
    print("ready", flush=True)
    time.sleep(60)
"""


@pytest.fixture
def host(stub, tmp_path):
    """Writes host.py, and runs it or another command in its folder."""

    @contextmanager
    def start(program, *arguments):
        (tmp_path / "host.py").write_text(PRELUDE + dedent(program))
        command, environment = arguments or [sys.executable, "host.py"], os.environ | {"SERVICE": stub.url}
        with subprocess.Popen(
            command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True
        ) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    return start


def stored(stub):
    return len({record["id"] for record in stub.stored["impressions"]})


@pytest.fixture(params=["up", "down"])
def afterwards(request, stub, connect):
    """The number stored once the host has ended. If the service was down, a later client has run by then."""
    if request.param == "down":
        stub.fail_posts(503)

    def count(leaves_some=False):
        if request.param == "down" or leaves_some:
            stub.heal()
            assert connect().flush()
        return stored(stub)

    return count


@pytest.mark.parametrize(
    ("method", "pool"),
    [
        ("fork", "context.Pool(2)"),
        ("fork", "context.Pool(2, maxtasksperchild=4)"),
        ("spawn", "context.Pool(2)"),
        ("forkserver", "ProcessPoolExecutor(2, context)"),
    ],
)
def test_a_pools_parent_delivers_what_its_workers_left(host, afterwards, method, pool):
    program = f"""
        from concurrent.futures import ProcessPoolExecutor
        client()
        if __name__ == "__main__":
            context = multiprocessing.get_context({method!r})
            with {pool} as pool:
                list(pool.map(log, [1] * 50))
    """
    with host(program) as process:
        assert (process.wait(60), afterwards()) == (0, 50)


def test_a_pool_that_is_never_closed(stub, host):
    """Its workers are ended after the client's own exit, since multiprocessing.util was imported first."""
    program = "client(); pool = multiprocessing.get_context('fork').Pool(2); pool.map(log, [100] * 10)"
    with host(program, sys.executable, "-c", "import multiprocessing.util; exec(open('host.py').read())") as process:
        assert (process.wait(60), stored(stub)) == (0, 1000)


IN_C = "threading.Timer(0.1, wait).start(); hashlib.pbkdf2_hmac('sha512', b'', b'', 10**9)"


@pytest.mark.parametrize(
    ("then", "number"),
    [
        ("wait()", signal.SIGKILL),
        ("wait()", signal.SIGTERM),
        (IN_C, signal.SIGTERM),
        ("client().close(0); print('ready', flush=True); sum(range(10**12))", signal.SIGTERM),  # it holds the GIL
        ("os.fork() and wait(); time.sleep(60)", signal.SIGKILL),  # a child lives on, with the parent's descriptors
    ],
)
def test_a_running_client_delivers_once_what_a_signal_left(stub, host, connect, then, number):
    stub.fail_posts(503)
    with host(f"log(50); {then}") as process:
        assert process.stdout.readline() == "ready\n"
        connect()
        process.send_signal(number)
        assert process.wait(20) == -number
        posts = len(stub.posts())
        eventually(lambda: len(stub.posts()) > posts)
        stub.heal()
        eventually(lambda: stored(stub) == 50)
    assert len(stub.stored["impressions"]) == 50


def test_a_hard_exit_loses_neither_records_nor_the_count_of_refusals(stub, host, connect):
    program = """
        log(50)
        try:
            client().click("search", "p", "a", position=0)
        finally:
            os._exit(3)
    """
    stub.fail_posts(503)
    with host(program) as process:
        assert process.wait(20) == 3
    stub.heal()
    assert connect().flush()
    assert (stored(stub), [drops["cause"] for drops in stub.stored["drops"]]) == (50, ["bad position"])


@pytest.mark.parametrize("handler", ["sys.exit(7)", "(client().close(), os._exit(7))"])
def test_the_shutdown_line_leaves_nothing_behind(stub, host, spool, handler):
    program = f"signal.signal(signal.SIGTERM, lambda *_: {handler}); log(2000); signal.raise_signal(signal.SIGTERM)"
    with host(program) as process:
        assert (process.wait(20), stored(stub), list(spool.glob("*/*"))) == (7, 2000, [])


def test_a_process_that_was_frozen_mixes_after_a_refresh(stub, host):
    program = """
        frozen = interleave.Client(os.environ["SERVICE"], refresh_interval=0.2, stale_after=0.3, start_timeout=20)
        signal.raise_signal(signal.SIGSTOP)
        frozen.refresh(timeout=20)
        frozen.mix("search", unit="u", rankings={"bm25": ["a"], "dense": ["b"]})
        os._exit(not frozen.flush())
    """
    with host(program) as process:
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        time.sleep(0.4)
        process.send_signal(signal.SIGCONT)
        assert (process.wait(20), stored(stub)) == (0, 1)


def test_nothing_of_the_host_is_replaced(host):
    program = """
        import _signal, faulthandler, posix
        log(1)
        assert os._exit is posix._exit and type(_signal.signal) is type(_signal.getsignal) is type(len)
        assert signal.getsignal(signal.SIGTERM) is signal.getsignal(signal.SIGHUP) is signal.SIG_DFL
        assert not faulthandler.is_enabled()
    """
    with host(program) as process:
        assert process.wait(20) == 0


WEB = """
    client()

    def work(path):
        if path == "/slow":
            os.write(1, b"ready\\n")
            time.sleep(0.2)
        log(path != "/up")

    def wsgi(environ, start):
        work(environ["PATH_INFO"])
        start("200 OK", [])
        return []

    async def asgi(scope, receive, send):
        if scope["type"] == "http":
            await asyncio.to_thread(work, scope["path"])
            await send({"type": "http.response.start", "status": 200})
            await send({"type": "http.response.body"})
"""


# A worker of gunicorn misses a SIGTERM that comes while it boots, so the test waits for both.
NOTE_BOOTS = "def post_worker_init(worker): open(f'{worker.pid}.booted', 'w').close()"
GUNICORN = "gunicorn host:wsgi -w 2 -b 127.0.0.1:{}"
UWSGI = f"uwsgi --http-socket 127.0.0.1:{{}} -w host:wsgi -H {sys.prefix} -M -p 2 --disable-logging"
SERVERS = {
    f"gunicorn {kind}{preload}": f"{GUNICORN} {options}{preload}"
    for kind, options in {"sync": "", "threads": "--threads 2", "gevent": "-k gevent"}.items()
    for preload in ("", " --preload")
} | {
    "gunicorn gevent --preload, patched early": f"{GUNICORN} -k gevent --preload -c early.py",
    "uvicorn": "uvicorn host:asgi --no-access-log --port {}",
    "uwsgi": f"{UWSGI} --hook-master-start unix_signal:15\\ gracefully_kill_them_all",
}


@pytest.mark.parametrize("server", SERVERS)
def test_web_servers_with_a_request_in_flight(host, afterwards, monkeypatch, tmp_path, server):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "gunicorn.conf.py").write_text(NOTE_BOOTS)
    (tmp_path / "early.py").write_text(f"import gevent.monkey; gevent.monkey.patch_all()\n{NOTE_BOOTS}")
    port = free_port()
    program, *arguments = shlex.split(SERVERS[server].format(port))

    def get(path):
        with suppress(httpx.ConnectError):
            return http.get(f"http://127.0.0.1:{port}{path}").is_success

    with (
        host(WEB, BIN / program, *arguments) as process,
        httpx.Client(trust_env=False, timeout=30, headers={"connection": "close"}) as http,
        ThreadPoolExecutor() as threads,
    ):
        eventually(lambda: get("/up"), 30)
        eventually(lambda: program != "gunicorn" or len(list(tmp_path.glob("*.booted"))) == 2, 30)
        assert all(get("/") for _ in range(19))
        slow = threads.submit(get, "/slow")
        assert process.stdout.readline() == "ready\n"
        process.terminate()
        raises_again = server == "uvicorn"  # the signal, and so it runs no atexit
        assert (slow.result(), process.wait(8)) == (True, -signal.SIGTERM * raises_again)
        assert afterwards(leaves_some=raises_again) == 20


def test_celery_prefork_with_workers_that_are_replaced(host, afterwards, redis_server):
    program = """
        import celery, celery.signals
        app = celery.Celery()
        client()

        @app.task
        def search():
            log(5)
            os.write(1, b"done\\n")

        @celery.signals.worker_ready.connect
        def ask(**_):
            for _ in range(5):
                search.delay()
    """
    command = f"-q -b {redis_server.url} -A host worker --pool prefork -c 2 --max-tasks-per-child 2"
    with host(program, BIN / "celery", *command.split()) as process:
        assert [process.stdout.readline() for _ in range(5)] == ["done\n"] * 5
        process.terminate()
        assert (process.wait(30), afterwards()) == (0, 25)
