"""The positions that interleave.js counts, in layouts whose order on the screen is known."""

from importlib.resources import files

import pytest

SCRIPT = files("interleave_service.api").joinpath("static/interleave.js").read_text(encoding="utf-8")
CARD = '<li id="{0}"><div class="card"><p>picture</p><a data-interleave-item="{0}" href="#">title {0}</a></div></li>'
TILE = '<li id="{0}" data-interleave-item="{0}"><div class="card"><p>picture</p><a href="#">title {0}</a></div></li>'
GRID = "ol { display: grid; grid-template-columns: repeat(3, 1fr) }"
SLIDES = "ol { display: flex; width: 900px } li { flex: none; width: 900px }"

HIDING = [
    "display: none",
    "visibility: hidden",
    "visibility: collapse",
    "opacity: 0",
    "filter: opacity(0)",
    "content-visibility: hidden",
    "height: 0; overflow: hidden",
    "max-width: 0; overflow: clip",
    "transform: scale(0)",
    "font-size: 0",
    "clip-path: inset(100%)",
    "clip-path: circle(0)",
    "position: absolute; clip: rect(0 0 0 0)",
    "position: absolute; width: 1px; height: 1px; overflow: hidden",
    "position: absolute; left: -9999px",
    "position: absolute; top: -999px",
    "position: fixed; left: 200vw",
    "transform: translateX(-9999px)",
]

LAYOUTS = {
    "a list": ("", "abcdef"),
    "a grid": (GRID, "abcdef"),
    "order in a column": ("ol { display: flex; flex-direction: column } #e { order: -1 }", "eabcdf"),
    "order in a grid": (GRID + "#c, #e, #f { order: 1 }", "abdcef"),
    "a placed cell": (GRID + "#f { grid-area: 1 / 2 }", "afbcde"),
    "a dense grid": (GRID + "ol { grid-auto-flow: dense } #c { grid-column: span 2 }", "abdcef"),
    "a reversed row": ("ol { display: flex; flex-direction: row-reverse }", "fedcba"),
    "a reversed column": ("ol { display: flex; flex-direction: column-reverse }", "fedcba"),
    "reversed lines": ("ol { display: flex; flex-wrap: wrap-reverse } li { width: 33% }", "defabc"),
    "reversed within lines": ("ol { display: flex; flex-flow: row-reverse wrap } li { width: 33% }", "cbafed"),
    "right to left": (GRID + "html { direction: rtl }", "abcdef"),
    "right to left, with order": (GRID + "html { direction: rtl } #e { order: -1 }", "eabcdf"),
    "right to left, reversed": ("ol { display: flex; flex-direction: row-reverse; direction: rtl }", "fedcba"),
    "vertical writing": ("ol { writing-mode: vertical-rl }", "abcdef"),
    "floats": ("li { float: left; width: 33% }", "abcdef"),
    "floats inside": ("li { clear: both; list-style: none } .card { float: left }", "abcdef"),
    "no boxes of their own": (GRID + "li { display: contents } #e .card { order: -1 }", "eabcdf"),
    "pictures of several heights": (GRID + "#a p, #e p { height: 200px }", "abcdef"),
    "centred cards": (GRID + "ol { align-items: center } #b p, #f p { height: 200px }", "abcdef"),
    "a card lifted by the pointer": (GRID + "#b { transform: translateY(-8px) scale(1.3) }", "abcdef"),
    "newspaper columns": ("ol { columns: 3 } li { break-inside: avoid }", "abcdef"),
    "a shelf of two rows": ("ol { display: grid; grid: auto auto / auto-flow 1fr }", "abcdef"),
    "masonry": (
        GRID + "ol { grid-auto-rows: 10px } li { grid-row: span 12 } #b { grid-row: span 9 } #c { grid-row: span 10 }",
        "abcdef",
    ),
    "a scrolled carousel": (SLIDES + "ol { overflow-x: auto }", "abcdef"),
    "a scrolled carousel, right to left": (SLIDES + "ol { overflow-x: auto } html { direction: rtl }", "abcdef"),
    "a moved track": (SLIDES + "body { overflow: hidden } ol { translate: -3600px }", "abcdef"),
    "moved slides": (SLIDES + "ol { overflow: hidden } li { translate: -3600px }", "abcdef"),
    "a long page": ("li { height: 3000px; content-visibility: auto }", "abcdef"),
    "a scrolled box": ("ol { height: 200px; overflow: auto } li { height: 3000px }", "abcdef"),
    "faded": ("#b { opacity: 0.2 }", "abcdef"),
    "shown inside what is hidden": ("#b { visibility: hidden } #b a { visibility: visible }", "abcdef"),
}


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def positions(request):
    """The position of each of these items, once it is scrolled to."""
    page = (
        request.getfixturevalue("firefox")
        if request.param == "firefox"
        else request.getfixturevalue("browser").new_page()
    )
    page.goto("data:text/html,<!doctype html>")
    script = SCRIPT.replace("document.currentScript", "{ dataset: { service: 'unused' } }")
    page.evaluate(f"() => {{ {script} }}")

    def count(style, items, ids, offset=0):
        attributes = f'data-interleave-impression="i" data-interleave-offset="{offset}"'
        return page.evaluate(
            """([html, ids]) => {
                document.body.innerHTML = html;
                return [...ids].map(id => {
                    const link = document.querySelector(`#${id} a`);
                    link.scrollIntoView();
                    return interleave.position(link);
                });
            }""",
            [f"<style>{style}</style><ol {attributes}>{items}</ol>", ids],
        )

    return count


def six(markup):
    return "".join(map(markup.format, "abcdef"))


@pytest.mark.parametrize("hiding", HIDING)
def test_hidden_items_are_not_counted(positions, hiding):
    for markup in (CARD, TILE):
        for hidden in ("#b, #d", "#b .card, #d .card"):
            assert positions(f"{hidden} {{ {hiding} }}", six(markup), "acef", offset=20) == [21, 22, 23, 24]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_items_are_counted_in_the_order_in_which_they_are_seen(positions, layout):
    style, order = LAYOUTS[layout]
    for markup in (CARD, TILE):
        assert positions(style, six(markup), order) == [1, 2, 3, 4, 5, 6]


def test_markup_that_hides_an_item_or_claims_a_position_changes_nothing(positions):
    items = f"""<details><summary>Sold out</summary>{TILE.format("a")}</details>
        <li hidden data-interleave-item="b">b</li>
        <li data-interleave-item="c"><svg width="20" height="20"><title>only a picture</title></svg></li>
        <li hidden data-interleave-item="e">a copy for narrow screens</li>
        <li id="d" value="4" data-interleave-item="d" data-interleave-position="4"><a href="#">d</a></li>
        {TILE.format("e")}"""
    assert positions("", items, "de") == [2, 3]
