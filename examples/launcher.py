"""Starting an example site, with a service of its own and its experiments."""

import argparse
import json
import os
import signal
import sys
import tempfile
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

import httpx
import uvicorn

from interleave_service.launch import ServiceProcess


def arguments() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="An example site. Its log is deleted when it stops.")
    parser.add_argument("--port", type=int, default=8080)
    return parser


def launch(
    app: str,
    definitions: Path,
    start: str = "/",
    report: str = "/",
    port: int | None = None,
    backend: AbstractContextManager[object] | None = None,
) -> None:
    """`definitions` holds an experiment or a list of them. `start` and `report` are the paths to print.

    A site with arguments of its own gives the `port`. `backend` runs for as long as the site does.
    """
    port = port or arguments().parse_args().port
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that the service is stopped too
    with (
        suppress(KeyboardInterrupt),
        backend or nullcontext(),
        tempfile.TemporaryDirectory() as folder,
        ServiceProcess(str(Path(folder, "example.db"))) as service,
    ):
        defined = json.loads(definitions.read_bytes())
        for definition in defined if isinstance(defined, list) else [defined]:
            httpx.post(f"{service.url}/v1/experiments", json=definition, trust_env=False).raise_for_status()
        os.environ.update(INTERLEAVE_URL=service.url, INTERLEAVE_SPOOL=folder)
        print(f"Site:   http://127.0.0.1:{port}{start}\nReport: {service.url}{report}", flush=True)
        uvicorn.run(app, port=port, log_level="warning")
