"""Importing the events that an analytics pipeline exported. Only the experiment's own reach its log."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import cast

from msgspec import Raw, Struct

from interleave.admin.client import Admin
from interleave.analysis.database import Database, database
from interleave.analysis.steps.setup import set_up
from interleave.base import limits
from interleave.base.errors import InputError
from interleave.experiment.definition import CLICK, DAY, Experiment
from interleave.readers.events import EventReader
from interleave.readers.files import File, files_of, is_data, partition_of
from interleave.readers.ubi import CLICK_ACTIONS
from interleave.records.export_layout import What
from interleave.records.folders import Folder
from interleave.records.record_types import KINDS, Impression
from interleave.records.refusals import drops_of

USUAL_NAMES = {CLICK: (*CLICK_ACTIONS, "Product Clicked", "select_item"), "purchase": ("Order Completed",)}
CAUSES = {
    "other search": "of searches that were not in the experiment",
    "other unit": "of units that were not in the experiment",
    "no search": "without a search_id or an impression",
    "no item": "without an item",
    "too early": "from before the experiment",
    "bad time": "without a time such as 2026-03-01T12:00Z",
    "bad value": "with a value that cannot be read",
    "bad position": f"with a position that is no whole number from 1 to {limits.RANKING_LENGTH:,}",
}
MOST_UNREADABLE = 100  # more are a fault to mend first, if they are also over a hundredth
_FRESH = """SELECT file, line, type,
    encode(to_json(struct_pack(type, item, id, time, unit, position, impression, search_id, value))) AS event
    FROM fresh ORDER BY number"""


class Imported(Struct):
    """Each event that was read is in one of `joined`, `other_types` and `passed_over`."""

    joined: Counter[str]
    """By type."""
    other_types: Counter[str]
    passed_over: Counter[str]
    """By cause."""
    examples: dict[str, str]
    """For each cause that is a fault, where it first occurs."""
    known: int = 0
    """Those of the joined that the log had already."""
    unshown: int = 0
    moved: int = 0
    without_position: int = 0
    from_zero: bool = False


def import_events(
    admin: Admin,
    name: str,
    sources: Sequence[str],
    *,
    columns: Mapping[str, str] = {},
    types: Mapping[str, str] = {},
    first_position: int | None = None,
    dry_run: bool = False,
    progress: Callable[[str], None] = lambda _: None,
) -> Imported:
    """Every file is read and joined before anything is sent, since an event that is stored cannot be put right."""
    experiment = admin.get(name)
    reader, wanted = EventReader(_types(experiment, types), columns), 0
    with database(10**9) as db:
        for table in reader.tables(file for source in sources for file in _files(source, db.folder)):
            db.connection.register("part", table)
            db.connection.execute("CREATE TEMP TABLE IF NOT EXISTS given AS FROM part LIMIT 0")
            db.connection.execute("INSERT INTO given FROM part")
            wanted += len(table)
            progress(f"Reading: {wanted + reader.others.total():,} events so far")
        if not wanted + reader.others.total():
            raise InputError(f"{sources[0]}: holds no events")
        for role in columns.keys() - reader.filled:
            raise InputError(f"no event has a value at {columns[role]!r}, the path that was given for {role}")
        progress("Joining them to the experiment's pages")
        result = _join(db, admin, experiment, reader, first_position, dry_run)
        if not dry_run:
            _send(db, admin, experiment, reader, result, progress)
    return result


def _types(experiment: Experiment, given: Mapping[str, str]) -> dict[str, str]:
    if any(not 0 < len(type) <= 100 for type in given.values()):
        raise InputError("an event type is a name of 1 to 100 characters")
    measured = {CLICK, *(type for metric in experiment.metrics + experiment.guardrails for type in metric.types)}
    usual = {name: type for type in measured - {*given.values()} for name in USUAL_NAMES.get(type, ())}
    return {"": CLICK} | usual | {type: type for type in measured} | dict(given)


def _files(source: str, scratch: Path) -> Iterator[File]:
    if "://" not in source:
        yield from files_of(source)
        return
    folder = Folder.at(source)
    names = [""]
    if not folder.system.get_file_info(folder.path).is_file:
        names = [f"/{name}" for name, size in folder.sizes().items() if size and all(map(is_data, name.split("/")))]
    if not names:
        raise InputError(f"{source}: no file with data is there")
    for name in names:
        with folder.system.open_input_stream(folder.path + name, None) as stored, open(scratch / "part", "wb") as copy:
            shutil.copyfileobj(stored, copy, 2**23)
        yield File(scratch / "part", partition_of(Path(folder.path + name)), f"{folder}{name}")


def _join(
    db: Database, admin: Admin, experiment: Experiment, reader: EventReader, first_position: int | None, dry_run: bool
) -> Imported:
    pages = [kind for kind, record in KINDS.items() if record is Impression]
    logs = {
        kind: admin.export(experiment.name, db.folder / kind, what=cast(What, kind))[0]
        for kind in (*pages, "aliases", "events")
    }
    set_up(db, experiment)
    db.parameters |= logs | {"pages": [logs[kind] for kind in pages], "clock_error": DAY}
    db.parameters |= {"deepest": limits.RANKING_LENGTH, "most_unreadable": limits.BATCH_RECORDS}
    guardrails = ["", *(type for metric in experiment.guardrails for type in metric.types)]
    [[(on_pages, shown, placed, as_given, shifted, zeros)]] = db.results("imported", guardrails=guardrails)
    if on_pages >= 20 and not shown:
        cause = f"none of the {on_pages:,} events on the experiment's pages names an item that its page showed"
        raise InputError(f"{cause}, so nothing was imported; choose the item's field with --column item=PATH")
    from_zero = _counts_from_zero(as_given, shifted, zeros) if first_position is None else not first_position
    causes, [(fresh,)], unreadable = db.results("imported_new", shift=int(from_zero))
    result = Imported(Counter(), reader.others, Counter(), {}, from_zero=from_zero, unshown=on_pages - shown)
    for cause, type, count, first in sorted(causes, key=lambda row: row[3]):
        (result.passed_over if cause else result.joined)[CAUSES.get(cause, type)] += count
        if cause and cause.startswith("bad "):
            result.examples.setdefault(CAUSES[cause], reader.place(*first))
    result.known, result.without_position = result.joined.total() - fresh, shown - placed
    result.moved = placed - (shifted if from_zero else as_given)
    if sum(map(result.passed_over.__getitem__, result.examples)) > max(MOST_UNREADABLE, result.joined.total() / 100):
        faults = "; ".join(f"{result.passed_over[each]:,} {each}, as in {at}" for each, at in result.examples.items())
        raise InputError(f"nothing was imported, as the result would lack too many of its events: {faults}")
    if result.joined and not dry_run:
        drops = [drops_of("events", 1, cause, type, id, time) for id, time, cause, type in unreadable]
        admin.send(experiment.name, "drops", drops, experiment_id=experiment.id)
    return result


def _counts_from_zero(as_given: int, shifted: int, zeros: int) -> bool:
    """A page that lost its top item looks the same but for the zeros, so only they can settle it."""
    if not zeros and shifted <= as_given:
        return False
    if zeros and shifted > 20 * as_given:
        return True
    raise InputError(
        f"nothing was imported, as positions may count from 0 or from 1: {zeros:,} are 0, {shifted:,} match the log if "
        f"they count from 0, and {as_given:,} if they count from 1; give --first-position 0 or --first-position 1"
    )


def _send(
    db: Database,
    admin: Admin,
    experiment: Experiment,
    reader: EventReader,
    result: Imported,
    progress: Callable[[str], None],
) -> None:
    sent, total = 0, result.joined.total() - result.known
    for batch in db.connection.sql(_FRESH).to_arrow_reader(limits.BATCH_RECORDS):
        events = list(map(Raw, batch["event"].to_pylist()))
        for rejected in admin.send(experiment.name, "events", events, experiment_id=experiment.id).rejected:
            [row], cause = batch.slice(rejected.index, 1).to_pylist(), f"that the service refused ({rejected.cause})"
            result.joined[row["type"]] -= 1
            result.passed_over[cause] += 1
            result.examples.setdefault(cause, reader.place(row["file"], row["line"]))
        progress(f"Sending: {(sent := sent + len(events)):,} of {total:,} events")
