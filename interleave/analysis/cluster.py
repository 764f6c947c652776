"""Where the analysis runs its tasks: in this process, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pkgutil import resolve_name
from threading import Lock
from typing import Any

from interleave.base.errors import InputError
from interleave.base.plugins import LOADED, run_plugin

Run = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

CONNECT_SECONDS = 10
WORKER_SECONDS = 5  # how long a cluster may be without workers, and a task may run before that is looked at again
_RELEASE = "interleave.base.release:RELEASE"  # read through the standard library, which every process has
_LOADING = Lock()  # a worker runs tasks in threads


class ClusterError(InputError):
    """The cluster cannot run the tasks."""


@contextmanager
def runner(address: str | None) -> Iterator[Run]:
    """Gives `run(function, tasks)`, which is like `map`.

    With the `address` of a Dask scheduler the tasks run on its workers, and with None in this process.
    """
    if address is None:
        yield map
        return
    try:
        import distributed
    except ImportError:
        raise InputError("--dask needs the extra `dask`: pip install 'interleave-experiments[dask]'") from None
    connect: Any = distributed.Client
    try:
        client = connect(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(f"cannot reach a Dask scheduler at {address}: {error}") from None

    def run(function: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
        # Not pure: the same task may meet other files the next time.
        futures = [client.submit(_call_on_same_release, _Task(function, task), pure=False) for task in tasks]
        while futures:
            yield _result(client, futures.pop(0))

    with client:
        _check(client)
        yield run


def _result(client: Any, future: Any) -> Any:
    while not future.done():
        try:
            future.exception(timeout=WORKER_SECONDS)
        except TimeoutError:
            _require_workers(client)
        except CancelledError:
            break
    if future.cancelled():
        raise ClusterError("the Dask scheduler was lost while it had tasks")
    if future.status == "error":
        _check(client)  # a worker that joined later may be the cause
    return future.result()


def _require_workers(client: Any) -> None:
    try:
        client.nthreads(callback_timeout=CONNECT_SECONDS) or client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except OSError:
        raise ClusterError("the Dask scheduler has no workers, or has stopped answering") from None


def _check(client: Any) -> None:
    """The scheduler needs the package too, since it unpacks each task."""
    _require_workers(client)
    try:
        found = client.run_on_scheduler(resolve_name, _RELEASE, callback_timeout=CONNECT_SECONDS)
    except (ImportError, OSError) as error:
        found = error
    releases = {"scheduler": found}
    with suppress(TimeoutError):  # a worker that has just died costs only time
        workers = client.run(resolve_name, _RELEASE, on_error="return", callback_timeout=WORKER_SECONDS)
        releases |= {f"worker {name}": each for name, each in workers.items() if not isinstance(each, OSError)}
    for who, release in releases.items():
        _require_same(who, release, resolve_name(_RELEASE))


def _require_same(who: str, found: object, wanted: str) -> None:
    if found == wanted:
        return
    if isinstance(found, OSError):
        raise ClusterError(f"the Dask {who} has stopped answering")
    has = f"runs the release {found}" if isinstance(found, str) else f"lacks this release of the package ({found})"
    raise ClusterError(f"the Dask {who} {has}; install interleave-experiments {wanted} there, as here, and restart it")


class _Task:
    """Dask would search a tuple or a list for tasks of its own. The plug-ins go along, as workers lack the files."""

    def __init__(self, function: Callable[[Any], Any], argument: Any) -> None:
        self.function, self.argument = function, argument
        self.plugins, self.release = dict(LOADED), resolve_name(_RELEASE)


def _call_on_same_release(task: _Task) -> Any:
    _require_same("worker", resolve_name(_RELEASE), task.release)
    with _LOADING:
        for name, source in task.plugins.items():
            run_plugin(name, source)
    return task.function(task.argument)
