"""An export as a download, for the API and the dashboard."""

import asyncio
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from pydantic import BaseModel
from starlette.responses import Response, StreamingResponse

from interleave.records.export_layout import Format, What
from interleave_service.web.state import Service
from interleave_service.worker.scratch import Scratch


class ExportQuery(BaseModel, extra="forbid"):
    what: What = "all"
    format: Format = "parquet"


async def download(service: Service, name: str, query: ExportQuery, job: Callable[..., list[str]]) -> Response:
    """`job` writes the files, as `jobs.export` does."""
    await service.experiment(name)
    with closing(Scratch()) as scratch:
        folder = scratch.path / "export"
        path = folder / (await service.pool.run_for(name, job, folder, query.what, query.format))[0]
        if query.what == "all":
            path = Path(await asyncio.to_thread(shutil.make_archive, str(folder), "zip", folder))
        headers = {"content-disposition": f'attachment; filename="{name}-{path.name}"', "cache-control": "no-store"}
        headers["content-length"] = str(path.stat().st_size)
        # From here on the file has no name, so that neither a slow reader nor a kill can leave it on the disk.
        return StreamingResponse(_parts(path.open("rb")), headers=headers, media_type="application/octet-stream")


def _parts(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while part := file.read(2**20):
            yield part
