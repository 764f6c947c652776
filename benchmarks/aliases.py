"""The CPU of a report with a chain of aliases, against one with a chain a tenth as long."""

import time

from interleave.analysis import analyze
from interleave.experiment.definition import create, define
from interleave.records.record_types import FORMAT, Alias

EXPERIMENT = create(define(name="chain", rankers=["old", "new"], metrics=[{"event": "purchase"}]))


def cost(length: int) -> float:
    chain = [Alias(FORMAT, str(n), str(n + 1), 0.0) for n in range(length)]
    start = time.process_time()
    analyze(EXPERIMENT, chain)
    return time.process_time() - start


if __name__ == "__main__":
    for length in (1_000, 100_000):
        long, short = (min(cost(each) for _ in range(3)) for each in (length, length // 10))
        print(f"{length:,} aliases take {long / short:.1f} times the CPU of {length // 10:,}")
