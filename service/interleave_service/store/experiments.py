"""Creating, changing and deleting experiments. They share one document, so that layers are shared out atomically."""

import time
from collections.abc import Callable
from hashlib import blake2b
from typing import Any, Literal

import zstandard
from msgspec import Struct

from interleave.crediting.fairness import require_unbiased
from interleave.experiment import changes
from interleave.experiment import definition as definitions
from interleave.experiment.definition import Definition, Experiment
from interleave.records.record_types import KINDS, SITE_KINDS
from interleave_service.store import Store
from interleave_service.store.documents import Document
from interleave_service.store.exceptions import Conflict, LayerFull, NameTaken, NotFound
from interleave_service.store.lifecycle import ended_note, note_rollout, note_state

UploadKind = Literal["judgments", "catalog"]


class Log(Struct, frozen=True):
    """One kind of record of one experiment. Site events and aliases belong to none."""

    kind: str
    experiment: Experiment | None

    @classmethod
    def of(cls, kind: str, experiment: Experiment | None) -> "Log":
        return cls(kind, None if kind in SITE_KINDS else experiment)

    @property
    def name(self) -> str:
        return log_name(self.experiment, self.kind)

    @property
    def is_shared(self) -> bool:
        return self.experiment is None


class UploadedFile(Struct, frozen=True):
    """What its sender called a file, when it came, and its number of judged queries or of items."""

    name: str
    time: float
    entries: int


class Listing(Struct):
    """`uploads` names each experiment's files, and `described` tells of each by that name.

    `erasures` tells caches that they hold what must be forgotten.

    An experiment stays in `deleted` until its data is gone, so that a deletion that was cut short is finished later.
    """

    experiments: dict[str, Experiment] = {}
    uploads: dict[str, dict[UploadKind, str]] = {}
    described: dict[str, UploadedFile] = {}
    erasures: int = 0
    deleted: list[Experiment] = []

    def find(self, name: str, id: object = None) -> Experiment:
        """With an `id`, not a later experiment of the same name."""
        if name not in self.experiments:
            raise NotFound(f"there is no experiment named {name[:100]!r}")
        if id and id != self.experiments[name].id:
            raise Conflict(f"this `id` is not that of the experiment that is now named {name!r}, which is a newer one")
        return self.experiments[name]

    def files_of(self, experiment: Experiment) -> dict[UploadKind, UploadedFile | None]:
        return {kind: self.described.get(file) for kind, file in self.uploads.get(experiment.id, {}).items()}

    def logs(self) -> list[Log]:
        own = [log for experiment in self.experiments.values() for log in _own_logs(experiment)]
        return [Log(kind, None) for kind in SITE_KINDS] + own


LISTING = Document("experiments", Listing)


def log_name(experiment: Experiment | None, kind: str) -> str:
    return kind if experiment is None or kind in SITE_KINDS else f"{experiment.id}-{kind}"


def _own_logs(experiment: Experiment) -> list[Log]:
    return [Log(kind, experiment) for kind in KINDS if kind not in SITE_KINDS]


def create(store: Store, wanted: Definition) -> tuple[Experiment, bool]:
    """The experiment, and whether it is new."""
    check(wanted)

    def add_once(listing: Listing) -> tuple[Experiment, bool]:
        old = listing.experiments.get(wanted.name)
        if old is None:
            return add(listing, wanted), True
        if differing := [name for name in changes.redefined(old, wanted) if name not in changes.SERVING]:
            raise NameTaken(f"the experiment {old.name!r} exists with other values for {', '.join(differing)}")
        return old, False

    return LISTING.edit(store, add_once)


def check(definition: Definition) -> None:
    checked = definitions.create(definition)
    require_unbiased(checked.method, checked.credit, checked.multileaved)
    check_offline(checked.offline)


def add(listing: Listing, wanted: Definition) -> Experiment:
    new = definitions.create(wanted)
    state = changes.given(wanted).get("state", new.state)
    note_state(new, state)
    new.state, new.rollout = state, changes.given(wanted).get("rollout")
    new.started = state == "running"
    note_rollout(new)
    _reserve(listing, new)
    listing.experiments[new.name] = new
    return new


def change(store: Store, name: str, patch: Struct, note: str = "", seen: str | None = None) -> Experiment:
    """Lay a `Patch` over an experiment. `note` says why the state changed, where it was not a person's doing.

    `seen` is the `situation` that the sender saw. In any other, the patch is refused unless it changes nothing.
    """
    check_offline(changes.given(patch).get("offline", []))

    def apply(listing: Listing) -> Experiment:
        experiment = listing.find(name, getattr(patch, "id", None))
        fields = changes.patched(experiment, patch)
        if fields and seen not in (None, situation(experiment)):
            raise Conflict(
                f"nothing was changed, since the page was out of date: {name} is now {situation(experiment)}"
            )
        alter(listing, experiment, fields, note)
        return experiment

    return LISTING.edit(store, apply)


def situation(experiment: Experiment) -> str:
    """What an experiment serves, in words."""
    if rollout := experiment.rollout:
        return f"rolled out, with {rollout.ranker!r} for {100 * rollout.share:g}% of units"
    return experiment.state + " by itself" * bool(experiment.note)


def alter(listing: Listing, experiment: Experiment, fields: dict[str, Any], note: str = "") -> None:
    """Set fields that differ, unless that would void the result."""
    changes.require_harmless(experiment, fields)
    check_offline(fields.get("offline", []))
    for metric in fields.get("metrics", [])[len(experiment.metrics) :]:
        experiment.added_metrics[metric.event] = time.time()
    if "state" in fields:
        note_state(experiment, fields["state"])
        experiment.note, experiment.started = note, experiment.started or fields["state"] == "running"
    if "auto_pause" in fields:
        experiment.auto_paused = bool(note)
    for field, value in fields.items():
        setattr(experiment, field, value)
    note_rollout(experiment)
    _reserve(listing, experiment)


def end(store: Store, experiment: Experiment, at: float) -> None:
    """Stop an experiment whose planned end came at that time."""

    def stop(listing: Listing) -> None:
        for each in listing.experiments.values():
            if each.id == experiment.id and each.ended is None:
                each.state, each.ended, each.note = "stopped", at, ended_note(each)
                _reserve(listing, each)

    LISTING.edit(store, stop)


def unlist(store: Store, name: str, id: str | None = None) -> None:
    """The first step of deleting an experiment."""
    LISTING.edit(store, lambda listing: listing.deleted.append(listing.experiments.pop(listing.find(name, id).name)))


def purge(store: Store, drop_log: Callable[[Log], None]) -> None:
    """The second step: remove the data of the experiments that were unlisted."""
    listing = LISTING.read(store)
    gone = {experiment.id for experiment in listing.deleted}
    for experiment in listing.deleted:
        for log in _own_logs(experiment):
            drop_log(log)
        for file in listing.uploads.get(experiment.id, {}).values():
            store.put(file, None)

    def forget(listing: Listing) -> None:
        listing.deleted = [experiment for experiment in listing.deleted if experiment.id not in gone]
        listing.uploads = {id: files for id, files in listing.uploads.items() if id not in gone}
        _forget_unused(listing)

    if gone:
        LISTING.edit(store, forget)


def upload(store: Store, experiment: Experiment, kind: UploadKind, content: bytes) -> None:
    file = f"{experiment.id}-{kind}-{blake2b(content, digest_size=12).hexdigest()}"
    store.put(file, zstandard.compress(content))

    def point(listing: Listing) -> str | None:
        files = listing.uploads.setdefault(experiment.id, {})
        old, files[kind] = files.get(kind), file
        return old

    if (old := LISTING.edit(store, point)) and old != file:
        store.put(old, None)


def describe_upload(store: Store, experiment: Experiment, kind: UploadKind, description: UploadedFile) -> None:
    def describe(listing: Listing) -> None:
        if file := listing.uploads.get(experiment.id, {}).get(kind):
            listing.described[file] = description
        _forget_unused(listing)

    LISTING.edit(store, describe)


def remove_upload(store: Store, name: str, kind: UploadKind, id: str | None = None, seen: str | None = None) -> None:
    """`seen` is the stored name of the file that the sender means."""

    def remove(listing: Listing) -> str | None:
        file = listing.uploads.get(listing.find(name, id).id, {}).pop(kind, None)
        if file and seen not in (None, file):
            raise Conflict(f"nothing was removed, since the page was out of date: a newer {kind} file is in use")
        _forget_unused(listing)
        return file

    if old := LISTING.edit(store, remove):
        store.put(old, None)


def _forget_unused(listing: Listing) -> None:
    used = {file for files in listing.uploads.values() for file in files.values()}
    listing.described = {file: each for file, each in listing.described.items() if file in used}


def download(store: Store, file: str) -> bytes:
    content = store.get(file)
    if content is None:
        raise Conflict("an uploaded file was replaced just now; try again")
    return zstandard.decompress(content)


def check_offline(names: list[str]) -> None:
    for name in names:
        from interleave.metrics import check_logged_metric  # it loads numpy, which a pause must not wait for

        check_logged_metric(name)


def _reserve(listing: Listing, experiment: Experiment) -> None:
    """Grow the experiment's part of its layer to its traffic. It keeps that part until it stops."""
    if experiment.state == "stopped":
        experiment.reserved = []
    if experiment.layer is None or experiment.state == "stopped":
        return
    in_layer = [each for each in listing.experiments.values() if each.layer == experiment.layer]
    taken = sorted(part for each in in_layer for part in each.reserved)
    wanted = experiment.traffic - sum(end - start for start, end in experiment.reserved)
    for (_, start), (end, _) in zip([(0.0, 0.0), *taken], [*taken, (1.0, 1.0)]):
        if (size := min(wanted, end - start)) > 1e-9:
            experiment.reserved.append((start, min(end, start + size)))
            wanted -= size
    if wanted > 1e-9:
        others = ", ".join(each.name for each in in_layer if each.reserved and each is not experiment)
        raise LayerFull(experiment.layer, experiment.traffic - wanted, others)
