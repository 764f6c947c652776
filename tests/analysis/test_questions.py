"""Filters, segments and exclusions, each against a report on records that were picked in plain Python."""

import random
from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from msgspec.structs import replace

from interleave import InputError
from interleave.analysis import Question, analyze
from interleave.analysis.engine import report_on
from interleave.analysis.local import local_log, tables_of
from interleave.experiment.definition import DAY
from interleave.experiment.exclusions import NewExclusion
from interleave.records.record_types import Impression
from tests.analysis.test_same_report import assert_same
from tests.traffic import START, event, experiment, impression

EXP = experiment(metrics=[{"event": "click"}, {"event": "cart", "window": 60}], offline=[])
MIDDLE = START + 10 * DAY


def log(exp, searches=900, units=60):
    rng, records = random.Random(1), []
    for n in range(searches):
        context = {"device": rng.choice(["phone", "desktop"])} | ({"member": "true"} if n % 3 else {})
        rankings = [rng.sample("abcdef", 6) for _ in exp.rankers]
        time = START + n * 20 * DAY / searches
        page, items = impression(exp, f"u{rng.randrange(units)}", rankings, n, time, f"Q{n % 70}", context)
        records += [
            page,
            *(event(page, rng.choice(items), type=kind) for kind in ("click", "cart") if rng.random() < 0.6),
        ]
    return records


RECORDS = log(EXP)
PAGES = [each for each in RECORDS if isinstance(each, Impression)]


def only(keep, records=RECORDS):
    ids = {each.id for each in records if isinstance(each, Impression) and keep(each)}
    return [each for each in records if (each.id if isinstance(each, Impression) else each.impression) in ids]


def figures(report):
    return report.counts, report.preference, report.interval, report.metrics[0], report.days, report.queries


def votes(report):
    """These do not depend on the weights, which a filter leaves as they are."""
    return (
        report.counts,
        report.metrics[0].wins,
        report.metrics[0].losses,
        [(day.label, day.units) for day in report.days],
    )


def excluding(exp, *exclusions):
    return replace(
        exp, exclusions=[NewExclusion(reason="r", **each).recorded(str(n), START) for n, each in enumerate(exclusions)]
    )


@pytest.mark.parametrize(
    ("asked", "keep"),
    [
        (
            {"where": {"device": "phone", "member": True}},
            lambda page: page.context == {"device": "phone", "member": "true"},
        ),
        ({"where": {"member": None}}, lambda page: "member" not in page.context),
        ({"since": MIDDLE}, lambda page: page.time >= MIDDLE),
        ({"until": MIDDLE}, lambda page: page.time < MIDDLE),
        ({"query": "Q7"}, lambda page: page.query == "Q7"),
        ({"unit": "u7"}, lambda page: page.unit == "u7"),
        ({"exclude_units": "u12"}, lambda page: page.unit != "u12"),
    ],
)
def test_a_filter_gives_the_report_on_its_impressions_and_says_what_it_left_out(asked, keep):
    report, expected = analyze(EXP, RECORDS, **asked), analyze(EXP, only(keep))
    assert votes(report) == votes(expected)
    left_out = len(PAGES) - expected.counts.impressions
    assert report.filtered.impressions_left_out == left_out > 0
    assert report.summary.startswith("Exploratory.") and expected.filtered is None
    for shown in (str(report), report._repr_html_()):
        assert f"leaves out {left_out}." in " ".join(shown.split())


@pytest.mark.parametrize(
    "when",
    [
        *("2026-03-01", " 2026-03-01 00:00 UTC", "2026-03-01t00:00:00z", "20260301", "1772323200", "1.7723232e9"),
        *("2026-03-01T01:00:00+01:00", "2026-03-01T01:00:00 01:00", "2026-02-28T19:00:00.000-05:00", 1772323200),
        *(date(2026, 3, 1), datetime(2026, 3, 1), datetime(2026, 3, 1, 2, tzinfo=timezone(timedelta(hours=2)))),
    ],
)
def test_times_as_people_give_them(when):
    assert Question(since=when).since == datetime(2026, 3, 1, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (
            {"by": "devise"},
            r"by: .*'devise' \(did you mean 'device'\?\).* hour, day, week, exposure, query, device, member",
        ),
        ({"by": "cart"}, "give it as metric"),
        ({"by": ["device", "device"]}, "by names 'device' twice"),
        ({"by": "device,device"}, "by names 'device' twice"),
        ({"where": {"devise": "phone"}}, "where: .*the known ones are device, member"),
        ({"where": {"device": ["phone"]}}, "where takes one value for 'device'"),
        ({"where": "device=phone"}, "where takes a dict"),
        *(({"until": bad}, "until takes a time") for bad in ("03/01/2026", "2026-02-30", "nan", "", -1, True)),
        ({"since": 5, "until": 5}, "since must come before until"),
        ({"exclude_units": [1.5]}, "exclude_units"),
        ({"metric": "sale"}, "metric: .*click, cart"),
        ({"pair": ["old", "older"]}, "pair: .*old, new"),
        ({"pair": ["old", "old"]}, "never meet"),
        ({"limit": 5}, "limit .* needs by"),
        ({"by": "query", "offset": -1}, "offset takes"),
        ({"by": "query", "sort": "size"}, "sort takes"),
    ],
)
def test_a_bad_question_names_its_field(asked, message):
    with pytest.raises(InputError, match=message):
        analyze(EXP, RECORDS[:20], **asked)


def page_numbers():
    seen, numbers = Counter(), {}
    for page in PAGES:
        seen[page.unit] += 1
        numbers[page.id] = seen[page.unit]
    return numbers


NUMBERS = page_numbers()
VALUES = {
    "device": lambda page: page.context["device"],
    "member": lambda page: page.context.get("member", ""),
    "query": lambda page: page.query,
    "hour": lambda page: f"{datetime.fromtimestamp(page.time, UTC):%Y-%m-%d %H}:00",
    "week": lambda page: str(date(2023, 11, 14) + timedelta((page.time // DAY - START // DAY) // 7 * 7)),
    "exposure": lambda page: ["1", "2", "3-4", "3-4", *["5-8"] * 4, "9+"][min(9, NUMBERS[page.id]) - 1],
}


@pytest.mark.parametrize("by", [["device", "member"], ["hour"], ["week"], ["exposure", "device"], ["query"]])
@pytest.mark.parametrize(("metric", "since"), [("click", None), ("cart", MIDDLE - 3 * DAY)])
def test_segments_hold_the_credit_of_their_impressions(by, metric, since):
    exp, pages = replace(EXP, credit="team"), {page.id: page for page in PAGES}
    credits, turns = defaultdict(list), Counter()
    for each in RECORDS:
        if not isinstance(each, Impression) and each.type == metric:
            page = pages[each.impression]
            shown = [[item for ranking in page.rankings for item in ranking][index] for index in page.page]
            turns[page.unit] += 1
            if (team := page.teams[shown.index(each.item)]) != "-" and page.time >= (since or 0):
                credits[tuple(VALUES[key](page) for key in by)].append((int(team), turns[page.unit] ** -0.5))
    expected = {
        key: sum(b * weight for b, weight in own) / sum(weight for _, weight in own) for key, own in credits.items()
    }
    report = analyze(exp, RECORDS, by=by, metric=metric, since=since, limit=1_000, as_of=START + 30 * DAY)
    assert {tuple(each.values.values()): each.preference for each in report.segments if each.units} == pytest.approx(
        expected
    )


def test_pages_of_a_table_add_up_to_it_and_say_that_there_is_more():
    whole, first = analyze(EXP, RECORDS, by="query", limit=100), analyze(EXP, RECORDS, by="query")
    assert first.segments + analyze(EXP, RECORDS, by="query", offset=50).segments == whole.segments
    assert "Segments 1 to 50 of 70." in str(first) and "Segments 1 to 50 of 70." in first._repr_html_()
    assert "last 14 of 21 days" in str(first)
    found = analyze(EXP, RECORDS, by="query", search="q6", sort="label")
    assert found.segments == sorted(
        (each for each in whole.segments if "Q6" in each.label), key=lambda each: each.label
    )
    assert found.segment_count == 11
    assert analyze(EXP, RECORDS, by="query", sort="for_b", limit=1).segments[0].label == whole.queries["new"][0].label


def test_any_of_many_context_keys_can_be_asked_for():
    pages = [impression(EXP, f"u{n}", ["ab", "ba"], n, context={f"k{n:03}": "v"})[0] for n in range(130)]
    report = analyze(EXP, pages, where={"k129": "v"})
    assert (report.counts.impressions, len(report.context_keys), report.more_context_keys) == (1, 100, True)
    with pytest.raises(InputError, match="k099 and more"):
        analyze(EXP, pages, where={"k130": "v"})


def test_a_context_key_named_as_a_built_in_one_comes_first():
    page, items = impression(EXP, "u", ["ab", "ba"], context={"day": "monday"})
    assert [each.label for each in analyze(EXP, [page, event(page, items[0])], by="day").segments] == ["monday"]


def test_the_newest_impressions_that_match():
    listed = analyze(EXP, RECORDS, unit="u7", until=MIDDLE, newest=3).newest
    expected = [page for page in reversed(PAGES) if page.unit == "u7" and page.time < MIDDLE][:3]
    assert [(each.id, each.unit, each.query) for each in listed] == [(page.id, "u7", page.query) for page in expected]


def test_another_pair_changes_the_figures_and_not_the_verdict():
    exp = experiment(rankers=["old", "new", "newer"], offline=[])
    plain, asked = (analyze(exp, log(exp), pair=pair) for pair in (None, ["newer", "new"]))
    assert (asked.between, asked.interval) == (plain.pairs[2].between, plain.pairs[2].interval)
    assert (asked.summary, asked.next_step, asked.filtered) == (plain.summary, plain.next_step, None)
    assert asked.history[-1].preference == pytest.approx(asked.preference)


def test_exclusions_apply_and_stand_beside_the_result_without_them():
    report = analyze(excluding(EXP, {"unit": "u3"}, {"since": START, "until": MIDDLE}), RECORDS)
    assert figures(report) == figures(analyze(EXP, only(lambda page: page.unit != "u3" and page.time >= MIDDLE)))
    assert [each.impressions for each in report.exclusions] == [sum(page.unit == "u3" for page in PAGES), 450]
    whole = analyze(EXP, RECORDS)
    assert (report.without_exclusions.interval, report.filtered) == (whole.interval, None)
    for shown in (str(report), report._repr_html_()):
        assert whole.summary in " ".join(shown.split()) and "u3" in shown


def test_a_filter_does_not_make_missing_impressions_look_common():
    lost = [
        replace(each, impression=f"lost-{n}") for n, each in enumerate(RECORDS[:40]) if not isinstance(each, Impression)
    ]
    assert analyze(EXP, RECORDS + lost, query="Q7").health == []


ARMS = experiment(arms={"mixed": 1, "old": 1, "new": 1}, guardrails=[{"event": "error"}], offline=[])


def test_arms_give_conversion_rates_and_lift_by_the_segment_of_a_units_first_page():
    records, first = log(ARMS, 1_500, 900), {}
    pages = {each.id: each for each in records if isinstance(each, Impression)}
    for page in pages.values():
        first.setdefault(page.unit, page)
    clicks = Counter(pages[each.impression].unit for each in records if getattr(each, "type", "") == "click")
    report = analyze(ARMS, records, by="device")
    arms, frame = report.arms, report.to_frame("arms_segments")
    assert frame.rate.tolist() == [each.rate for segment in arms.segments for each in segment.comparisons]
    assert set(frame.by_device) == set(report.to_frame("segments").by_device) == {"phone", "desktop"}
    for device, comparisons in [(None, arms.comparisons), *((each.label, each.comparisons) for each in arms.segments)]:
        old, new = (
            [
                clicks[unit]
                for unit, page in first.items()
                if page.arm == arm and device in (None, page.context["device"])
            ]
            for arm in ("old", "new")
        )
        found = next(each for each in comparisons if (each.event, each.arm) == ("click", "new"))
        rates = [sum(map(bool, each)) / len(each) for each in (old, new)]
        assert (found.baseline_rate, found.rate, found.rate_lift.estimate) == pytest.approx(
            (*rates, rates[1] / rates[0] - 1)
        )
        assert found.lift.estimate == pytest.approx(sum(new) / len(new) / (sum(old) / len(old)) - 1)
        assert all(each.interval[0] < 0 < each.interval[1] for each in (found.lift, found.rate_lift))


def test_an_excluded_span_covers_the_guardrail_events_within_it():
    records = log(ARMS, 90)
    errors = [event(time=MIDDLE + 5, unit=f"u{n}", type="error") for n in range(60)]
    outage = excluding(ARMS, {"since": MIDDLE, "until": MIDDLE + 60})
    assert (
        analyze(outage, records + errors).arms == analyze(outage, records).arms != analyze(ARMS, records + errors).arms
    )


@pytest.mark.parametrize("by", [("device", "exposure"), ("query",), ("week", "member")])
def test_partitions_change_no_answer(by):
    exp = excluding(ARMS, {"unit": "u3"}, {"since": MIDDLE, "until": MIDDLE + DAY})
    question = Question(by=by, since=START + DAY, where={"member": "true"}, offset=1, limit=7, newest=5)
    with local_log(tables_of(exp, log(exp))) as files:
        assert_same(*(report_on(exp, files, question, partitions=count).to_dict() for count in (4, 1)))
