"""`interleave import-events` into a service on SQLite: events for each CPU second of the command and the service.

python benchmarks/import_events.py [--events 1000000]
Every event is a click that joins, so each is also sent and stored. There is a page for every four.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import cpu

from interleave.admin import Admin
from interleave.records.record_types import FORMAT, Impression
from interleave_service.launch import ServiceProcess

ITEMS = [f"sku-{number}" for number in range(20)]


def pages(count: int, start: float) -> list[Impression]:
    shape = {
        "rankings": [ITEMS[:10], ITEMS[10:]],
        "page": list(range(10)),
        "teams": "01" * 5,
        "rivals": list(range(10)),
    }
    return [
        Impression(FORMAT, id=f"i{n}", unit=f"u{n // 3}", time=start + n / 100, search_id=f"search-{n}", **shape)
        for n in range(count)
    ]


def flat(count: int, start: float) -> pa.Table:
    order = random.Random(0).sample(range(count), count)
    columns = {"search_id": [f"search-{n // 4}" for n in order], "item": [ITEMS[n % 4] for n in order]}
    return pa.table(columns | {"position": np.array(order) % 4 + 1, "time": start + np.array(order) / 400 + 5})


def ga4(table: pa.Table) -> pa.Table:
    """With ten parameters for each event."""
    rows, ids = np.arange(len(table) + 1, dtype=np.int32), table["search_id"].combine_chunks()
    keys = pa.array(["search_id", *(f"other_{n}" for n in range(9))]).take(np.tile(np.arange(10), len(table)))
    texts = ids.take(rows[:-1].repeat(10))
    values = pa.StructArray.from_arrays([texts, pa.nulls(len(texts), pa.int64())], ["string_value", "int_value"])
    items = [table["item"].combine_chunks(), table["position"].cast(pa.string()).combine_chunks()]
    columns = {
        "event_name": pa.repeat("select_item", len(table)),
        "event_timestamp": (np.asarray(table["time"]) * 1e6).astype(np.int64),
        "event_params": pa.ListArray.from_arrays(
            rows * 10, pa.StructArray.from_arrays([keys, values], ["key", "value"])
        ),
        "items": pa.ListArray.from_arrays(rows, pa.StructArray.from_arrays(items, ["item_id", "item_list_index"])),
    }
    return pa.table(columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    count, start = parser.parse_args().events, time.time() - 86_400
    table, shown = flat(count, start), pages(count // 4, start)
    for name, events in (("flat", table), ("ga4", ga4(table))):
        with (
            TemporaryDirectory() as folder,
            ServiceProcess(f"{folder}/store.db") as service,
            Admin(service.url) as admin,
        ):
            pq.write_table(events, file := Path(folder, "events.parquet"))
            admin.create(name, ["a", "b"])
            admin.send(name, "impressions", shown)
            admin.report(name)  # as on a service that has been running
            words = [sys.executable, "-m", "interleave_service", "import-events", name, str(file), "--url", service.url]
            for what in (name, f"{name} again"):
                before, own, began = cpu(os.getpid()), sum(os.times()[2:4]), time.monotonic()
                subprocess.run(words, check=True, capture_output=True)
                spent, own, took = cpu(os.getpid()) - before, sum(os.times()[2:4]) - own, time.monotonic() - began
                rates = f"{count / spent:,.0f} a CPU second, {count / took:,.0f} a second"
                print(f"{what}: {rates}, {own / spent:.0%} of the CPU in the command", flush=True)


if __name__ == "__main__":
    main()
