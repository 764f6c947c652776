"""Exports of earlier releases must open, whole. Add a folder for each new format, and never write these again."""

from pathlib import Path

import msgspec
import pytest

from interleave.analysis import Question
from interleave.analysis.exports import report_on_export
from interleave.records.export_reading import Export
from interleave.records.record_types import KINDS

SAMPLES = Path(__file__).with_name("export-1")


@pytest.mark.parametrize("format", ["parquet", "csv", "jsonl"])
def test_export_1(format):
    source = Export(SAMPLES / format)
    records = {kind: list(source.records(kind)) for kind in KINDS}
    assert records == {kind: list(Export(SAMPLES / "parquet").records(kind)) for kind in KINDS}
    assert source.as_of is None
    # The figures are those of the release that wrote the files.
    report = report_on_export(source, Question(by="device"))
    assert msgspec.structs.astuple(report.counts)[:4] == (16, 10, 12, 14)
    assert (report.counts.dropped_impressions, report.counts.dropped_events) == (1, 2)
    assert (report.preference, report.metrics[1].wins) == (pytest.approx(0.9435918), 1)
    assert report.offline.rankers == {"old": {"P@2": 0}, "new": {"P@2": 0.5}}
    assert [each.label for each in report.segments] == ["desktop", "phone", "=1+1", "naïve;名", "two\nlines", "007"]
