from playwright.sync_api import expect

from interleave.analysis import analyze
from interleave.records.record_types import FORMAT, Event, Impression
from interleave_service.dashboard.standalone import standalone_page
from tests.dashboard.scenes import MARKUP, winning
from tests.traffic import experiment


def test_one_file_holds_the_whole_page(calm_page, tmp_path):
    exp = experiment(rankers=[MARKUP, "new"], arms={"mixed": 2, MARKUP: 1, "new": 1}, guardrails=[{"event": "error"}])
    exp.simulated = True
    records = winning(exp, 800)
    pages = [each for each in records if isinstance(each, Impression) and each.arm == "new"]
    errors = [Event(FORMAT, id=page.id, time=page.time + 1, type="error", unit=page.unit) for page in pages]
    report = analyze(exp, records + errors, judgments={"q1": {"f": 1}}, by="device")
    file = tmp_path / "report.html"
    file.write_text(standalone_page(report), encoding="utf-8")

    page, requests = calm_page, []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())
    expect(page.locator("#summary")).to_have_text(report.summary)
    expect(page.locator(".title")).to_contain_text("Simulated")
    expect(page.locator("#health")).to_contain_text(f"error is higher in the arm new than in {MARKUP}")
    expect(page.locator("#arms table:not(#conversion) tbody tr")).to_have_count(4)
    expect(page.locator("#conversion tbody tr")).to_have_count(4 * 3)  # all units, and each device
    expect(page.locator("#segments tbody tr")).to_have_count(2)
    expect(page.locator("#agreement")).to_have_text(report.offline.agreement)
    expect(page.locator("script, form, img, #injected, a:not([href^='#'])")).to_have_count(0)
    assert requests == [file.as_uri()]

    line = page.locator("svg.wide .estimate")
    expect(line).to_have_css("stroke", "rgb(36, 87, 201)")
    page.emulate_media(color_scheme="dark")
    expect(line).to_have_css("stroke", "rgb(141, 176, 255)")
