"""Runs on the last release's code: reads a case from each line of standard input, and answers with a line."""

import sys

import msgspec

from interleave.analysis import Question, compacted, concerning, inspect, report_on, unit_credits
from interleave.analysis.plain_tables import plain_tables
from interleave.experiment import Experiment
from interleave.log.columns import from_records
from interleave.metrics import read_catalog
from interleave.records import KINDS, SITE_KINDS

for line in sys.stdin:
    case = msgspec.json.decode(line)
    exp, as_of = msgspec.convert(case["experiment"], Experiment), case["as_of"]
    log = {kind: from_records(kind, msgspec.convert(case["log"][kind], list[KINDS[kind]])) for kind in KINDS}
    with compacted(exp, log.items()) as facts:
        uploads = {"judgments": case["judgments"], "catalog": read_catalog(case["catalog"].encode())}
        answer = {kind: concerning(exp, facts)(kind, log[kind]).to_pylist() for kind in SITE_KINDS}
        answer["reports"] = [report_on(exp, facts, Question(**each), as_of=as_of, **uploads) for each in case["asked"]]
        answer["inspected"] = [inspect(exp, facts, id) for id in case["inspect"]]
        answer["units"] = unit_credits(exp, facts, as_of=as_of).to_pylist()
        with plain_tables(exp, facts, ["slots", "attributed_events"], as_of) as tables:
            for name in ("slots", "attributed_events"):
                answer[name] = [row for part in tables.read(name) for row in part.to_pylist()]
    print(msgspec.json.encode(answer).decode(), flush=True)
