"""From a form's fields to a definition or a change, without a browser."""

import msgspec
import pytest

from interleave.experiment.changes import given
from interleave.experiment.definition import Definition, Metric, create, define
from interleave_service.dashboard.change_forms import change_of, edit_form, edit_of, exclusion_of
from interleave_service.dashboard.create_form import definition_of, form_of, new_form
from interleave_service.dashboard.forms import FormError

FILLED = new_form() | {"name": "x", "rankers": "a,b"}


def faults_of(read, *arguments):
    with pytest.raises(FormError) as refusal:
        read(*arguments)
    return refusal.value.faults


@pytest.mark.parametrize("rankers", ["old\r\nnew", "old, new", "old;new;", "old,\n\n  new"])
def test_rankers_as_people_type_them(rankers):
    assert definition_of({"name": "x", "rankers": rankers}) == define(name="x", rankers=["old", "new"])


def test_the_untouched_form_asks_for_the_defaults_and_an_end():
    assert definition_of(FILLED) == define(name="x", rankers=["a", "b"], design="duels", end={"days": 14})


@pytest.mark.parametrize(("typed", "days"), [({}, 7), ({"end": "3"}, 0), ({"end": ""}, 0), ({"min_days": "0"}, 0)])
def test_the_fewest_days_follow_the_end_unless_typed_and_a_copy_keeps_them(typed, days):
    made = create(definition_of(FILLED | typed))
    assert made.min_days == create(definition_of(form_of(made), made)).min_days == days


def test_every_field():
    form = {"traffic": "12.5%", "event": "buy", "window": "2", "cap": "50", "transform": "sqrt", "better": "fewer"}
    form |= {"metrics": "click", "plain": "all", "plain_share": "50", "guardrails": "error, refund", "min_days": "7"}
    form |= {"auto_pause": "on", "owner": "Ann", "tags": "q3; web", "end": "5000", "end_in": "impressions"}
    made = definition_of(FILLED | form)
    assert (made.traffic, made.min_days, made.auto_pause) == (0.125, 7, True)
    assert (made.owner, made.tags, made.end.impressions, made.end.wait) == ("Ann", ["q3", "web"], 5000, 3600)
    assert made.metrics == [Metric("buy", 172_800, 50, "sqrt", "fewer"), Metric("click")]
    assert made.guardrails == [Metric("error"), Metric("refund")]
    assert made.arms == {"mixed": 0.5, "a": 0.25, "b": 0.25}


@pytest.mark.parametrize(
    ("typed", "unit", "hours"), [("7", "d", 168), ("7", "h", 7), ("30m", "d", 0.5), ("2 Days", "", 48)]
)
def test_a_window_has_a_unit(typed, unit, hours):
    assert definition_of(FILLED | {"window": typed, "window_unit": unit}).metrics[0].window == hours * 3600


MISTAKES = [
    ("name", "my test", "Enter a name of ASCII letters, digits, _, . and - that starts with a letter or digit."),
    ("name", "", "Fill this in."),
    ("rankers", "a", "Name at least 2, not 1."),
    ("rankers", ",".join("abcdefghijk"), "Name at most 10, not 11."),
    ("rankers", "a,a", "Rankers need distinct names, none of them 'mixed'."),
    ("tags", "t" * 101, "For each, use at most 100 characters, not 101."),
    ("owner", "o" * 101, "Use at most 100 characters, not 101."),
    ("traffic", "nan", "Enter a percentage from 0 to 100."),
    ("alpha", "30", "Enter a percentage from 0.0001 to 20."),
    ("margin", "50", "Enter a percentage that is at least 0 and below 50."),
    ("cap", "much", "Enter a number."),
    ("cap", "1,5", "Write the number without a comma, as in 1500 or 12.5."),
    ("cap", "0", "Enter a number above 0."),
    ("min_days", "400", "Enter a number from 0 to 366."),
    ("end", "inf", "Enter a number that is above 0 and at most 366."),
    ("window", "soon", "Enter a number, and choose its unit: days, hours, minutes, seconds."),
    ("window", "400", "Window must be longer than 0 and at most 366 days."),
    ("design", "other", "Choose one from the list."),
    ("metrics", ",".join("abcdefghij"), "That makes 11 metrics, and there can be at most 10."),
    ("guardrails", "error", "Guardrails compare arms, so they need a plain arm beside the mixed one."),
]
BETWEEN_FIELDS = [
    ("min_days", "20", "Fewest days (20) must not be longer than the end (14 days)."),
    ("transform", "sqrt", "A transform applies to values, so it needs a cap."),
    ("metrics", "click", "Metrics and guardrails need distinct event types, or a name that tells them apart."),
    ("plain_share", "10", "There are no plain arms to get this share. Choose some, or leave it empty."),
    ("fewer", "hide", "Fewer is better for 'hide', but that is none of the events: click."),
]


@pytest.mark.parametrize(("field", "typed", "said"), MISTAKES + BETWEEN_FIELDS)
def test_a_mistake_is_said_at_its_field(field, typed, said):
    assert faults_of(definition_of, FILLED | {field: typed}) == {field: said}


def test_all_mistakes_are_said_at_once():
    typed, said = ({each[0]: each[column] for each in MISTAKES} for column in (1, 2))
    faults = faults_of(definition_of, FILLED | typed | {"credit": "classic", "offline": "nope@3"})
    assert "is biased" in faults.pop("credit") and "nope" in faults.pop("offline")
    assert faults == said


def test_a_field_is_not_blamed_for_another():
    form = {"cap": "0", "transform": "sqrt", "event": "buy", "metrics": "click"}
    form |= {"plain": "all", "plain_share": "100", "guardrails": "error"}
    assert faults_of(definition_of, FILLED | form).keys() == {"cap", "plain_share"}


UNUSUAL = {
    "name": "x", "rankers": ["a, 1", "b", "c"], "description": "one\ntwo", "owner": "Ann", "tags": ["x, y"],
    "method": "competitive_pairs", "credit": "paired", "design": "duels", "retire": False,
    "metrics": [
        {"event": "watch", "window": "90s", "cap": 2.5, "combine": "max", "transform": "sqrt", "better": "fewer"},
        {"event": "hide", "window": "1h", "cap": 3, "better": "fewer"},
    ],
    "guardrails": [{"event": "buy", "window": "2d", "better": "more"}],
    "offline": [], "alpha": 0.01, "margin": 0.02, "min_days": 1.5,
    "end": {"impressions": 10**7, "wait": "5m"}, "traffic": 0.125, "layer": "top", "arms": {"mixed": 3, "b": 1},
    "assignment": "hash", "auto_pause": True, "trust_positions": True, "simulated": True, "salt": "fixed",
    "preview": {"qa=1": "mixed", "pm, 2": "mixed"},
}  # fmt: skip


def test_a_copy_keeps_everything_but_the_salt():
    assert UNUSUAL.keys() == set(Definition.__struct_fields__)
    source = create(define(**UNUSUAL))
    copy = create(definition_of(form_of(source), source))
    assert copy.salt != source.salt
    assert msgspec.structs.replace(copy, salt=source.salt, id=source.id, created=source.created) == source
    assert definition_of(form_of(source) | {"rankers": "a, 1\nnew\nc"}, source).arms == {"mixed": 3, "new": 1}


def test_an_edit_sends_only_what_was_altered():
    experiment = create(define(**UNUSUAL))
    form = edit_form(experiment)
    assert given(edit_of(form, experiment)) == {}
    assert given(edit_of(form | {"trust_positions": ""}, experiment)) == {"trust_positions": False}
    del form["auto_pause"]
    changed = given(edit_of(form | {"owner": "", "event": "like"}, experiment))
    assert changed == {"owner": "", "auto_pause": False, "metrics": [*experiment.metrics, Metric("like")]}
    assert faults_of(edit_of, form | {"traffic": "", "event": "buy"}, experiment).keys() == {"traffic", "event"}
    assert faults_of(edit_of, form | {"cap": "5"}, experiment).keys() == {"event"}


def test_an_edit_asks_before_it_replaces_a_newer_value_and_adds_a_metric_once():
    experiment = create(define(name="x", rankers=["a", "b"]))
    form = edit_form(experiment) | {"owner": "Ann", "event": "like"}
    experiment.owner, experiment.added_metrics = "Bo", {"like": 0}
    experiment.metrics.append(Metric("like"))
    assert "changed this to 'Bo'" in faults_of(edit_of, form, experiment)["owner"]
    assert given(edit_of(form, experiment)) == {"owner": "Ann", "metrics": [Metric(), Metric("like")]}
    assert faults_of(edit_of, edit_form(experiment) | {"window": "2"}, experiment).keys() == {"event"}


@pytest.mark.parametrize("form", [{}, {"traffic": "101"}])
def test_bad_traffic(form):
    assert faults_of(change_of, form).keys() == {"traffic"}


@pytest.mark.parametrize(
    ("form", "wrong"),
    [
        ({}, {"since", "reason"}),
        ({"since": "yesterday", "reason": "r"}, {"since", "until"}),
        ({"since": "2026-03-02", "until": "2026-03-01"}, {"until", "reason"}),
        ({"since": "2026-03-02", "unit": "u", "reason": "r"}, {"unit"}),
    ],
)
def test_bad_exclusions(form, wrong):
    assert faults_of(exclusion_of, form).keys() == wrong
