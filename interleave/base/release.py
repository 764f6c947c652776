"""What tells this installation's code from another's. A version alone would not tell two checkouts apart."""

from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

_SOURCES = sorted(path for path in Path(__file__).parents[1].rglob("*") if path.suffix in (".py", ".sql"))
_DIGEST = sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()

RELEASE = f"{version('interleave-experiments')} ({_DIGEST[:8]})"
