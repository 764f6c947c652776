"""Reading a request's body within the limits, and writing answers."""

import gzip
import zlib
from io import BytesIO
from typing import Any, TypeVar

import msgspec
import zstandard
from fastapi import Depends
from starlette.requests import Request
from starlette.responses import Response

from interleave.base import limits
from interleave.base.errors import InputError
from interleave_service.web.statuses import Malformed, TooLarge

T = TypeVar("T")

_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
_CHUNK_BYTES = 2**19
_zstd = zstandard.ZstdDecompressor()  # only the event loop uses it


def answer(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, _HEADERS | (headers or {}), "application/json")


def json_body(type_: type) -> Any:
    """Marks a parameter as the body. FastAPI's own reading has no limit or compression, and goes by content type."""

    async def read(request: Request) -> Any:
        return await read_json(request, type_)

    return Depends(read)


async def read_json(request: Request, type_: type[T]) -> T:
    return decode_json(await read_bytes(request, limits.BODY_BYTES), type_)


def decode_json(body: bytes, type_: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=type_)
    except msgspec.ValidationError as error:
        raise InputError(str(error)[:500]) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Malformed(f"the body is not JSON: {error}") from None
    except RecursionError:
        raise Malformed("the body is nested too deeply") from None


async def read_bytes(request: Request, limit: int) -> bytes:
    headers = dict(request.scope["headers"])
    _check_size(int(headers.get(b"content-length", 0)), limit)
    chunks, size, more = [], 0, True
    while more:
        message = await request.receive()
        if message["type"] != "http.request":
            raise Malformed("the body was cut off")
        chunks.append(message.get("body", b""))
        _check_size(size := size + len(chunks[-1]), limit)
        more = message.get("more_body", False)
    body = b"".join(chunks)
    encoding = headers.get(b"content-encoding", b"identity").lower()
    return body if encoding == b"identity" else _decompress(body, encoding, limit)


def _decompress(body: bytes, encoding: bytes, limit: int) -> bytes:
    if encoding not in (b"zstd", b"gzip"):
        raise Malformed("Content-Encoding must be zstd or gzip")
    chunks, size = [], 0
    try:
        reader = (
            gzip.GzipFile(fileobj=BytesIO(body))
            if encoding == b"gzip"
            else _zstd.stream_reader(body, read_across_frames=True)
        )
        while chunk := reader.read(_CHUNK_BYTES):
            chunks.append(chunk)
            _check_size(size := size + len(chunk), limit)
    except (OSError, EOFError, zlib.error, zstandard.ZstdError) as error:
        raise Malformed(f"the body is not valid {encoding.decode()}: {error}") from None
    return b"".join(chunks)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"the body is larger than the limit of {limit:,} bytes")
