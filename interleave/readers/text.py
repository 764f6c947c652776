"""From a path or an upload to text."""

import codecs
import gzip
import io
import os
import zlib
from collections.abc import Iterator
from functools import cached_property
from typing import Any, BinaryIO

import msgspec
import numpy as np

from interleave.base.errors import InputError

Source = str | os.PathLike[str] | bytes
"""A path, or the content itself as bytes."""
COMMENT = ("#", "//", "```")
SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!")
PARQUET = b"PAR1\x15"  # its mark, and the first byte of any header that follows
BLOCK = 1 << 21  # bytes


class NoData(InputError):
    """A file holds nothing but blank lines and comments."""


class Text(msgspec.Struct, frozen=True, dict=True):
    """A file, or a block of its lines."""

    name: str
    content: bytes
    """Valid UTF-8 with LF line ends."""
    first_line: int = 1

    def error(self, line: int | None, cause: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {cause}" if line else f"{self.name}: {cause}")

    @cached_property
    def line_numbers(self) -> range:
        """Of all its lines."""
        ends = np.count_nonzero(np.frombuffer(self.content, np.uint8) == ord("\n"))  # quicker than `bytes.count`
        is_open = self.content[-1:] not in (b"", b"\n")
        return range(self.first_line, self.first_line + ends + is_open)

    def lines(self) -> Iterator[tuple[int, str]]:
        """The numbered lines that are neither blank nor comments."""
        for number, line in enumerate(io.BytesIO(self.content), self.first_line):
            stripped = line.decode().strip()
            if stripped and (not stripped.startswith(COMMENT) or stripped.startswith(SPREADSHEET_ERRORS)):
                yield number, stripped

    def start(self) -> str:
        """The first of those lines."""
        return next(self.lines(), (0, ""))[1]

    def since(self, line: int) -> "Text":
        if (above := line - self.first_line) <= 0:
            return self
        rest = self.content.split(b"\n", above)[above:]
        return Text(self.name, b"".join(rest), self.first_line + above)


def read_text(source: Source, limit: int | None = None) -> Text:
    """UTF-8 text, gzipped or not. ``limit`` bounds its size in bytes after decompression."""
    return joined(list(read_blocks(source, limit)))


def joined(blocks: list[Text]) -> Text:
    if len(blocks) == 1:
        return blocks[0]
    return Text(blocks[0].name, b"".join(block.content for block in blocks), blocks[0].first_line)


def name_of(source: object) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the upload"


def read_blocks(source: Source | BinaryIO, limit: int | None = None, name: str | None = None) -> Iterator[Text]:
    """`read_text` in blocks of whole lines, of which the first holds data. An open file is closed at the end."""
    name, line, empty = name or name_of(source), 1, True
    try:
        for data in _blocks(source, limit, name):
            text = _checked(Text(name, data.removeprefix(codecs.BOM_UTF8), line))
            line = text.line_numbers.stop
            if not (empty := empty and not text.start()):
                yield text
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name}: damaged gzip data ({error})") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}") from None
    if empty:
        raise NoData(f"{name}: holds no data")


def _blocks(source: Source | BinaryIO, limit: int | None, name: str) -> Iterator[bytes]:
    raw: Any = io.BytesIO(source) if isinstance(source, bytes) else source
    with io.BufferedReader(io.FileIO(raw) if isinstance(raw, str | os.PathLike) else raw) as stored:
        file = gzip.GzipFile(fileobj=stored) if stored.peek(2).startswith(b"\x1f\x8b") else stored
        size = 0
        while data := file.read(BLOCK):
            data += file.readline(-1 if limit is None else limit)
            size += len(data)
            if limit is not None and size > limit:
                raise InputError(f"{name}: larger than the limit of {limit:,} bytes, uncompressed")
            yield data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _checked(text: Text) -> Text:
    if text.content.startswith(PARQUET):
        raise text.error(None, "is Parquet, which is not read here; save it as UTF-8 text")
    unreadable = text.content.find(b"\0")
    if unreadable < 0 and text.content.isascii():
        return text
    try:
        text.content.decode()
    except UnicodeDecodeError as error:
        unreadable = error.start
    if unreadable >= 0:
        line = text.first_line + text.content.count(b"\n", 0, unreadable)
        raise text.error(line, "not UTF-8 text; save it as UTF-8 text or CSV")
    # Files that were joined keep a byte-order mark at the start of each, which would become part of an id.
    return Text(text.name, text.content.replace(b"\n" + codecs.BOM_UTF8, b"\n"), text.first_line)
