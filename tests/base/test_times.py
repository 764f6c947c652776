import time
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from interleave import InputError
from interleave.base.times import as_seconds, live_seconds

NOON = 1_772_366_400  # date -u -d "2026-03-01 12:00" +%s


@pytest.mark.parametrize(
    "when",
    [
        *(kind(NOON * 10**digits) for digits in (0, 3, 6, 9) for kind in (int, float, str, Decimal, np.int64)),
        "2026-03-01T12:00:00Z",
        "2026-03-01t13:00:00.000000000+01:00",
        "2026-03-01T13:00:00 01:00",
        "2026-03-01 04:00:00.000 -0800",
        "2026-03-01 12:00:00.000 Z",
        "2026-03-01 12:00 UTC",
        "2026/03/01 12:00",
        datetime(2026, 3, 1, 12),
        datetime(2026, 3, 1, 7, tzinfo=timezone(timedelta(hours=-5))),
        np.datetime64("2026-03-01T12:00", "ns"),
    ],
)
def test_every_way_to_write_one_time(when):
    assert as_seconds(when, "time") == NOON


@pytest.mark.parametrize("when", [date(2026, 3, 1), "2026-03-01", "20260301", "2026-03-01 UTC"])
def test_a_date_is_its_midnight(when):
    assert as_seconds(when, "time") == NOON - 12 * 3600


@pytest.mark.parametrize(
    "when", [202603011200, 20260301120000, -1, 10**400, np.nan, True, None, "", "03/01/2026", "0001-01-01", [NOON]]
)
def test_what_is_no_time_is_refused_by_name(when):
    with pytest.raises(InputError, match="since takes a time such as"):
        as_seconds(when, "since")


@pytest.fixture
def zone(monkeypatch):
    yield lambda name: (monkeypatch.setenv("TZ", name), time.tzset())
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize("name", ["UTC0", "CET-1", "EST5", "IST-5:30"])
def test_the_present_without_a_zone_is_placed_whichever_clock_was_read(zone, name):
    zone(name)
    local = datetime.fromtimestamp(NOON)
    for clock in (local, pd.Timestamp(local), datetime.fromtimestamp(NOON, UTC).replace(tzinfo=None)):
        assert live_seconds(clock, NOON + 2, sent_here=True) == NOON
    assert live_seconds("2026-03-01T12:00", NOON + 2, sent_here=False) == NOON


def test_another_time_without_a_zone_stands_only_where_the_zone_is_known_to_be_utc(zone):
    noon, now = datetime(2026, 3, 1, 12), NOON + 86_400
    zone("UTC0")
    assert live_seconds(noon, now, sent_here=True) == NOON
    with pytest.raises(InputError, match="time needs a zone"):
        live_seconds(noon, now, sent_here=False)
    zone("CET-1")
    with pytest.raises(InputError, match="time needs a zone"):
        live_seconds(noon, now, sent_here=True)
