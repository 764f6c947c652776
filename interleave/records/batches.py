"""A batch is records of one kind, as NDJSON in one zstd frame. Batches laid end to end are a valid file."""

from collections.abc import Iterable

import msgspec
import zstandard

from interleave.records.record_types import R, Record

_encoder = msgspec.json.Encoder()


def pack(records: Iterable[Record]) -> bytes:
    return pack_lines(map(line, records))


def line(record: Record) -> bytes:
    return _encoder.encode(record)


def pack_lines(lines: Iterable[bytes]) -> bytes:
    return zstandard.compress(b"\n".join([*lines, b""]), 1)


def unpack(batch: bytes, kind: type[R]) -> list[R]:
    return msgspec.json.Decoder(kind).decode_lines(zstandard.decompress(batch))
