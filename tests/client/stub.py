"""A stand-in for the service, for the faults that a real one cannot be made to have."""

import json
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import msgspec
import zstandard

from interleave.experiment.definition import create, define

RANKINGS = {"bm25": list("abcdef"), "dense": list("fedcba")}


def eventually(condition, seconds=10):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "the condition never came true"
        time.sleep(0.01)


class Stub:
    """`fault(method, kind, records)` may give a status, or a status and a body, to answer with instead."""

    def __init__(self):
        self.experiments = {}
        self.stored = defaultdict(list)
        self.requests = []
        self.fault = lambda method, kind, records: None
        self.awake = threading.Event()
        self.awake.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stub = self
        self._server.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def create(self, name="search", **fields):
        self.experiments[name] = create(define(name=name, rankers=list(RANKINGS), **fields))
        return self.experiments[name]

    def fail_posts(self, answer):
        self.fault = lambda method, kind, records: answer if method == "POST" else None

    def heal(self):
        self.fault = lambda method, kind, records: None
        self.awake.set()

    def posts(self):
        return [request for request in self.requests if request.method == "POST"]

    def stop(self):
        self.awake.set()
        self._server.shutdown()
        self._server.server_close()


class Request(msgspec.Struct):
    method: str
    path: str
    key: str | None
    size: int
    time: float


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer(None, 0, lambda: {"experiments": list(self.server.stub.experiments.values())})

    def do_POST(self):
        body = zstandard.decompress(self.rfile.read(int(self.headers["Content-Length"])))
        ((kind, records),) = json.loads(body).items()

        def store():
            self.server.stub.stored[kind] += records
            return {"accepted": len(records), "rejected": []}

        self._answer(records, len(body), store)

    def _answer(self, records, size, succeed):
        stub = self.server.stub
        stub.requests.append(Request(self.command, self.path, self.headers["Authorization"], size, time.monotonic()))
        stub.awake.wait()
        fault = stub.fault(self.command, urlsplit(self.path).path.rpartition("/")[2], records)
        status, body = (fault, {"detail": "planted"}) if type(fault) is int else fault or (200, succeed())
        body = body if isinstance(body, bytes) else msgspec.json.encode(body)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
