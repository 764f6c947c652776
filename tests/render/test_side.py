"""When the control wins, all that shows a report speaks of the control's share."""

import csv
import io
import re

import pytest

from interleave.analysis import analyze
from interleave.base.errors import InputError
from interleave.render.html import results_html
from interleave.render.spreadsheet import table_csv
from interleave.results.side import View, from_one_side
from tests.dashboard.scenes import moved, shop
from tests.traffic import START, event, experiment, impression


def rows_of(report, table):
    return list(csv.DictReader(io.StringIO(table_csv(report, table).decode("utf-8-sig"), newline="")))


@pytest.fixture(scope="module")
def kept():
    exp = experiment(metrics=[{}, {"event": "purchase", "window": "2d"}], offline=[])
    records = shop(exp, 1_200, lambda ranker, *_: 5 if ranker == "old" else 0, buys=0.3)
    return analyze(exp, records, by="device", credit="paired")


def test_page_terminal_and_csv_give_the_winners_share(kept):
    assert kept.winner == "old" and f"{1 - kept.preference:.1%}" in kept.summary
    parts = [kept, *kept.metrics, kept.metrics[1].provisional, *kept.segments, *kept.days, kept.exploratory]
    for shown in (str(kept), results_html(kept).striptags()):
        assert "for old" in shown and "for new" not in shown
        assert all(f"{1 - each.preference:.1%}" in shown for each in parts)
        assert f"{kept.preference:.1%}" not in shown
    [click, _] = rows_of(kept, "metrics")
    assert (click["share_for"], float(click["preference"])) == ("old", 1 - kept.preference)
    assert int(click["wins"]) == kept.metrics[0].losses > int(click["losses"])
    assert all(look.preference > 0.5 for look in from_one_side(kept).history[-5:])


def test_p_values_read_the_same_in_terminal_and_page(kept):
    assert kept.p_value < 1e-6
    assert "< 0.001" in str(kept) and "&lt; 0.001" in results_html(kept) and not re.search(r"\de-\d", str(kept))


def test_an_invalid_result_names_no_best_and_saves_no_share():
    exp = experiment()
    report = analyze(exp, moved(exp), judgments={"q1": {"f": 1}})
    assert report.verdict == "invalid" and "new" in report.offline.leaders.values()
    assert "Best" not in results_html(report)
    with pytest.raises(InputError, match="invalid"):
        table_csv(report, "days")


def test_text_stays_text_in_a_spreadsheet():
    risky = ['=HYPERLINK("x")', "+1", "-2+3", "@SUM(A1)", " =1", "\t=1", "007", "1e5", "12345678901234567890"]
    plain = ['a,"b"\n=1', "größe 42", "42", "3-4"]
    exp, records = experiment(offline=[]), []
    for n, text in enumerate(risky + plain):
        page, _ = impression(exp, f"u{n}", ["ab", "cd"], n, START, text)
        records += [page, event(page, "c")]
    rows = rows_of(analyze(exp, records, by="query"), "segments")
    assert {row["label"] for row in rows} == {*plain, *(f"'{text}" for text in risky)}
    assert all(row["by_query"] == row["label"] for row in rows)


def test_a_side_that_was_asked_for_holds_whoever_wins(kept):
    view = View("new", search="o")
    assert f"new has {kept.preference:.1%} of click credit against old" in results_html(kept, view=view)
    [row, *_] = csv.DictReader(io.StringIO(table_csv(kept, "segments", view).decode("utf-8-sig")))
    assert (row["share_for"], row["metric"], row["label_holds"]) == ("new", "click", "o")
    assert float(row["preference"]) == kept.segments[0].preference
    assert [each["share_for"] for each in rows_of(kept, "pairs")] == ["old"]


def test_a_doubt_about_the_controls_lead_names_the_control():
    exp, records = experiment(offline=[]), []
    for n in range(400):
        page, items = impression(exp, f"u{n}", ["ab", "cd"] if n % 2 else ["", "cd"], n, START + n)
        item = "a" if n % 2 and n % 10 != 1 else "c"
        records += [page, event(page, item, position=items.index(item) + 1)]
    report = analyze(exp, records)
    lead = f"old has {1 - report.preference:.1%} of credit against new, but if slots that only one ranker could fill"
    assert report.preference < 0.3 and lead in report.summary and results_html(report).striptags().count(lead) == 1
