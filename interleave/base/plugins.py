"""Users' own modules, whose decorators register rules, metrics, methods, checks and formats."""

import os
import sys
from hashlib import blake2b
from importlib import import_module
from pathlib import Path
from types import ModuleType

from interleave.base.errors import InputError

ENTRY_POINT_GROUP = "interleave.plugins"
VARIABLE = "INTERLEAVE_PLUGINS"  # paths and names, joined as in PATH; child processes inherit it

LOADED: dict[str, bytes | None] = {}
"""By a file's path, its source as it was run; by a module's name, None."""

_found = False


def load_plugin(plugin: str) -> None:
    """Run a Python file or import a module, once, here and in every process that this one starts."""
    file = next((each for each in (Path(plugin), Path(f"{plugin}.py")) if each.is_file()), None)
    if file is None and (plugin.endswith(".py") or os.sep in plugin):
        raise InputError(f"there is no plug-in file {plugin}")
    name = plugin if file is None else str(file.resolve())
    if name not in LOADED:
        run_plugin(name, None if file is None else file.read_bytes())
        os.environ[VARIABLE] = os.pathsep.join(dict.fromkeys([*_named(), name]))


def run_plugin(name: str, source: bytes | None) -> None:
    """From an entry of `LOADED`, which may have come from another machine."""
    if name in LOADED:
        if LOADED[name] != source:
            raise InputError(f"the plug-in {name} has changed since a worker loaded it; restart the workers")
        return
    LOADED[name] = source  # first, since a plug-in may look a name up as it loads
    try:
        import_module(name) if source is None else _run_file(Path(name), source)
    except Exception as error:
        from traceback import extract_tb

        del LOADED[name]
        lines = [f", line {frame.lineno}" for frame in extract_tb(error.__traceback__) if frame.filename == name]
        raise InputError(f"the plug-in {name}{''.join(lines[-1:])}: {type(error).__name__}: {error}") from error


def find_plugins() -> None:
    """Load those that are installed or that the variable names, once."""
    global _found
    if not _found:
        from importlib.metadata import entry_points

        _found = True
        for entry_point in entry_points(group=ENTRY_POINT_GROUP):
            entry_point.load()
        for plugin in _named():
            load_plugin(plugin)


def _named() -> list[str]:
    return [each for each in os.environ.get(VARIABLE, "").split(os.pathsep) if each]


def _run_file(path: Path, source: bytes) -> None:
    # A name of its own, so that a file called json.py hides nothing.
    module = ModuleType(f"plugin_{blake2b(os.fsencode(path), digest_size=4).hexdigest()}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    sys.path.append(str(path.parent))  # it may import its neighbours
    exec(compile(source, path, "exec"), vars(module))
