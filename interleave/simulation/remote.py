"""A simulated experiment in a running service."""

from collections.abc import Iterable
from itertools import islice

import msgspec

from interleave.admin import Admin
from interleave.base import limits
from interleave.base.errors import InputError
from interleave.experiment.definition import Definition, Experiment
from interleave.records.record_types import Record, as_sent


def create_in(admin: Admin, definition: Definition, judgments: bytes) -> Experiment:
    # Two simulations in one log would share ids, and the report would be of neither.
    experiment = admin.create(**msgspec.structs.asdict(definition), exist_ok=False)
    admin.upload_judgments(experiment.name, judgments)
    return experiment


def send_records(admin: Admin, experiment: Experiment, records: Iterable[Record]) -> None:
    rest = iter(records)
    while chunk := list(islice(rest, limits.BATCH_RECORDS)):
        for kind, rows in as_sent(chunk).items():
            if rejected := admin.send(experiment.name, kind, rows, experiment_id=experiment.id).rejected:
                raise InputError(f"the service rejected {len(rejected):,} {kind}: {rejected[0].cause!a}")
