"""`interleave serve` as a child process on loopback, for the demo, tests and benchmarks."""

import os
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from typing import Self

from interleave.protocol.transport import Address, Transport

START_SECONDS = 60


class ServiceProcess:
    def __init__(self, store: str, *options: str, port: int = 0) -> None:
        self.store = store
        self.options = options
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        if self._process is None:
            raise ChildProcessError("the service is not running")
        return self._process.pid

    def start(self) -> None:
        """Returns once the service answers."""
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                raise ChildProcessError(f"port {self.port} is in use")
        command = [sys.executable, "-P", "-m", "interleave_service", "serve", "--port", str(self.port), *self.options]
        # The real service's settings, such as its archive and webhook, are not this one's.
        environment = {name: value for name, value in os.environ.items() if _is_inherited(name)}
        environment["INTERLEAVE_STORE"] = self.store  # where other users cannot read a password
        self._process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
        deadline = time.monotonic() + START_SECONDS
        with closing(Transport(Address(self.url, None))) as transport:
            while self._process.poll() is None and time.monotonic() < deadline:
                if transport.get("/healthz").status == 200:
                    return
                time.sleep(0.03)
        self.kill()
        raise ChildProcessError("the service did not start")

    def stop(self) -> None:
        if self._process is not None:
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(15)
        self.kill()

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()


def _is_inherited(variable: str) -> bool:
    return variable == "INTERLEAVE_WEBHOOK_SECRET" or not variable.upper().startswith("INTERLEAVE_")  # it has no flag


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
