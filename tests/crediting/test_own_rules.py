"""Rules that read items, contexts, values and times, and the audit of long pages."""

import pytest

import interleave
from interleave.analysis import analyze
from interleave.base.errors import InputError
from interleave.crediting import RULES
from interleave.crediting.fairness import require_unbiased
from interleave.experiment.definition import create, define
from interleave.mixing import METHODS
from interleave.records.record_types import FORMAT, Event, Impression
from interleave.simulation.pages import Pages, every_pattern
from interleave.simulation.queries import Query
from tests.traffic import event, experiment, impression

FAVOURED = {"sku-4711"}


@pytest.fixture(autouse=True)
def registry(monkeypatch):
    list(RULES)
    monkeypatch.setattr(RULES, "_entries", dict(RULES._entries))


def is_dear(slot):
    return 500 < slot.value < 600


CONDITIONS = {
    "position": lambda slot: slot.position == 8,
    "last": lambda slot: slot.position == 10 and slot.ranks[0] == 5,
    "item": lambda slot: slot.item in FAVOURED,
    "prefix": lambda slot: slot.item.startswith("ad-") and slot.position == 7,
    "number": lambda slot: int(slot.item) % 100 == 37,
    "context": lambda slot: slot.context.get("device") == "tv" and slot.context["country"] == "fi",
    "value": is_dear,
    "delay": lambda slot: slot.time - slot.shown_at > 86_400,
    "weekend": lambda slot: slot.time // 86_400 % 7 == 2,
}


@pytest.mark.parametrize("name", CONDITIONS)
def test_a_bias_in_one_corner_is_convicted(name):
    condition = CONDITIONS[name]
    interleave.slot_rule(f"bent_{name}")(lambda slot: slot.team * slot.contested + 0.1 * condition(slot))
    found = interleave.audit("team_draft", f"bent_{name}")
    assert not found.unbiased
    assert 0 < found.counterexample.credit <= 0.1 + 1e-12
    with pytest.raises(InputError, match="is biased"):
        require_unbiased("team_draft", f"bent_{name}", False)


def test_a_page_rule_that_is_biased_for_two_deep_clicks():
    @interleave.credit_rule("deep_pair")
    def deep_pair(clicks, duel):
        return sum(slot.team for slot in clicks) + ([slot.position for slot in clicks] == [7, 9])

    assert interleave.audit("team_draft", "deep_pair").counterexample.positions == (7, 9)


@pytest.mark.parametrize("name", ["position", "context", "value", "delay"])
def test_a_weight_that_the_coin_cannot_change_is_cleared(name):
    condition = CONDITIONS[name]
    interleave.slot_rule(f"fair_{name}")(lambda slot: slot.team * (1 + condition(slot)))
    found = interleave.audit("team_draft", f"fair_{name}")
    assert found.unbiased
    assert "pages of 10 slots" in found.searched


@pytest.mark.parametrize("method", ["team_draft", "balanced", "competitive_pairs", "counterfactual"])
def test_the_built_in_pairs_hold_on_long_pages(method):
    found = interleave.audit(method, METHODS[method].rule)
    assert found.unbiased
    assert "pages of 10 slots" in found.searched


def test_a_rule_gets_a_detail_however_it_asks_for_it():
    interleave.slot_rule("hidden")(lambda slot: len(getattr(slot, "".join(["it", "em"]))))
    assert interleave.credit(interleave.mix({"A": ["abc"], "B": ["abc"]}), ["abc"], "hidden") == 3


def test_a_rule_that_says_it_reads_no_detail_is_given_none():
    interleave.slot_rule("plain", sees=[])(lambda slot: slot.value)
    with pytest.raises(InputError, match=r"reads slot.value; register it without sees=\[\]"):
        interleave.audit("team_draft", "plain")


def test_a_report_gives_a_rule_the_logged_details():
    seen = []

    @interleave.slot_rule("spy")
    def spy(slot):
        seen.append((slot.item, dict(slot.context), slot.value, slot.time, slot.shown_at, slot.position))
        return slot.team * slot.value

    page = {"rankings": [["a", "b"], ["b", "a"]], "page": [1, 0], "teams": "10", "rivals": [0, 1]}
    records = [
        Impression(FORMAT, id="i", unit="u", time=100.0, context={"device": "tv"}, **page),
        Event(FORMAT, id="1", impression="i", item="b", time=130.0, value=2.0),
        Event(FORMAT, id="2", impression="i", item="b", time=120.0, value=1.0),
        Event(FORMAT, id="3", impression="i", item="a", time=110.0),
    ]
    report = analyze(create(define(name="e", rankers=["A", "B"], credit="spy")), records)
    expected = [("b", {"device": "tv"}, 3.0, 120.0, 100.0, 1), ("a", {"device": "tv"}, 0.0, 110.0, 100.0, 2)]
    assert seen[:2] == expected and all(each in expected for each in seen)  # each reading of the log may call it
    assert report.preference == 1


def test_a_rule_that_reads_times_goes_with_a_metric_where_fewer_is_better():
    interleave.slot_rule("quick")(lambda slot: slot.team * (slot.time - slot.shown_at < 60))
    exp = experiment(credit="quick", metrics=[{"event": "hide", "better": "fewer"}])
    page, _ = impression(exp, "u", ["ax", "by"], length=2)
    report = analyze(exp, [page, event(page, "a", type="hide"), event(page, "b")], as_of=page.time + 1e7)
    assert report.preference == 1


def test_a_labelled_log_must_name_the_context_that_a_rule_reads(tmp_path):
    interleave.slot_rule("phones")(lambda slot: slot.team * (slot.context["device"] == "phone"))
    log = tmp_path / "log.csv"
    log.write_text("unit,impression,position,item,team,clicked,device\nu,i,1,a,A,0,phone\nu,i,2,b,B,1,phone\n")
    assert analyze(log, credit="phones", context="device").exploratory.preference == 1
    with pytest.raises(InputError, match="phones reads the context, so name its columns"):
        analyze(log, credit="phones")


def test_a_plan_sums_the_slots_of_a_rule_that_reads_items():
    interleave.slot_rule("long_ids")(lambda slot: slot.team * len(slot.item))
    pages = Pages(Query("q", {"a": 1}, {"A": ["a", "bb", "ccc"], "B": ["ccc", "dddd"]}, 1), "team_draft", 4)
    one_by_one = [
        [pages.credit(RULES["long_ids"], page, row) for row in every_pattern(4)] for page in range(len(pages.duels))
    ]
    assert pages.credits("long_ids").tolist() == one_by_one
