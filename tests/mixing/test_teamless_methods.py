"""What holds for the three methods that have no teams."""

import random
import subprocess
import sys

import pytest

import interleave
from interleave.analysis import analyze
from interleave.crediting.audit import expectations
from interleave.enrolment.assignment import assign
from interleave.experiment.definition import create, define
from interleave.records.record_types import FORMAT, Event
from interleave.serving.answering import serve
from interleave.serving.search import Search

pytestmark = pytest.mark.parametrize("method", ["probabilistic", "optimized", "pairwise_preference"])


def test_found_by_name_without_numpy(method):
    code = f"import sys, interleave.mixing as m; m.METHODS[{method!r}]; print({{'numpy', 'scipy'}} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_importing_the_library_does_not_load_it(method):
    code = f"import interleave, sys; print([name for name in sys.modules if name.endswith({method!r})])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


def test_the_audit_finds_no_bias(method):
    assert interleave.audit(method, method, size=3).unbiased


@pytest.mark.parametrize(("a", "b", "length"), [("ab", "cdefgh", 6), ("abcd", "bcde", 5), ("abcde", "eba", 4)])
def test_a_longer_ranking_gains_nothing(method, a, b, length):
    found = expectations({"A": list(a), "B": list(b)}, method, method, length)
    assert {(each.length, abs(each.credit) < 1e-9) for each in found} == {(length, True)}


def test_pins_earn_nothing_and_bias_nothing(method):
    pages = interleave.outcomes({"A": list("abcd"), "B": list("cdb")}, method, 4, pinned={2: "x"})
    assert all(interleave.credit(page, ["x"], method) == 0 for _, page in pages)
    for slots in ([0], [2], [3], [0, 1, 3]):
        credits = [chance * interleave.credit(page, [page.items[at] for at in slots], method) for chance, page in pages]
        assert sum(credits) == pytest.approx(0, abs=1e-9)
        assert any(credits)


def test_identical_rankings_are_not_contested(method):
    for _, page in interleave.outcomes({"A": list("abc"), "B": list("abc")}, method):
        assert page.rivals == page.items
        assert interleave.credit(page, page.items[:2], method) == 0


def test_only_contested_pages_earn_credit(method):
    for _, page in interleave.outcomes({"A": list("abcd"), "B": list("acbd")}, method):
        assert page.teams == [None] * 4
        for item, rival in zip(page.items, page.rivals):
            assert item != rival or interleave.credit(page, [item], method) == 0


def test_a_failed_ranker_gives_the_other_ranking(method):
    page = interleave.mix({"A": None, "B": list("abc")}, method)
    assert page.items == list("abc")
    assert interleave.credit(page, ["a"], method) == 0


def test_a_report_names_the_better_ranker_and_stays_healthy(method):
    experiment, rng = create(define(name="e", rankers=["A", "B"], method=method, salt="s")), random.Random(0)
    records = []
    for number in range(600):
        search = Search(f"u{number}", "q", "seed", 4)
        served = serve(experiment, assign(experiment, search.unit), search, {"A": list("abcd"), "B": list("dbca")})
        item = "d" if rng.random() < 0.6 else rng.choice(served.mix.items)
        position = served.mix.items.index(item) + 1
        records += [
            served.record(1.0),
            Event(FORMAT, id=str(number), time=2.0, impression=served.impression, item=item, position=position),
        ]
    report = analyze(experiment, records)
    assert (report.credit, report.winner, report.health) == (method, "B", [])
    assert report.contested_share > 0.99
