"""Repeats, stale tabs, Back, live updates and links that carry their question, in real browsers."""

import csv
import io
import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.dashboard.scenes import create, fetch, report_of, send, shop, winning
from tests.dashboard.steps import expect_faults, fill, link, saved_rows, submit, upload
from tests.servers import wait_until
from tests.traffic import START, event, impression


def click_twice(page, name):
    """The second click comes when the next page is there, as it does after 300 ms on an idle machine."""
    button = page.get_by_role("button", name=name).first
    button.scroll_into_view_if_needed()
    box = button.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    with page.expect_navigation():
        page.mouse.click(x, y)
    page.mouse.click(x, y)


def stale_tab(page, address):
    tab = page.context.new_page()
    tab.goto(address)
    tab.evaluate("document.querySelector('#live input')?.click()")
    return tab


def test_a_repeat_or_a_stale_tab_does_no_harm(page, url):
    create(url, "show-twice", offline=[])
    here, api = f"{url}/experiments/show-twice", f"{url}/v1/experiments/show-twice"
    for unit in "ab":
        httpx.post(f"{api}/exclusions", json={"unit": unit, "reason": "A bot"}).raise_for_status()
    page.clock.set_fixed_time(START)
    page.goto(here)
    expect(page.locator("#exclusions")).to_contain_text("It covers nothing so far")
    stale, deleting = stale_tab(page, here), stale_tab(page, f"{here}/delete")
    for button, state in [("Pause", "paused"), ("Stop", "stopped")]:
        click_twice(page, button)
        assert fetch(url, "show-twice").state == state
    click_twice(page, "Undo")
    assert [each.unit for each in fetch(url, "show-twice").exclusions] == ["b"]

    submit(stale, "Undo the unit 'a'")
    expect(stale.locator("h1")).to_have_text("show-twice")
    stale.evaluate("document.querySelector('#live input').click()")
    httpx.patch(api, json={"rollout": {"ranker": "new", "share": 0.1}}).raise_for_status()
    submit(stale, "Resume")
    expect(stale.locator("main")).to_contain_text("show-twice is now rolled out, with 'new' for 10%")
    page.reload()
    page.get_by_label("Live").uncheck()
    httpx.patch(api, json={"rollout": None}).raise_for_status()
    submit(page, "Roll out to everyone")
    expect(page.get_by_role("alert")).to_contain_text("out of date")
    assert fetch(url, "show-twice").rollout is None

    stale = stale_tab(page, here)
    page.goto(f"{here}/delete")
    for tab in (page, deleting):
        fill(tab, name="show-twice")
        submit(tab, "Delete for good")
        expect(tab.locator("#deleted")).to_be_visible()
    create(url, "show-twice", state="paused")
    upload(stale, "catalog", b"item\na\n")
    expect(stale.locator("#catalog-outcome")).to_contain_text("a newer one")
    submit(stale, "Resume")
    expect(stale.locator("h1")).to_have_text("Nothing was changed")
    assert fetch(url, "show-twice").state == "paused"


@pytest.mark.parametrize(
    ("path", "form"),
    [
        ("", {"state": "stopped"}),
        ("", {"traffic": "5"}),
        ("/edit", {"owner": "Ann", "traffic": "100"}),
        ("/copy", {"name": "show-copied", "rankers": "a,b"}),
        ("/rollout", {"ranker": "new", "share": "100"}),
        ("/rollout", {"undo": "1"}),
        ("/exclusions", {"unit": "u", "reason": "r"}),
        ("/uploads/catalog", {}),
        ("/delete", {"name": "show-again"}),
    ],
)
def test_no_form_reaches_a_newer_experiment_of_that_name(url, path, form):
    made = create(url, "show-again")
    assert httpx.post(f"{url}/experiments/show-again{path}", data=form | {"id": "earlier"}).status_code == 409
    assert httpx.delete(f"{url}/v1/experiments/show-again?id=earlier").status_code == 409
    assert fetch(url, "show-again") == made


def test_back_keeps_every_field(any_page, url, request):
    page, name = any_page, f"show-back-{request.node.callspec.id}"

    def leave_and_come_back():
        page.goto(f"{url}/healthz")
        page.go_back()
        wait_until(lambda: page.evaluate("document.querySelector('[name=traffic]')?.value") == "10")

    page.goto(url)
    page.click("a[href='#create']")  # which adds an entry to the history
    page.click("#create summary")
    typed = {"name": name, "rankers": "only", "traffic": "10", "event": "buy", "cap": "50", "min_days": "3", "end": "9"}
    for field, text in typed.items():
        page.fill(f"#create [name={field}]", text)
    page.select_option("[name=window_unit]", "h")
    page.click("[name=auto_pause]")
    leave_and_come_back()
    page.click("#create button.primary")
    page.wait_for_selector("#refused")
    leave_and_come_back()
    page.fill("[name=rankers]", "old, new")
    page.click("#definition-form button.primary")
    page.wait_for_selector("#definition")
    made = fetch(url, name)
    assert (made.traffic, made.min_days, made.end.days, made.auto_pause) == (0.1, 3, 9, True)
    assert (made.metrics[0].cap, made.metrics[0].window) == (50, 7 * 3600)

    page.goto(f"{url}/experiments/{name}/edit")
    page.fill("[name=owner]", "Ann")
    httpx.patch(f"{url}/v1/experiments/{name}", json={"description": "theirs", "owner": "Bo"}).raise_for_status()
    leave_and_come_back()
    page.click("button.primary")
    page.wait_for_selector("#about-owner .fault")
    assert fetch(url, name).owner == "Bo"
    page.press("[name=owner]", "Enter")  # a click this soon, at the same place, would be the second of a double click
    page.wait_for_selector("#definition")
    assert (fetch(url, name).owner, fetch(url, name).description) == ("Ann", "theirs")


def test_a_copy_stores_what_was_typed_and_its_page_shows_that(page, url):
    arms = {"mixed": 2, "old": 1, "new": 1}
    create(url, "show-arms", arms=arms, guardrails=[{"event": "error", "better": "fewer"}], offline=[])
    page.goto(f"{url}/experiments/show-arms/copy")
    expect(page.locator("[name=plain_share]")).to_have_value("50")
    fill(page, plain_share="10", cap="50", traffic="10", wait="3")
    submit(page, "Create experiment")
    expect_faults(page, cap="no value to cap", wait="no planned end")
    fill(page, event="purchase, click", end="14")
    submit(page, "Create experiment")
    expect_faults(page, event="Name one event")
    fill(page, event="purchase")
    submit(page, "Create paused, to preview first")
    assert fetch(url, "show-arms-copy").arms == pytest.approx({"mixed": 0.9, "old": 0.05, "new": 0.05})
    shown = " ".join(page.locator("#definition").inner_text().split())
    for words in [
        "Deciding event purchase, within 7 days, values capped at 50",
        "Guardrails error, within 7 days, fewer is better",
        "After 14 days, with a wait of 3 hours Fewest days 7",
        "Arms mixed: 90% old alone: 5% new alone: 5%",
    ]:
        assert words in shown
    exec(page.locator("#start pre").inner_text(), {})  # paused, and at 10% of traffic
    expect(page.locator("#previews")).to_contain_text("shoes")


def test_uploads_are_named_refused_and_removed(page, url):
    create(url, "show-files")
    page.goto(f"{url}/experiments/show-files")
    upload(page, "catalog", b"item,category\na,shoes\nb,hats\n")
    expect(page.locator("#catalog-in-use")).to_contain_text("catalog.csv (items: 2)")
    upload(page, "catalog", b"query,item,grade\nq,a,1\n")
    expect(page.locator("#catalog-outcome")).to_contain_text(re.compile("catalog.csv.*as judgments do"))
    expect(page.locator("#catalog-in-use")).to_contain_text("items: 2")
    submit(page, "Remove catalog")
    expect(page.locator("#catalog-in-use dd")).to_have_text("None")


def test_a_live_update_leaves_a_form_alone(page, url):
    experiment, here = create(url, "show-live", offline=[]), f"{url}/experiments/show-live"
    send(url, experiment, winning(experiment, 40))
    bot = [impression(experiment, "bot", ["ab", "cd"], n, START + n)[0] for n in range(400)]
    send(url, experiment, [record for shown in bot for record in (shown, event(shown, "a"))])
    report_of(url, "show-live")
    page.goto(here)
    page.locator("#health").get_by_text("Exclude this unit").click()
    page.keyboard.press("Tab")
    page.keyboard.type("A crawler, it se")
    # The finding goes, as somebody else excludes the unit.
    httpx.post(f"{url}/v1/experiments/show-live/exclusions", json={"unit": "bot", "reason": "r"}).raise_for_status()
    expect(page.locator("#exclusions")).to_be_visible()
    page.keyboard.type("ems")
    expect(page.locator("#health").get_by_label("Reason")).to_have_value("A crawler, it seems")
    expect(page.locator("#health [name=unit]")).to_have_value("bot")

    page.goto(f"{here}?unit=bot")
    expect(page.locator("#summary")).to_contain_text("every impression that passes the filters is excluded")
    page.goto(f"{here}?since={START}&until={START + 3600}")
    page.locator("#filtered summary").click()
    page.locator("#filtered").get_by_label("Reason").fill(" ")
    submit(page, "Record")
    expect_faults(page, reason="Fill this in")
    expect(page.get_by_label("Since")).to_have_value(re.compile(r"^20\d\d-"))
    fill(page, since="14", until="16", reason="An outage")
    submit(page, "Exclude")
    expect_faults(page, since="enter the date too", until="enter the date too")
    fill(page, since="", until="", unit="u1 ")
    submit(page, "Exclude")
    expect_faults(page, unit="ends with a space")


def test_the_list_is_searched_and_sorted_and_an_update_keeps_a_choice(page, url):
    for name, owner in [("found-b", "Zoe"), ("Found-a", "zoe"), ("found-c", "Yan")]:
        create(url, name, owner=owner, offline=[])
    page.goto(f"{url}/?search=FOUND-")
    owner, names = page.locator("#list-filter [name=owner]"), page.locator(".experiments h2")
    expect(owner.locator("option", has_text="zoe")).to_have_count(1)
    owner.select_option("Zoe")
    page.get_by_label("Sort by").select_option("oldest")
    create(url, "found-d", owner="Abe", offline=[])
    expect(names).to_have_count(4)
    submit(page, "Filter")
    expect(names).to_have_text(["found-b", "Found-a"])


def test_a_row_opens_its_own_pair_side_and_metric(calm_page, url, tmp_path):
    page, metrics = calm_page, [{}, {"event": "purchase", "window": "1h"}]
    experiment = create(url, "show-five", list("abcde"), offline=[], design="multileave", metrics=metrics)

    def skill(ranker, device, query):
        return 6 * (ranker == ("b" if device == "tablet" else "e"))

    records = shop(experiment, 900, skill, buys=0.5)
    send(url, experiment, records)
    here, whole = f"{url}/experiments/show-five", report_of(url, "show-five")
    assert whole["between"] == ["a", "e"] != report_of(url, "show-five", where="device:tablet")["between"]
    page.goto(f"{here}?by=device&metric=purchase")
    row = page.locator("#segments tbody tr", has_text="tablet")
    share = row.locator("b").inner_text()
    link(page, "#segments", "tablet").click()
    expect(page.locator("#summary")).to_contain_text(f"e has {share} of purchase credit against a")

    row = page.locator("#queries dl > div").first
    query, share = row.locator("dt").inner_text(), row.locator("dd").inner_text().split()[0]
    [saved, *_] = saved_rows(page, "These queries")
    assert (saved["share_for"], saved["against"], saved["metric"]) == ("e", "a", "purchase")
    assert (saved["counting"], f"{float(saved['preference']):.1%}") == ("impressions with device = 'tablet'", share)
    link(page, "#queries", query).click()
    expect(page.locator("#summary")).to_contain_text(f"e has {share} of purchase credit against a")

    page.goto(here)
    cell = page.locator("#matrix").get_by_title("a against c")
    share = re.search(r"[\d.]+%", cell.inner_text())[0]
    cell.click()
    expect(page.locator("#summary")).to_contain_text(f"a has {share} of click credit against c")
    with page.expect_download() as download:
        page.get_by_role("link", name="Save as one HTML file").click()
    download.value.save_as(file := tmp_path / "pair.html")
    page.goto(file.as_uri())
    expect(page.locator("#summary")).to_contain_text(f"a has {share} of click credit against c")
    expect(page.locator("#question")).to_contain_text("the share for a against c, by click, on all impressions")


def test_thin_data_looks_thin_an_early_lead_waits_and_all_events_are_exported(page, url):
    experiment = create(url, "show-thin", offline=[], end={"days": 14}, metrics=[{}, {"event": "purchase"}])
    records, now = [], experiment.created
    for n, unit in enumerate([f"thin-{n % 150}" for n in range(300)] + ["thin-busy"] * 9):
        shown, items = impression(experiment, unit, ["ab", "cd"], n, now - 3_600 + 10 * n)
        item = "a" if unit == "thin-busy" or n % 7 == 0 else "c"
        records += [shown, event(shown, item, position=items.index(item) + 1)]
    send(url, experiment, records)
    bought = [{"type": "purchase", "unit": f"thin-{n}", "item": "c"} for n in range(40)]
    httpx.post(f"{url}/v1/events", json={"events": bought}).raise_for_status()
    page.goto(f"{url}/experiments/show-thin")
    expect(page.locator("#next-step")).to_contain_text("waits for 7 days, though new leads clearly")
    expect(page.locator("#stages .thin")).to_contain_text("9+ (1 unit)")
    expect(page.locator("#stages svg.wide polyline.estimate")).to_have_count(1)
    expect(page.locator("#stages svg.wide circle:not(.hollow)")).to_have_count(2)

    page.get_by_label("Export").select_option("events")
    page.get_by_label("Format").select_option("csv")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    types = [row["type"] for row in csv.DictReader(io.StringIO(download.value.path().read_text()))]
    assert (types.count("click"), types.count("purchase")) == (309, 40)
    expect(page.locator("#traffic")).to_contain_text("349")
