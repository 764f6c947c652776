"""Reports from Parquet, at scale: CPU and memory as the log grows, and two Dask workers against one.

python benchmarks/engine.py [--impressions 5000000 50000000] [--dask | --slots] [--folder FOLDER]
Logs in FOLDER are kept, and used again by the next run. Needs Linux.
"""

import argparse
import pickle
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from generated_log import DEFINITION, SPAN, chunks, whole

from interleave.analysis.cluster import Run, runner
from interleave.analysis.engine import report_on
from interleave.analysis.exports import export
from interleave.analysis.local import add_tables
from interleave.analysis.parquet_files import ParquetLog
from interleave.experiment.definition import create, define
from interleave.records.folders import Folder

START = 1.7e9
EXPERIMENT = create(define(name="large", salt="fixed", **DEFINITION))


def log_of(root: Path, impressions: int) -> ParquetLog:
    folder = Folder.at(root / str(impressions))
    if "log" not in folder.sizes():
        log = ParquetLog({}, folder)
        add_tables(log, ((kind, whole(kind, each[kind])) for each in chunks(impressions, START) for kind in each))
        folder.write("log", pickle.dumps(log))
    return pickle.loads(folder.read("log"))


def report(log: ParquetLog, run: Run = map) -> None:
    report_on(EXPERIMENT, log, as_of=START + SPAN, run=run)


def export_slots(log: ParquetLog) -> None:
    with TemporaryDirectory() as folder:
        export(EXPERIMENT, log, Folder.at(folder), "slots", as_of=None)


def measured(task: Callable[[ParquetLog], None], log: ParquetLog) -> tuple[float, float]:
    """CPU seconds of the task, and the peak GB of the whole process."""
    before = time.process_time()
    task(log)
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1_024 / 1e9
    return time.process_time() - before, peak


def measure_growth(task: Callable[[ParquetLog], None], root: Path, sizes: list[int]) -> None:
    costs = []
    for size in sizes:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            cpu, peak = fresh.submit(measured, task, log_of(root, size)).result()
        costs.append(cpu)
        print(f"{size:,} impressions: {cpu:.1f} CPU s, {cpu / costs[0]:.2f} times the first; {peak:.2f} GB", flush=True)


def measure_dask(log: ParquetLog) -> None:
    """Wall time, so the machine must be quiet. Each worker has a core to itself."""
    import psutil
    from distributed import LocalCluster

    seconds = []
    for workers in (1, 2):
        options = {"threads_per_worker": 1, "memory_limit": 0, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(n_workers=workers, **options) as cluster, runner(cluster.scheduler_address) as run:
            processes = [psutil.Process(each.pid) for each in cluster.workers.values()]
            for process, core in zip(processes, psutil.Process().cpu_affinity()):
                for thread in process.threads():
                    psutil.Process(thread.id).cpu_affinity([core])
            started, before = time.perf_counter(), [sum(each.cpu_times()[:2]) for each in processes]
            report(log, run)
            seconds.append(time.perf_counter() - started)
            spent = [round(sum(each.cpu_times()[:2]) - at, 1) for each, at in zip(processes, before)]
        print(f"{workers} on Dask: {seconds[-1]:.1f} s, {seconds[0] / seconds[-1]:.2f} times as quick; CPU s {spent}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--impressions", type=int, nargs="+", default=[5_000_000, 50_000_000])
    parser.add_argument("--dask", action="store_true", help="on the first size, in place of the other measures")
    parser.add_argument("--slots", action="store_true", help="export the table of slots, in place of a report")
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    with TemporaryDirectory() as temporary:
        root = options.folder or Path(temporary)
        if options.dask:
            measure_dask(log_of(root, options.impressions[0]))
        else:
            measure_growth(export_slots if options.slots else report, root, options.impressions)


if __name__ == "__main__":
    main()
