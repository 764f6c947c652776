"""The dashboard as a person meets it, in a real browser."""

import html
import re

import httpx
import pytest
from playwright.sync_api import expect

from interleave.analysis import analyze
from interleave.records.record_types import FORMAT, Event, Impression
from interleave_service.dashboard.standalone import standalone_page
from tests.dashboard.scenes import MARKUP, create, fetch, graded, moved, report_of, send, winning
from tests.dashboard.steps import fits_a_phone, upload
from tests.traffic import event, impression, traffic
from tests.traffic import experiment as unstored

JUDGMENTS = "".join(f"q{n} 0 f 2\n" for n in range(7)).encode()


def test_from_the_form_to_a_verdict(calm_page, url):
    page = calm_page
    page.goto(url)
    page.get_by_label("Name", exact=True).fill("dash-journey")
    page.locator("[name=rankers]").fill("old\nnew")
    page.get_by_label("Planned end", exact=True).fill("")  # with one, a verdict would wait for a week
    page.get_by_role("button", name="Create experiment").press("Enter")
    expect(page.locator("#summary")).to_have_text("Undecided: no impressions yet.")
    expect(page.locator("#start")).to_contain_text("client.mix('dash-journey'")

    page.get_by_label("Traffic, in percent").fill("40")
    experiment = fetch(url, "dash-journey")
    records = winning(experiment)
    send(url, experiment, records[:40])
    expect(page.locator("#summary")).to_contain_text("Undecided: new has")
    send(url, experiment, records[40:])
    expect(page.locator("#verdict .badge")).to_have_text("Winner")
    report = report_of(url, "dash-journey")
    expect(page.locator("#summary")).to_have_text(report["summary"])
    expect(page.locator("#next-step")).to_contain_text(report["next_step"])
    expect(page.locator("#history svg.wide .band")).to_be_visible()
    expect(page.locator("#start")).to_have_count(0)

    # Updates leave alone what is being typed.
    expect(page.get_by_label("Traffic, in percent")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".lineup")).to_contain_text("40% of traffic")
    for button, state in [("Pause", "paused"), ("Resume", "running"), ("Stop", "stopped")]:
        page.get_by_role("button", name=button).click()
        expect(page.locator(".title .badge")).to_have_text(state.capitalize())
        assert fetch(url, "dash-journey").state == state

    upload(page, "judgments", JUDGMENTS)
    expect(page.locator("#agreement")).to_contain_text("Offline and online agree")
    upload(page, "catalog", b"item,category\na,shoes\nf,hats\n")
    expect(page.locator(".outcome")).to_have_text(["Uploaded. Judged queries: 7.", "Uploaded. Items: 2."])

    page.locator("#segments").get_by_role("link", name="device").click()
    page.locator("#recredit").get_by_role("link", name="classic").click()
    expect(page.locator("#recredit")).to_contain_text("biased on team_draft")
    expect(page.locator("#segments tbody th")).to_have_count(2)
    expect(page.locator("#summary")).to_have_text(report["summary"])

    page.get_by_label("Export").select_option("impressions")
    page.get_by_label("Format").select_option("jsonl")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert len(download.value.path().read_text().splitlines()) == 400
    assert fits_a_phone(page)


def test_a_refused_form_or_file_says_why_and_keeps_what_was_typed(page, url):
    page.goto(url)
    page.get_by_label("Name", exact=True).fill("dash-refused")
    page.locator("[name=rankers]").fill("old, new")
    page.get_by_text("Traffic, metrics").click()
    page.locator("[name=credit]").select_option("classic")
    page.get_by_role("button", name="Create experiment").click()
    expect(page.locator("#about-credit")).to_contain_text("is biased")
    page.locator("[name=credit]").select_option("paired")
    page.get_by_role("button", name="Create experiment").click()
    expect(page.locator("h1")).to_have_text("dash-refused")
    upload(page, "judgments", b"q1 0 a much\n")
    expect(page.locator(".outcome").first).to_contain_text(re.compile("Not uploaded: .*line 1"))


def test_equivalent(calm_page, url):
    experiment = create(url, "dash-equivalent", margin=0.2, simulated=True)
    send(url, experiment, traffic(experiment, 600))
    calm_page.goto(f"{url}/experiments/dash-equivalent?utm_source=mail")
    expect(calm_page.locator("#verdict .badge")).to_have_text("Equivalent")
    calm_page.get_by_role("link", name="interleave").click()
    row = calm_page.locator(f"#experiment-{experiment.id}")
    expect(row.locator(".badge")).to_have_text(["Running", "Simulated", "Equivalent"])
    expect(row).to_contain_text("600 impressions")


def test_a_void_verdict_shows_no_preference(calm_page, url):
    experiment = create(url, "dash-invalid")
    send(url, experiment, moved(experiment))
    share = f"{report_of(url, 'dash-invalid')['preference']:.1%}"
    calm_page.goto(f"{url}/experiments/dash-invalid?by=device&credit=paired")
    expect(calm_page.locator("#health")).to_contain_text("Voids the verdict: positions")
    expect(calm_page.locator(".bar, .chart, #queries, .badge.winner")).to_have_count(0)
    assert share not in calm_page.content()
    calm_page.goto(url)
    row = calm_page.locator(f"#experiment-{experiment.id}")
    expect(row).to_contain_text("1 health warning")
    expect(row.locator(".bar")).to_have_count(0)


@pytest.mark.parametrize(("design", "count"), [("duels", 3), ("multileave", 10), ("challengers", 4)])
def test_many_rankers(calm_page, url, design, count):
    name, rankers = f"dash-{design}", [f"r{n}" for n in range(count)]
    form = {"name": name, "rankers": "\r\n".join(rankers), "design": design}
    assert httpx.post(url, data=form, timeout=60).status_code == 303
    experiment = fetch(url, name)
    send(url, experiment, graded(experiment, 1_500))
    report = report_of(url, name)
    calm_page.goto(f"{url}/experiments/{name}")
    assert report["beaten"]
    expect(calm_page.locator("#beaten")).to_have_text(", ".join(report["beaten"]))
    places = report["leaderboard"]["places"]
    standing = [place["ranker"] for place in places]
    expect(calm_page.locator(".standings tbody th bdi")).to_have_text(standing)
    shares = [f"{place['preference']:.1%}" for place in places if place["interval"]]
    expect(calm_page.locator(".standings td.number b")).to_have_text(shares)
    cells = [row.locator("td").all_inner_texts() for row in calm_page.locator("#matrix tbody tr").all()]
    assert len(cells) == (0 if design == "challengers" else count)
    for pair in report["pairs"] if cells else []:
        a, b = map(standing.index, pair["between"])
        for row, column, share in [(b, a, pair["preference"]), (a, b, 1 - pair["preference"])]:
            sign = {standing[row]: "▲ ", standing[column]: "▼ "}.get(pair["winner"], "")
            assert cells[row][column].startswith(f"{sign}{share:.1%}")
    assert fits_a_phone(calm_page)


def test_the_inspector(calm_page, url):
    experiment = create(url, "dash-inspector", credit="paired")
    shown, items = impression(experiment, "ann", ["sab", "sba"], query="shoes")
    send(url, experiment, [shown, event(shown, "s"), event(shown, "a")])
    assert items == ["s", "a", "b"]
    calm_page.goto(f"{url}/experiments/dash-inspector")
    calm_page.locator("#examples").get_by_role("link", name="shoes").click()
    rows = calm_page.locator(".slots tbody tr")
    expect(rows.locator("th > bdi")).to_have_text(items)
    expect(rows.first).to_contain_text(re.compile(r"No team.*click\s*No credit", re.S))
    expect(rows.nth(1)).to_contain_text(re.compile(r"click\s*1 to old"))
    expect(calm_page.locator("#total")).to_contain_text("1 to old")
    expect(calm_page.locator("#rankings .ranking li")).to_have_text(["s ●", "a ●", "b", "s ●", "b", "a ●"])
    assert fits_a_phone(calm_page)
    missing = httpx.get(f"{url}/experiments/dash-inspector/impression", params={"id": "nope"})
    assert missing.status_code == 404 and "has no impression 'nope'" in html.unescape(missing.text)


def test_markup_stays_text(calm_page, url):
    page, rankers, item = calm_page, [MARKUP, "new"], MARKUP + "x" * 150
    experiment = create(url, "dash-markup", rankers, description=MARKUP, metrics=[{}, {"event": MARKUP}])

    def check(*selectors):
        for selector in selectors:
            expect(page.locator(selector).first).to_contain_text(MARKUP)
        assert page.evaluate("!window.injected && !document.querySelector('img, #injected')")
        assert fits_a_phone(page)

    page.goto(f"{url}/experiments/dash-markup")
    check(".description", ".lineup")
    records = []
    for n in range(30):
        rankings = [[item, "b"], ["b", item]]
        shown, _ = impression(experiment, f"{MARKUP}{n}", rankings, n, 1e9 + n, MARKUP, {MARKUP: MARKUP})
        records += [shown, event(shown, item)]
    send(url, experiment, records)
    page.locator("#segments a").first.click()
    check("#segments tbody", "#queries dl", "#metrics tbody", ".gauge", "#offline")
    page.get_by_label("Impression id").fill(next(each.id for each in records if isinstance(each, Impression)))
    page.keyboard.press("Enter")
    check("#search", ".slots", "#rankings ol")
    page.goto(url)
    check(f"#experiment-{experiment.id}")


def test_a_page_that_lost_its_service_says_so(page, url):
    page.goto(url)
    page.context.set_offline(True)
    expect(page.locator("#connection")).to_contain_text("Out of date")
    page.context.set_offline(False)
    expect(page.locator("#connection")).to_be_empty()


def test_pages_carry_a_content_security_policy(url):
    for path, status in [("/", 200), ("/experiments/dash-none", 404), ("/static/none.css", 404)]:
        response = httpx.get(url + path, timeout=60)
        assert response.status_code == status
        assert "default-src 'none'" in response.headers["content-security-policy"]


def test_from_preview_to_rollout(calm_page, url):
    page = calm_page
    page.goto(url)
    page.get_by_label("Name", exact=True).fill("dash-launch")
    page.locator("[name=rankers]").fill("old\nnew")
    page.get_by_label("Planned end", exact=True).fill("")
    page.get_by_label("Preview units").fill("pm=new\nqa=mixed")
    page.get_by_role("button", name="Create paused").click()
    expect(page.locator(".stack > section").first).to_contain_text("Pages logged: 0")
    upload(page, "catalog", ('id,title\na,Alpine boot\nd,"' + MARKUP.replace('"', '""') + '"\n').encode())

    snippet = page.locator("#start pre").inner_text()
    assert "unit='qa'" in snippet
    exec(snippet, {})
    expect(page.locator("#check .badge")).to_have_text(["Fine"] * 4)
    expect(page.locator("#previews h3")).to_have_text(["Aold", "The mixed page", "Bnew"])
    expect(page.locator("#previews .ranking").first).to_contain_text("Alpine boot")
    expect(page.locator("#previews .ranking").last).to_contain_text(MARKUP)

    exec(snippet.replace("position=1", "position=3"), {})
    expect(page.locator("#check .notice")).to_contain_text("at position 3")
    assert fits_a_phone(page)
    page.locator("#check .notice a").click()
    expect(page.locator("#rankings")).to_contain_text("Alpine boot")
    page.go_back()
    page.get_by_role("link", name="Check again").click()
    expect(page.locator("#check-clicks")).to_contain_text("0 of 0")

    page.goto(f"{url}/experiments/dash-launch")
    expect(page.locator("#summary")).to_contain_text("no impressions")
    page.get_by_role("button", name="Start").click()
    expect(page.locator(".title .badge")).to_have_text("Running")
    send(url, fetch(url, "dash-launch"), winning(fetch(url, "dash-launch")))
    page.get_by_role("button", name="Roll out new").click()
    expect(page.locator("#rollout b")).to_have_text("Everyone gets new.")
    expect(page.locator("#verdict .badge")).to_have_text("Winner")
    page.get_by_role("link", name="Change the share").click()
    page.get_by_label("Share of units").fill("25")
    page.get_by_role("button", name="Roll out").click()
    expect(page.locator("#rollout b")).to_contain_text("25% of units get new")
    page.get_by_role("button", name="Take back").click()
    expect(page.locator("#rollout b")).to_contain_text("everyone gets old")
    assert httpx.get(f"{url}/v1/experiments/dash-launch").json()["rollout"] is None


def test_one_file_holds_the_whole_page(calm_page, tmp_path):
    exp = unstored(rankers=[MARKUP, "new"], arms={"mixed": 2, MARKUP: 1, "new": 1}, guardrails=[{"event": "error"}])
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
