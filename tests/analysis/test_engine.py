"""The report's columns against the library's own credit and preference, on untidy traffic."""

import os
import subprocess
import sys

import msgspec
import pytest

import interleave
from interleave.analysis import analyze
from interleave.analysis.engine import analysis_of, report_on
from interleave.analysis.inspection import inspect
from interleave.analysis.local import add_tables, local_log, tables_of
from interleave.analysis.parquet_files import DamagedFile
from interleave.analysis.steps import lists
from interleave.analysis.steps.setup import meetings
from interleave.crediting import Duel
from interleave.records.record_types import Event, Impression
from tests.traffic import START, event, experiment, impression, traffic


def ragged(rng):
    return [None if rng.random() < 0.05 else rng.sample("abcdefghij", rng.randint(0, 8)) for _ in range(4)]


def untidy(exp, seed=0):
    options = {"units": 60, "rankings": ragged}
    first = traffic(exp, 300, seed=seed, length=5, pinned={2: "a"}, exclude=["b"], **options)
    return first + traffic(exp, 200, seed=seed + 1, spacing=61.7, length=3, offset=3, **options)


def by_hand(exp, records, between):
    clicked = {}
    for record in records:
        if isinstance(record, Event):
            clicked.setdefault(record.impression, []).append(record.item)
    shown = [each for each in records if isinstance(each, Impression) and each.id in clicked]
    units, credits = [], []
    for page in sorted(shown, key=lambda each: each.time):
        mix = page.mix(exp)
        if set(between) <= set(mix.rankers):
            units.append(page.unit)
            credits.append(interleave.credit(mix, clicked[page.id], exp.credit, between=between))
    return interleave.stats.unit_sums(units, credits), credits


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"method": "balanced", "credit": "paired"},
        {"method": "competitive_pairs", "credit": "weighted"},
        {"credit": "team"},
        {"credit": "win"},
        {"rankers": ["a", "b", "c", "d"]},
        {"rankers": ["a", "b", "c", "d"], "design": "multileave"},
        {"rankers": ["a", "b", "c", "d"], "design": "challengers"},
    ],
    ids=str,
)
def test_the_report_equals_the_library(fields):
    exp = experiment(**fields)
    records = untidy(exp)
    report = analyze(exp, records)
    assert len(report.pairs) == len(exp.pairs)
    for pair in report.pairs:
        expected = by_hand(exp, records, pair.between)[0].preference(0.05, len(exp.pairs))
        assert (pair.preference, pair.units, pair.p_value) == pytest.approx(
            (expected.estimate, expected.units, expected.p_value)
        )
        assert pair.interval == pytest.approx(expected.interval)
    credits = by_hand(exp, records, report.between)[1]
    counted = report.metrics[0]
    assert (counted.wins, counted.losses, counted.ties) == (
        sum(c > 0 for c in credits),
        sum(c < 0 for c in credits),
        credits.count(0),
    )


def test_the_interval_equals_the_librarys_at_every_look_and_past_a_units_hundredth_impression():
    exp = experiment()
    records = traffic(exp, 1500, {"f": 0.7}, units=400) + traffic(exp, 400, units=1, seed=1, spacing=200.3)
    report = analyze(exp, records)
    assert report.history[-1].interval == pytest.approx(report.interval)
    for look in report.history[20::13]:
        so_far = [each for each in records if isinstance(each, Event) or each.time <= look.time]
        assert look.interval == pytest.approx(by_hand(exp, so_far, report.between)[0].preference().interval)


@pytest.mark.parametrize("rankers", [2, 3, 4])
def test_pages_and_slots_in_columns_equal_the_librarys(rankers):
    exp = experiment(rankers=list("wxyz"[:rankers]), design="multileave")
    alike = traffic(exp, 200, seed=5, rankings=lambda rng: [rng.choice(["abcde", "abced", "bacde"]) for _ in range(4)])
    records = {each.id: each for each in untidy(exp) + alike if isinstance(each, Impression)}
    clicks = [event(page, item) for page in records.values() for item in page.shown]
    with local_log(tables_of(exp, [*records.values(), *clicks])) as files, analysis_of(exp, files) as analysis:
        found = analysis.db.connection.execute(
            "SELECT id, slots.* FROM slots JOIN impressions USING (place)"
        ).fetchall()
    assert len(found) == len(clicks) * len(meetings(exp))
    for id, _, at, meeting, team, contested, *ranks, lone in found:
        duel = Duel(records[id].mix(exp), *meetings(exp)[meeting])
        slot = interleave.Slot(at, team, contested, tuple(ranks[:2]), tuple(ranks[2:]))
        assert (slot, lone) == (duel.slot(at), duel.lone_filler(at))


def test_ids_that_look_alike_stay_apart():
    exp = experiment(metrics=[{"event": "purchase", "window": 60}])
    items = [str(100_060 + n) for n in range(10)]
    units = [f"shop{n % 10:04}:{n // 10:07}" for n in range(5_000)]
    pages = [impression(exp, unit, [items, items[::-1]], query=unit)[0] for unit in units]
    orders = [event(pages[n], items[n % 10], id=str(10_000_000 + n), type="purchase") for n in range(3_000)]
    # Texts that differ only in where one ends and the next begins.
    orders += [event(pages[0], "c", id="a\0b", type="x"), event(pages[0], "c", id="a", type="b\0x")]
    report = analyze(exp, pages + orders, as_of=START + 60)
    assert (report.counts.impressions, report.counts.units, report.counts.events) == (5_000, 5_000, 3_002)
    assert report.metrics[0].wins + report.metrics[0].losses + report.metrics[0].ties == 3_000


def test_integer_ids_in_judgments_are_their_text():
    exp = experiment(offline=["RR"])
    pages = [impression(exp, "u", [["41", "42"], ["42", "41"]], query="7")[0]]
    offline = analyze(exp, pages, judgments={7: {42: 1}}).offline
    assert (offline.rankers, offline.judged_traffic) == ({"old": {"RR": 0.5}, "new": {"RR": 1}}, 1)


@pytest.mark.parametrize("partitions", [1, 3])
def test_a_filtered_report_counts_the_filtered_log_and_keeps_the_weights(partitions):
    exp = experiment()
    records = untidy(exp)
    since, until = START + 3_000, START + 12_000
    question = interleave.analysis.Question(where={"device": "phone"}, since=since, until=until, exclude_units=("u7",))
    pages = [each for each in records if isinstance(each, Impression)]
    kept = {p.id for p in pages if p.context["device"] == "phone" and since <= p.time < until and p.unit != "u7"}
    expected = analyze(exp, [each for each in records if getattr(each, "impression", each.id) in kept])
    with local_log(tables_of(exp, records)) as files:
        found = report_on(exp, files, question, partitions=partitions)
    assert (found.counts, found.supply, found.offline) == (expected.counts, expected.supply, expected.offline)
    whole = analyze(exp, records, by="device")
    for row in [*whole.segments, *(each for side in whole.queries.values() for each in side)]:
        asked = {"where": row.values} if row in whole.segments else {"query": row.label}
        assert analyze(exp, records, **asked).preference == pytest.approx(row.preference)


@pytest.mark.parametrize("damage", [lambda b: None, lambda b: b[: len(b) // 2], lambda b: b[:99] + bytes(9) + b[108:]])
def test_damaged_files_are_named(damage):
    exp = experiment()
    with local_log(tables_of(exp, traffic(exp, 100))) as files:
        [file] = files.files["events"]
        content = damage(file.content())
        file.folder.write(file.name, content) if content else file.folder.delete(file.name)
        with pytest.raises(DamagedFile, match=file.name):
            report_on(exp, files)


@pytest.mark.parametrize("leave", ["sys.exit()", "sys.exit(analyze(exp, records).counts.impressions != 300)"])
def test_a_child_forked_during_an_analysis_leaves_it_alone(leave):
    script = f"""
import os, sys
from interleave.analysis import analyze, local
from tests.traffic import experiment, traffic
exp = experiment()
records = traffic(exp, 300)
local.FILE_BYTES, local._RECORDS_AT_ONCE = 1, 100

def forking():
    yield from records[:400]
    if not os.fork():
        {leave}
    assert os.wait()[1] == 0
    yield from records[400:]

assert analyze(exp, forking()) == analyze(exp, records)
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60, cwd=os.path.dirname(interleave.__path__[0]))


def test_of_two_impressions_with_one_id_the_first_counts():
    exp = experiment()
    first, second = (impression(exp, "u", rankings)[0] for rankings in (["ab", "xy"], ["xy", "ab"]))
    assert analyze(exp, [first, second, event(first, "x")]).preference == 1
    assert analyze(exp, [second, first, event(first, "x")]).preference == 0


def test_events_that_earn_nothing_are_counted_apart():
    exp = experiment()
    page, other = impression(exp, "u", ["abc", "xyz"], length=2)[0], impression(exp, "v", ["a", "x"])[0]
    late = event(page, "a", time=START + 8 * 86_400)
    events = [event(page, "x"), event(page, "x", id="again"), event(page, "c"), event(other, "x"), late]
    report = analyze(exp, [page, *events, event(page, "a", type="hover")])
    counts = report.counts
    assert (counts.events, counts.events_on_unshown_items, counts.events_without_impression) == (6, 1, 1)
    assert (counts.events_past_window, counts.events_of_other_types) == (1, 1)
    assert (report.preference, report.metrics[0].wins) == (1, 1)


def test_another_rule_is_exploratory_and_leaves_the_verdict():
    exp = experiment(method="balanced")
    records = traffic(exp, 2500, rankings=lambda rng: ["abcd", "bcda"])
    report = analyze(exp, records, credit="classic")
    assert report.verdict == "undecided"
    assert report.exploratory.interval[0] > 0.5
    assert "biased on balanced" in report.exploratory.caveat


def test_the_inspector_shows_the_credit_of_each_click():
    exp = experiment()
    page, items = impression(exp, "u", ["abc", "xyz"])
    with local_log(tables_of(exp, [page, event(page, "x")])) as files, analysis_of(exp, files) as analysis:
        found = inspect(analysis, page.id)
        assert (inspect(analysis, "unknown"), report_on(exp, files).examples) == (None, [(page.id, "q")])
    expected = {"old vs new": interleave.credit(page.mix(exp), ["x"], exp.credit)}
    assert [slot.item for slot in found.slots] == items
    assert [(slot.item, slot.team, slot.credit) for slot in found.slots if slot.events] == [("x", "new", expected)]


def test_deep_pages_are_sampled_less_but_every_judged_query_stays(monkeypatch):
    exp, judgments = experiment(), {f"q{n}": {"a": 1} for n in range(7)}
    records = traffic(exp, 600, rankings=lambda rng: [rng.sample("abcdef", 6), rng.sample("abcdef", 6)])
    whole = analyze(exp, records, judgments=judgments)
    monkeypatch.setattr(lists, "SAMPLE_IDS", 30)
    cut = analyze(exp, records, judgments=judgments)
    assert (cut.metrics, cut.offline.judged_queries) == (whole.metrics, 7)
    assert cut.offline.between != whole.offline.between


def test_a_page_with_impossible_teams_does_not_break_the_report():
    exp = experiment(rankers=list("xyz"), design="multileave")
    page = impression(exp, "u", ["ab", "ba", None])[0]
    page = msgspec.structs.replace(page, page=[0, 1], teams="20", rivals=[0, 1])
    assert analyze(exp, [page, event(page, "b")]).counts.events == 1


@pytest.mark.parametrize("rankers", [2, 3])
def test_later_events_on_pages_that_were_matched_already_find_their_slots(rankers):
    exp = experiment(rankers=list("xyz"[:rankers]), design="multileave", offline=[])
    records = untidy(exp)
    late = [each for each in records if isinstance(each, Event)][::2]
    with local_log(tables_of(exp, [each for each in records if each not in late])) as files:
        files = msgspec.structs.replace(files, keeps=True)
        report_on(exp, files)
        add_tables(files, tables_of(exp, late))
        assert report_on(exp, files).pairs == analyze(exp, records).pairs
