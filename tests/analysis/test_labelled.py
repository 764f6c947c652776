"""Reports on logs that another mixer labelled with teams."""

import json
from random import Random

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from msgspec.structs import astuple

import interleave
from interleave.analysis import Question, analyze
from interleave.analysis.database import database
from interleave.analysis.labelled.balance import scaled
from interleave.analysis.labelled.loading import Pages, load
from interleave.base.errors import InputError
from interleave.readers.labelled import LabelledLog
from interleave.stats.units import unit_terms
from tests.calls import Trial
from tests.traffic import traffic

START = 1_767_225_600


def draft(random, rounds=3, a_first=0.5):
    return "".join("AB" if random.random() < a_first else "BA" for _ in range(rounds))


def log(teams=draft, pages=1_500, better=0.0, units=500, seed=0):
    """Users click by position, and B's slots more by `better`."""
    random, rows = Random(seed), []
    for page in range(pages):
        for position, team in enumerate(teams(random), 1):
            clicked = random.random() < 0.4 / position**0.5 + better * (team == "B")
            slot = {"position": position, "item": f"d{random.randrange(10**6)}", "team": team.strip() or None}
            rows.append({"unit": f"u{page % units}", "impression": f"i{page}", **slot, "clicked": int(clicked)})
    return pd.DataFrame(rows)


@pytest.fixture(scope="module")
def fair():
    return log(better=0.06)


def checks(results):
    return [each.check for each in results]


def figures(report):
    return pytest.approx((report.preference, *report.interval, report.counts.impressions, report.counts.events))


def plain(report):
    return (report.preference, *report.interval, report.counts.impressions, report.counts.events)


def test_the_preference_is_that_of_the_team_credits(fair):
    clicks = fair[fair.clicked == 1].assign(credit=lambda rows: rows.team.map({"A": -1, "B": 1}))
    pages = clicks.groupby(["impression", "unit"], sort=False).credit.sum().reset_index()
    expected, report = interleave.preference(pages.unit, pages.credit), analyze(fair)
    assert (report.preference, *report.interval) == pytest.approx((expected.estimate, *expected.interval))
    assert (report.winner, report.credit, report.health) == ("B", "team", [])
    assert (report.counts.impressions, report.counts.units, report.counts.events) == (1_500, 500, len(clicks))
    assert checks(report.unchecked) == ["positions", "unshown_items", "ranker_failures", "coverage", "time_span"]
    assert "1970" not in str(report) + report._repr_html_()


def written(path, write):
    write(path)
    return path


FORMS = {
    "csv": lambda rows, folder: written(folder / "a.csv", rows.to_csv),
    "gzip": lambda rows, folder: written(folder / "a.csv.gz", rows.to_csv),
    "parquet": lambda rows, folder: written(folder / "a.parquet", rows.to_parquet),
    "lines": lambda rows, folder: written(
        folder / "a.jsonl", lambda to: rows.to_json(to, orient="records", lines=True)
    ),
    "polars": lambda rows, _: pl.from_pandas(rows).with_columns(pl.col("team").cast(pl.Categorical)),
    "arrow": lambda rows, _: pa.table(rows),
    "shuffled and repeated": lambda rows, _: pd.concat([rows, rows[:999]]).sample(frac=1, random_state=1),
    "views, then clicks": lambda rows, _: pd.concat(
        [rows.assign(clicked=0), rows[rows.clicked == 1].assign(team=None)]
    ),
    "from 0": lambda rows, _: rows.assign(position=rows.position - 1),
    "numbers": lambda rows, _: rows.assign(team=rows.team.map({"A": 0.0, "B": 1.0}), clicked=rows.clicked == 1),
    "words": lambda rows, _: rows.assign(clicked=rows.clicked.map({0: "", 1: "Yes"}), other=[object()] * len(rows)),
    "cases": lambda rows, _: rows.assign(team=rows.team.where(rows.index % 3 == 1, rows.team.str.lower())),
    "one item": lambda rows, _: rows.assign(item="same"),
    "ids within units": lambda rows, _: rows.assign(impression=rows.impression.str[1:].astype(int) // 500),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_one_result(form, fair, tmp_path):
    assert plain(analyze(FORMS[form](fair, tmp_path))) == figures(analyze(fair))


def test_blocks_change_nothing(fair, monkeypatch):
    rows = fair.assign(device=["tv"] * 3_000 + [None] * 6_000, time=START + fair.index // 6).sample(
        frac=1, random_state=1
    )
    whole = analyze(rows, by="device")
    monkeypatch.setattr("interleave.readers.parquet._FRAME_ROWS", 1_000)
    monkeypatch.setattr("interleave.analysis.labelled.loading._AT_ONCE", 400)
    assert analyze(rows, by="device") == whole


def test_the_control(fair):
    turned = analyze(fair, control="b")
    assert (turned.rankers, turned.winner) == (["B", "A"], "B")
    assert turned.preference == pytest.approx(1 - analyze(fair).preference)
    assert analyze(fair.replace({"A": "_OriginalRanking_", "B": "LTR"})).rankers == ["_OriginalRanking_", "LTR"]


UNFAIR = {
    "one always first": lambda random: "ABABAB",
    "a bent coin": lambda random: draft(random, a_first=0.6),
    "a shared item goes to one": lambda random: "A" + draft(random),
    "more slots": lambda random: "".join(random.choices("AB", [2, 3], k=6)),
    "slightly bent everywhere": lambda random: "".join(random.choices("AB", [47.5, 52.5], k=12)),
    "only past position 12": lambda random: draft(random, 6) + "BABA",
}


@pytest.mark.parametrize("mixer", UNFAIR)
def test_an_unfair_log_names_no_winner(mixer):
    report = analyze(log(UNFAIR[mixer], better=0.06))
    assert (report.verdict, report.winner, checks(report.health)) == ("invalid", None, ["exposure"])


def test_a_bent_coin_names_no_winner_before_it_is_found():
    rows = log(lambda random: draft(random, 1, a_first=0.6), pages=3_000, units=3_000)
    rows["clicked"] = rows.position == 1
    reports = [analyze(rows[: 2 * pages]) for pages in range(300, 3_001, 300)]
    assert {report.verdict for report in reports} == {"undecided", "invalid"}
    held = [report for report in reports if report.verdict == "undecided" and report.interval[1] < 0.5]
    assert held and all("its more or better positions could explain" in each.summary for each in held)


def test_filters_apply_to_the_balance():
    early, late = log(lambda random: "ABAB", 500), log(better=0.06)
    rows = pd.concat(
        [early.assign(time="2026-01-01 10:00", impression=early.impression + "e"), late.assign(time="2026-01-02")]
    )
    assert analyze(rows).verdict == "invalid"
    assert analyze(rows, since="2026-01-02").winner == "B"


def balanced(random):
    a, b, first = list("abcde"), list("bcdea"), random.choice([0, 1])
    teams = {}
    for level in zip(a, b):
        for side in (first, 1 - first):
            teams.setdefault(level[side], "AB"[side])
    return "".join(teams.values())


@pytest.mark.parametrize("mixer", [balanced, lambda random: draft(random, random.randint(1, 2)).ljust(6, "B")])
def test_a_tail_earns_nothing(mixer):
    blind, real = analyze(log(mixer)), analyze(log(mixer, better=-0.15))
    assert (blind.verdict, real.winner, checks(real.health)) == ("undecided", "A", ["tails"])
    assert blind.interval[0] < 0.5 < blind.interval[1]
    assert "at this rate" not in blind.next_step  # the log has no times


def test_a_shared_prefix_without_teams():
    rows = log(lambda random: " " + draft(random), better=0.06)
    assert analyze(rows).winner == "B"
    assert plain(analyze(rows.fillna("organic"), no_team="organic")) == figures(analyze(rows))


def test_clicked_rows_only():
    rows = log(better=0.3)
    report = analyze(rows[rows.clicked == 1])
    assert (report.winner, report.unchecked[0].check) == ("B", "exposure")
    assert report.preference == pytest.approx(analyze(rows).preference)
    for mixer in (UNFAIR["one always first"], balanced):
        rows = log(mixer)
        assert analyze(rows[rows.clicked == 1]).verdict == "invalid"


def test_duels_of_three():
    def duel(random):
        return draft(random).translate(str.maketrans("AB", random.choice(["AB", "AC", "BC"])))

    report = analyze(log(duel, pages=3_000, better=0.15))
    assert (report.winner, len(report.pairs)) == ("B", 3)


def test_teams_that_only_meet_the_control():
    rows = log(lambda random: draft(random).replace("B", random.choice("BC")), pages=3_000, better=0.15)
    rows["clicked"] &= (rows.team != "C") | (rows.index % 3 == 0)
    report = analyze(rows)
    assert (report.winner, [pair.between for pair in report.pairs]) == ("B", [("A", "B"), ("A", "C")])


@pytest.mark.parametrize(
    "spell",
    [
        int,
        lambda at: at * 1_000,
        lambda at: pd.Timestamp(at, unit="s"),
        lambda at: pd.Timestamp(at, unit="s", tz="Asia/Tokyo").isoformat(),
    ],
)
def test_times_queries_values_and_context(spell, fair):
    late = fair.index >= 3_000
    rows = fair.assign(time=[spell(START + 86_400 * int(each)) for each in late], query="lamp")
    rows = rows.assign(context=[{"device": "tv" if each else "phone"} for each in late])
    rows = rows.assign(value=(rows.clicked * (rows.team == "A") * 10.0))
    report = analyze(rows, by="device")
    assert [day.label for day in report.days] == ["2026-01-01", "2026-01-02"]
    assert sorted(each.label for each in report.segments) == ["phone", "tv"]
    on_tv, [segment] = analyze(rows, where={"device": "tv"}), [each for each in report.segments if each.label == "tv"]
    assert (on_tv.preference, on_tv.counts.impressions) == pytest.approx((segment.preference, 1_000))
    assert [(each.event, each.preference > 0.5) for each in report.metrics] == [("click", True), ("value", False)]


@pytest.mark.parametrize(("amounts", "net"), [([60, -60], 0), ([30, 40], 70), ([30, 30], 30), ([90, -20], 70)])
def test_the_values_of_a_slot_add_up(amounts, net):
    rows = "unit,impression,position,item,team,clicked,value\nv,1,1,a,A,1,100\nv,1,2,b,B,0,\nu,1,2,a,A,0,\n"
    rows += "".join(f"u,1,1,b,B,1,{amount}\n" for amount in amounts)
    assert analyze(rows.encode(), cap=100).metrics[1].preference == pytest.approx(net / (net + 100))


def test_equal_values_at_two_times_are_two_purchases():
    rows = "unit,impression,position,item,team,clicked,value,time\nv,1,1,a,A,1,100,1e9\n"
    rows += "u,1,1,b,B,1,30,1e9\nu,1,1,b,B,1,30,1.1e9\n"
    assert analyze(rows.encode(), cap=100).metrics[1].preference == pytest.approx(60 / 160)


@pytest.mark.parametrize(
    ("label", "pages", "replaced"),
    [("(not set)", 1, "AB"), ("undefined", 1, "B"), ("undefined", 150, "A"), ("Bb", 3, "B"), ("fallback", 150, "AB")],
)
def test_a_stray_label_is_named_and_the_win_stands(label, pages, replaced, fair):
    strayed = fair.index < 6 * pages
    report = analyze(fair.assign(team=fair.team.mask(strayed & fair.team.isin(list(replaced)), label)))
    assert (report.rankers, report.winner, checks(report.health)) == (["A", "B"], "B", ["stray_teams"])
    assert f"'{label}' on {pages} of 1,500 pages" in report.health[0].evidence
    assert plain(report) == figures(analyze(fair.assign(team=fair.team.mask(strayed))))


def test_a_placeholder_beside_both_teams_costs_only_its_slot():
    rows = log(lambda random: " " + draft(random), better=0.06)
    assert plain(analyze(rows.fillna("undefined"))) == figures(analyze(rows))


def test_a_ranker_with_little_traffic_is_no_stray(fair):
    assert analyze(fair.assign(team=fair.team.mask((fair.index < 300) & (fair.team == "B"), "C"))).rankers[2] == "C"


def test_the_balance_adds_up_as_the_statistics_do(fair):
    rows = fair[fair.index % 7 > 0]  # so that few units' credits cancel
    rates = rows.groupby("position").clicked.mean()
    blind = (rows.team.map({"A": -1, "B": 1}) * rows.position.map(rates)).groupby([rows.unit, rows.impression]).sum()
    for_b, total = (side.groupby("unit").mean().to_numpy() for side in (blind.clip(lower=0), blind.abs()))
    votes = (rows.team == "B").groupby([rows.position, rows.unit]).mean().groupby("position").sum()
    with database() as db:
        load(db, source := LabelledLog(rows, {}, [], []))
        (pages := Pages(db, source)).pair(["A", "B"], None)
        [balance] = pages.balances(Question(), ["A", "B"])
    assert astuple(balance.blind) == pytest.approx(astuple(scaled([each.sum() for each in unit_terms(for_b, total)])))
    assert {position: sides[1] for position, sides in balance.votes.items()} == pytest.approx(votes.to_dict())


def test_text_that_looks_like_sql_or_a_template_stays_text(fair):
    odd = "x'); {{ 1 }} -- \"$unit"
    rows = fair.assign(query=odd, team=fair.team.replace("B", odd), unit=odd + fair.unit, **{odd: odd})
    report = analyze(rows, where={odd: odd}, by=odd, query=odd, exclude_units=[odd])
    assert (report.winner, plain(report)) == (odd, figures(analyze(fair)))


HEADER = "unit,impression,position,item,team,clicked\n"
GOOD = HEADER + "u,1,1,a,A,1\nu,1,2,b,B,0\n"


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (GOOD.replace("position", "slot"), {}, r"needs a header with position \(or"),
        (GOOD.replace("clicked", "hit"), {}, "the column clicked .* is missing or empty"),
        (HEADER, {}, "has no rows"),
        (GOOD + "u,1,3,c,B,maybe\n", {}, "line 4: clicked is 'maybe'"),
        (GOOD + "u,1,2.5,c,B,0\n", {}, "line 4: the position 2.5"),
        (GOOD + ",1,3,c,B,0\n", {}, "line 4: the unit is missing"),
        (GOOD + "u,1,2,c,B,0\n", {}, r"two items or teams \(lines 3, 4\)"),
        (GOOD + "u,1,3,c,C,0\n", {}, "more than two of the teams"),
        (GOOD.replace(",B,", ",A,"), {}, "takes two teams"),
        (GOOD, {"control": "Z"}, "none of its teams: A, B"),
        (GOOD, {"by": "devise"}, "needs the column devise"),
        (GOOD, {"since": 5}, "since needs the column time"),
        (GOOD, {"columns": {"time": "at"}}, "the column at is missing"),
        (GOOD, {"columns": {"time": "item"}}, "needs a header with item"),
        (GOOD, {"columns": {"user": "unit"}}, "not 'user'"),
        (GOOD, {"credit": "weighted"}, "needs the rankings"),
        (GOOD.replace("\n", ",01/02/2026\n").replace("01/02/2026", "time", 1), {}, "line 2: time takes"),
        (GOOD.replace("\n", ",46023.5\n").replace("46023.5", "time", 1), {}, "46023.5 looks like a date"),
    ],
)
def test_a_bad_log_is_refused(text, options, cause):
    with pytest.raises(InputError, match=cause):
        analyze(text.encode(), **options)


def test_the_command(fair, command, tmp_path):
    rows = fair.rename(columns={"unit": "who", "team": "side"}).assign(device=["tv", "phone"] * 4_500)
    rows.to_csv(tmp_path / "results.csv", index=False)
    options = ("--column", "unit=who,team=side", "--control", "B", "--by", "device", "--html", tmp_path / "report.html")
    report = json.loads(command("analyze", tmp_path / "results.csv", *options, "--json"))
    assert (report["experiment"], report["rankers"], report["winner"]) == ("results", ["B", "A"], "B")
    assert "<html" in (tmp_path / "report.html").read_text()


def test_an_exported_table_of_slots_gives_the_services_preference(http, shared_service, command, tmp_path):

    trial = Trial(http)
    trial.send(traffic(trial.experiment, 600, {"f": 0.5, "b": 0.3}))
    command("export", trial.name, tmp_path / "export", "--url", shared_service.url)
    served, report = trial.report(), analyze(tmp_path / "export" / "slots.parquet")
    assert report.rankers == ["old", "new"]
    assert (report.preference, *report.interval) == pytest.approx((served["preference"], *served["interval"]))
    turned = analyze(tmp_path / "export" / "slots.parquet", control="new")
    assert turned.preference == pytest.approx(1 - served["preference"])
