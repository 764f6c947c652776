from playwright.sync_api import expect

from tests.dashboard.scenes import MARKUP
from tests.render.scenes import unsettled_report

NOTEBOOK = """<!doctype html><style>.output tbody tr:nth-child(odd) { background: red; }</style>
<div id="cells"><h1>Title</h1><p class="about card">Text <a href="#">link</a></p><table><tr><td>1</table></div>
<div class="output"></div>"""
STYLES = """() => [...document.querySelectorAll("html, body, #cells *")].map((element) =>
    [...element.computedStyleMap()].map(([name, value]) => `${name}: ${value}`))"""


def show(page, report):
    page.locator(".output").evaluate("(output, html) => output.innerHTML = html", report._repr_html_())


def test_styles_leak_neither_way(page):
    page.set_content(NOTEBOOK)
    before = page.evaluate(STYLES)
    show(page, unsettled_report())
    assert page.evaluate(STYLES) == before
    expect(page.locator("svg.wide .estimate")).to_have_css("stroke", "rgb(36, 87, 201)")
    expect(page.locator("#metrics tbody tr").first).to_have_css("background-color", "rgba(0, 0, 0, 0)")


def test_notebook_and_terminal_say_the_same(page):
    report = unsettled_report(rankers=[MARKUP, "new"])
    page.set_content(NOTEBOOK)
    show(page, report)
    expect(page.locator("img, #injected")).to_have_count(0)
    expect(page.locator(".lineup")).to_contain_text(MARKUP)
    terminal = " ".join(str(report).split()).lower()
    for part in ("#summary", "#next-step", ".well", ".provisional", "#accounting", "#agreement", "#agreement + p"):
        assert " ".join(page.locator(part).text_content().split()).lower() in terminal
    assert "could not check positions" in terminal
    expect(page.locator(".unchecked").first).to_contain_text("Could not check positions")
