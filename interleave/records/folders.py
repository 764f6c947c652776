"""A folder on a disk, or a prefix in an S3 bucket."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

import pyarrow as pa
from msgspec import Struct
from pyarrow import fs

from interleave.base.errors import InputError

UNFINISHED = ".unfinished"  # ends the name of a file while it is written


class Folder(Struct, frozen=True):
    """Names are relative, and may hold slashes. Local folders and files are made private to their owner."""

    system: fs.FileSystem
    path: str

    @classmethod
    def at(cls, address: str | os.PathLike[str]) -> "Folder":
        """A local path, or `s3://bucket/prefix`, which takes the usual `AWS_*` variables."""
        scheme, is_url, path = str(address).partition("://")
        if not is_url:
            return cls(fs.LocalFileSystem(), Path(address).absolute().as_posix())
        if scheme.lower() != "s3" or not path.strip("/"):
            raise InputError(f"{address} is neither a folder nor an address such as s3://bucket/prefix")
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        return cls(fs.S3FileSystem(endpoint_override=endpoint), path.strip("/"))

    @property
    def is_local(self) -> bool:
        return isinstance(self.system, fs.LocalFileSystem)

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.system, f"{self.path}/{name}")

    def __str__(self) -> str:
        return self.path if self.is_local else f"s3://{self.path}"

    def write(self, name: str, content: bytes | pa.Buffer, durable: bool = True) -> None:
        """The file appears whole or not at all. If `durable`, it then survives a crash of the machine."""
        with self.create(name, durable) as file:
            file.write(content)

    @contextmanager
    def create(self, name: str, durable: bool = True) -> Iterator[pa.NativeFile]:
        """As `write`, for content that comes in parts. In a bucket, a new file's part stands briefly on a failure."""
        if not self.is_local:
            with self._upload(name) as upload:
                yield upload
            return
        target = Path(self.path, name)
        missing = [folder for folder in target.parents if not folder.exists()]
        for folder in reversed(missing):
            folder.mkdir(0o700, exist_ok=True)
        unfinished = target.with_name(f"{target.name}.{token_hex(4)}{UNFINISHED}")
        try:
            unfinished.touch(0o600)
            with pa.OSFile(str(unfinished), "wb") as file:
                yield file
            if durable:
                _sync(unfinished)
            unfinished.replace(target)
        finally:
            unfinished.unlink(missing_ok=True)
        for changed in (target, *missing) if durable else ():
            _sync(changed.parent)

    @contextmanager
    def _upload(self, name: str) -> Iterator[pa.NativeFile]:
        """pyarrow cannot abort an upload, so what replaces an object goes up under another name first."""
        replaces = self.system.get_file_info(f"{self.path}/{name}").is_file
        first = f"{name}.{token_hex(4)}{UNFINISHED}" if replaces else name
        upload = self.system.open_output_stream(f"{self.path}/{first}", compression=None)
        try:
            with upload:
                yield upload
            if replaces:
                self.system.move(f"{self.path}/{first}", f"{self.path}/{name}")
        except BaseException:
            with suppress(OSError):
                self.delete(first)
            raise

    def open(self, name: str) -> pa.NativeFile:
        return self.system.open_input_file(f"{self.path}/{name}")

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return bytes(file.read())

    def sizes(self) -> dict[str, int]:
        """Every file below this folder, in order of name."""
        found = self.system.get_file_info(fs.FileSelector(self.path, allow_not_found=True, recursive=True))
        return dict(sorted((each.path[len(self.path) + 1 :], each.size) for each in found if each.is_file))

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.system.delete_file(f"{self.path}/{name}")

    def clear(self) -> None:
        """Remove the folder with all that it holds."""
        with suppress(FileNotFoundError):
            self.system.delete_dir(self.path)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
