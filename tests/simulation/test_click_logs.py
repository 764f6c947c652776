import pytest

import interleave
from interleave.enrolment.assignment import assign
from interleave.experiment.definition import create, define
from interleave.records.record_types import FORMAT, Event
from interleave.serving.answering import serve
from interleave.serving.search import Search
from interleave.simulation import ClickedPage, clicked_pages, generated_set, read_click_log


@pytest.mark.parametrize(
    "content",
    [
        b"q1\ta,b,c : c , a , a , x; q1\tb,a :; \n\n q2\tc : c  ",
        b"\xef\xbb\xbfq1 a, b, c:c,a\r\nq1 b,a :\r\nq2  c: c;\r\n",
    ],
)
def test_yandex_format(content):
    expected = [("q1", ("a", "b", "c"), (1, 3)), ("q1", ("b", "a"), ()), ("q2", ("c",), (1,))]
    assert read_click_log(content) == [ClickedPage(*page) for page in expected]


@pytest.mark.parametrize("bad", [b"q a,b", b"a,b : a", b"q a,b : a q a,b : b", b"a, b : a"])
def test_a_bad_impression_names_its_line(bad):
    with pytest.raises(interleave.InputError, match="line 2: expected"):
        read_click_log(b"q a,b : a\n" + bad)


def test_records_in_any_order_and_twice():
    experiment = create(define(name="e", rankers=["a", "b"]))
    first, second = (
        serve(experiment, assign(experiment, "u"), search, {"a": list("wxyz"), "b": list("zyxw")})
        for search in (Search("u", "q", "s", 3, offset, pinned={2: "ad"}) for offset in (0, 3))
    )
    events = [
        Event(FORMAT, id="1", time=0, impression=first.impression, item=item, type=kind)
        for item, kind in [(first.mix.items[2], "click"), (first.mix.items[0], "purchase"), ("unshown", "click")]
    ]
    records = [*events, first.record(0), second.record(0)] * 2
    assert clicked_pages(records) == [ClickedPage("q", tuple(first.mix.items), (3,))]


def test_an_export_holds_the_same_pages(tmp_path):
    result = interleave.simulate(generated_set({"a": 1, "b": 1}, 5), impressions=200)
    result.export(tmp_path)
    assert read_click_log(tmp_path) == clicked_pages(result.records()) != []
    with pytest.raises(interleave.InputError, match="not empty"):
        result.export(tmp_path)
    (tmp_path / "events.parquet").unlink()
    with pytest.raises(interleave.InputError, match=r"has no events\.parquet"):
        read_click_log(tmp_path)
