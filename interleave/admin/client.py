"""The one caller of the service's admin routes. It loads numpy only for a report, and pyarrow only for an export."""

import builtins
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from interleave.admin.definitions import checked, read_definitions
from interleave.analysis.question import Question
from interleave.base import limits
from interleave.base.default_url import DEFAULT_URL
from interleave.base.errors import InputError
from interleave.base.ids import as_text
from interleave.base.times import When, as_seconds
from interleave.experiment.changes import patch_from, wanted_from
from interleave.experiment.definition import Experiment
from interleave.experiment.exclusions import Exclusion, NewExclusion
from interleave.protocol.messages import (
    APPLY,
    EXPERIMENTS,
    Applied,
    Experiments,
    Outcome,
    Receipt,
    Rejection,
    Uploaded,
    experiment_path,
)
from interleave.protocol.transport import Address, ConflictError, Transport, UnavailableError
from interleave.records.export_layout import Format, What
from interleave.results.check import Check
from interleave.results.learned import Learned

if TYPE_CHECKING:
    from interleave.results.report import Report

T = TypeVar("T")
File = str | os.PathLike[str]

_JSON = {"Content-Type": "application/json"}


class Admin:
    """Creates, changes and reads a service's experiments. Use it in a `with` block, or call `close`.

    Unlike `Client`, it waits for each answer and raises on any failure: an `InputError` for what cannot be used, a
    `RefusedError` where the service says so, and an `UnavailableError` where it does not answer.

    Args:
        url: The service's address, by default `http://127.0.0.1:8000`.
        key: An admin key, where the service has keys. A server key is enough for `get`, `list`, `check` and `report`.
        timeout: Seconds to wait for each part of an answer. A large export or a first report is slow to start.
    """

    def __init__(self, url: str | None = None, key: str | None = None, *, timeout: float = 3_600) -> None:
        self._address = Address(url or DEFAULT_URL, key)
        self._transport = Transport(self._address, timeout, proxied=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections."""
        self._transport.close()

    def create(self, name: str, rankers: Sequence[str], *, exist_ok: bool = True, **fields: Any) -> Experiment:
        """Create an experiment. If one of this name has another definition, it raises `ConflictError`.

        Args:
            name: The experiment's name.
            rankers: Their names. The first is the control.
            exist_ok: Whether to return one that exists with this very definition, or to raise `ConflictError`.
            **fields: Any others of `POST /v1/experiments`, such as `metrics`, `owner` or `tags`.
        """
        response = self._send("POST", EXPERIMENTS, wanted_from({"name": name, "rankers": rankers, **fields}))
        if response.status_code != httpx.codes.CREATED and not exist_ok:
            raise ConflictError(f"the service already has an experiment {name!r}; choose another name", 409)
        return self._decode(response, Experiment)

    def get(self, name: str) -> Experiment:
        """The experiment of this name, or `NotFoundError`."""
        return self._get(experiment_path(name), Experiment)

    def list(self, *, owner: str | None = None, tag: str | None = None, state: str | None = None) -> list[Experiment]:
        """The experiments, oldest first: all of them, or those with this `owner`, `tag` and `state`.

        Their `exclusions` are left out; `get` has them.
        """
        listed = self._get(EXPERIMENTS, Experiments).experiments
        return [
            each
            for each in listed
            if owner in (None, each.owner) and tag in (None, *each.tags) and state in (None, each.state)
        ]

    def update(self, name: str, /, **fields: Any) -> Experiment:
        """Change an experiment, and return it. A change that would void its result is refused, with the reason.

        Args:
            name: The experiment's name.
            **fields: The new values, such as `state="paused"` or `traffic=0.5`. The rest stay as they are.
        """
        return self._decode(self._send("PATCH", experiment_path(name), patch_from(fields)), Experiment)

    def check(self, name: str, *, since: When | None = None) -> Check:
        """Whether the newest pages and events, previews included, fit together. Print it, or read its `ok`.

        Args:
            name: The experiment's name.
            since: Only events that arrived from this time on, such as after a fault was mended.
        """
        query = {} if since is None else {"since": repr(as_seconds(since, "since"))}
        return self._get(experiment_path(name, "check"), Check, query)

    def rollout(self, name: str, ranker: str | None, *, share: float = 1.0) -> Experiment:
        """Stop an experiment, and serve one of its rankers in place of the control.

        Args:
            name: The experiment's name.
            ranker: The ranker to serve, or None to take a rollout back.
            share: The share of units that get it. Raising it keeps everyone who was in.
        """
        if ranker is None:
            return self.update(name, rollout=None)
        return self.update(name, state="stopped", rollout={"ranker": ranker, "share": share})

    def delete(self, name: str) -> None:
        """Delete an experiment with its log, archive and uploads."""
        self._transport.call("DELETE", experiment_path(name))

    def apply(self, source: File | Iterable[Mapping[str, Any]], *, dry_run: bool = False) -> builtins.list[Outcome]:
        """Make these experiments as they are defined: all of them, or none if one is refused. Others are left alone.

        Args:
            source: The path of a TOML file, or the fields of each experiment.
            dry_run: Check everything and give the outcomes, but change nothing.

        Returns:
            For each experiment, whether it was created, updated or unchanged, and the differences.
        """
        wanted = read_definitions(Path(source)) if isinstance(source, str | os.PathLike) else checked(source)
        return self._decode(self._send("POST", APPLY, {"experiments": wanted, "dry_run": dry_run}), Applied).outcomes

    def report(
        self,
        name: str,
        *,
        where: Mapping[str, Any] | None = None,
        since: When | None = None,
        until: When | None = None,
        exclude_units: Iterable[str | int] | None = None,
        by: str | Sequence[str] | None = None,
        credit: str | None = None,
        **more: Any,
    ) -> "Report":
        """The report on everything that the service has acknowledged. With a filter it is exploratory.

        Args:
            name: The experiment's name.
            where: Only impressions with this context.
            since: Only impressions from this time on: a datetime, ISO 8601 or seconds since 1970. UTC by default.
            until: Only impressions before this time.
            exclude_units: Leave these units out.
            by: Add the segments of one or more keys.
            credit: Add the result under another rule.
            **more: Any other fields of a `Question`, such as `metric`, `query` or `limit`.
        """
        from interleave.results.report import Report

        given = dict(where=where, since=since, until=until, exclude_units=exclude_units, by=by, credit=credit, **more)
        query = Question(**given).parameters()
        return self._get(experiment_path(name, "report"), Report, query)

    def judgments(self, name: str, **filters: Any) -> "Learned":
        """Learn the position curve and judgments from an experiment's clicks.

        Args:
            name: The experiment's name.
            **filters: As for `report`, such as `where` or `since`.
        """
        path, query = experiment_path(name, "click-judgments"), Question(**filters).parameters()
        return self._get(path, Learned, query)

    def exclude(
        self,
        name: str,
        reason: str,
        *,
        unit: str | int | None = None,
        since: When | None = None,
        until: When | None = None,
    ) -> Exclusion:
        """Leave a unit or a span out of the live verdict. Every report lists it, beside the result without it.

        Args:
            name: The experiment's name.
            reason: Why, for those who read the report.
            unit: The unit to leave out.
            since: In place of a unit, the start of the span, as for `report`.
            until: The end of the span.

        Returns:
            The exclusion, with the `id` that undoes it.
        """
        new = NewExclusion(
            reason=reason,
            unit=None if unit is None else as_text(unit, "unit"),
            since=None if since is None else as_seconds(since, "since"),
            until=None if until is None else as_seconds(until, "until"),
        )
        return self._decode(self._send("POST", experiment_path(name, "exclusions"), new), Exclusion)

    def undo_exclusion(self, name: str, id: str) -> None:
        """Take back the exclusion with this `id`. Those that stand are in `get(name).exclusions`."""
        self._transport.call("DELETE", experiment_path(name, f"exclusions/{quote(id, safe='')}"))

    def export(
        self, name: str, folder: File, *, what: "What" = "all", format: "Format" = "parquet"
    ) -> builtins.list[str]:
        """Write an experiment's records and tables to files.

        Args:
            name: The experiment's name.
            folder: A new or empty folder, or an s3:// address.
            what: `all`, or the name of one table, such as `slots`.
            format: `parquet`, `csv` or `jsonl`.

        Returns:
            The paths of the files.
        """
        from interleave.records.export_writing import new_folder, paths_in, save_download

        target = new_folder(folder)
        query = {"what": what, "format": format}
        with self._transport.stream("GET", experiment_path(name, "export"), params=query) as response:
            save_download(response.iter_bytes(), target, None if what == "all" else f"{what}.{format}")
        return paths_in(folder)

    def upload_judgments(self, name: str, file: File | bytes, *, grades: str | None = None) -> Uploaded:
        """Replace an experiment's judgments, and return the number of judged queries.

        Args:
            name: The experiment's name.
            file: A path, or a file's content.
            grades: The numbers of grades that are words, as in `Good=2,Bad=0`.
        """
        return self._upload(name, "judgments", file, {"grades": grades} if grades else {})

    def upload_catalog(self, name: str, file: File | bytes) -> Uploaded:
        """Replace an experiment's catalog with this file, a path or its content, and return the number of items."""
        return self._upload(name, "catalog", file, {})

    def send(self, name: str, kind: str, records: Sequence[Any], *, experiment_id: str = "") -> Receipt:
        """Store past records, in as many batches as they need.

        Args:
            name: The experiment's name.
            kind: `events` or `impressions`.
            records: As the route of that name takes them.
            experiment_id: Refuse them if the name has passed to a later experiment.

        Returns:
            How many were accepted, and the index and cause of each that was not.
        """
        if not records:
            return Receipt(0, [])
        if len(records) <= limits.BATCH_RECORDS:
            body = msgspec.json.encode({kind: records})
            if len(records) == 1 or len(body) <= limits.BODY_BYTES:
                path = experiment_path(name, kind, experiment_id)
                return self._decode(self._transport.call("POST", path, content=body, headers=_JSON), Receipt)
        half = len(records) // 2
        first, rest = (
            self.send(name, kind, part, experiment_id=experiment_id) for part in (records[:half], records[half:])
        )
        later = [Rejection(half + each.index, each.cause) for each in rest.rejected]
        return Receipt(first.accepted + rest.accepted, first.rejected + later)

    def _upload(self, name: str, route: str, file: File | bytes, query: dict[str, str]) -> Uploaded:
        size = len(file) if isinstance(file, bytes) else os.path.getsize(file)
        if size > limits.UPLOAD_BYTES:
            raise InputError(f"the file is larger than the limit of {limits.UPLOAD_BYTES:,} bytes")
        content = file if isinstance(file, bytes) else Path(file).read_bytes()
        return self._decode(
            self._transport.call("PUT", experiment_path(name, route), content=content, params=query), Uploaded
        )

    def _get(self, path: str, kind: type[T], query: Any = None) -> T:
        return self._decode(self._transport.call("GET", path, params=query), kind)

    def _send(self, method: str, path: str, body: Any) -> httpx.Response:
        return self._transport.call(method, path, content=msgspec.json.encode(body), headers=_JSON)

    def _decode(self, response: httpx.Response, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(response.content, type=kind)
        except msgspec.DecodeError as error:
            raise UnavailableError(
                f"{self._address.url} did not answer as this release's service does: {error}"
            ) from None
