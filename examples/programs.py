"""Installing a search engine from conda-forge, and running it with its files in a temporary folder."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

PROGRAMS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "interleave-ci")
QUICK_JAVA = "-XX:TieredStopAtLevel=1"  # the optimizing compiler pays off only in a long run
START_SECONDS = 240
NOBODY = 65534
IS_ROOT = os.geteuid() == 0  # both engines refuse to run as root


def install(name: str, package: str) -> Path:
    prefix = PROGRAMS / name
    if not (prefix / "bin" / name).exists():
        if not shutil.which("micromamba"):
            raise ChildProcessError(f"installing {package} needs micromamba, which is not on the path")
        print(f"Installing {package} in {prefix}", file=sys.stderr)
        command = ["micromamba", "create", "-q", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge"]
        if subprocess.run([*command, package], stdout=sys.stderr).returncode:
            raise ChildProcessError(f"micromamba could not install {package}")
    return prefix


@contextmanager
def workplace(prefix: Path) -> Iterator[tuple[Path, Path]]:
    """The installation where the engine's user can read it, and an empty folder for the engine's files."""
    with tempfile.TemporaryDirectory(prefix="interleave-engine-") as top:
        if IS_ROOT:  # root's home is closed to other users
            prefix = shutil.copytree(prefix, Path(top, "program"), symlinks=True, copy_function=_link_or_copy)
            os.chown(top, NOBODY, NOBODY)
        Path(top, "files").mkdir()
        yield prefix, Path(top, "files")


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # another file system
        shutil.copy2(source, target)


@contextmanager
def running(command: list[object], variables: dict[str, object], folder: Path, ready: str) -> Iterator[None]:
    """Enters once the address `ready` answers. The engine may write in `folder`."""
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if IS_ROOT else {}
    for path in [folder, *folder.rglob("*")] if IS_ROOT else []:
        os.chown(path, NOBODY, NOBODY)
    environment = {name: str(value) for name, value in ({"PATH": os.defpath, "HOME": folder} | variables).items()}
    log = folder / "output.log"
    with (
        log.open("wb") as output,
        subprocess.Popen(
            list(map(str, command)), env=environment, cwd=folder, stdout=output, stderr=output, **user
        ) as engine,
    ):
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _answers(ready):
                if engine.poll() is not None or time.monotonic() > deadline:
                    raise ChildProcessError(f"{command[0]} did not start:\n{log.read_text()[-2000:]}")
                time.sleep(0.2)
            yield
        finally:
            engine.kill()  # its files are deleted anyway


def _answers(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success
    return False
