"""What judgments from clicks cost, against the report on the same log: python benchmarks/learning.py [IMPRESSIONS]"""

import sys
import time

from generated_log import DEFINITION, chunks, whole

from interleave.analysis.engine import analysis_of
from interleave.analysis.learning import learn_from
from interleave.analysis.local import local_log
from interleave.experiment.definition import create, define


def main(impressions: int = 1_000_000) -> None:
    experiment = create(define(name="large", salt="fixed", **DEFINITION))
    tables = ((kind, whole(kind, table)) for each in chunks(impressions, 1.7e9) for kind, table in each.items())
    with local_log(tables) as log:
        started = time.process_time()
        with analysis_of(experiment, log) as analysis:
            analysis.report()
            reported = time.process_time()
            rows = learn_from(analysis.job(), analysis.db, log).rows
            report, learning = reported - started, time.process_time() - reported
    print(
        f"The report took {report:.1f} CPU s, and {len(rows):,} judgments {learning / report:.2f} times as much more."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
