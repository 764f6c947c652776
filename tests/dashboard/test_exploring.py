"""From the verdict to one page and back, in a real browser."""

import re
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from playwright.sync_api import expect

from tests.dashboard.scenes import MARKUP, create, report_of, send, shop, worse_on_tablets
from tests.dashboard.steps import fits_a_phone, link, saved_rows
from tests.traffic import START, event, impression


@pytest.fixture(scope="module", autouse=True)
def _outdoor(url):
    experiment = create(url, "outdoor", offline=[])
    send(url, experiment, shop(experiment, 3_000, worse_on_tablets))
    report_of(url, "outdoor")  # so that no page shows one from before the last record


def press(page, target):
    """Tab to it and press Enter."""
    element = target.element_handle()
    for _ in range(150):
        page.keyboard.press("Tab")
        if element.evaluate("element => element === document.activeElement"):
            with page.expect_navigation():
                return page.keyboard.press("Enter")
    raise AssertionError(f"the keyboard does not reach {target}")


def asked(page):
    return parse_qs(urlsplit(page.url).query, keep_blank_values=True)


def test_from_a_losing_segment_to_one_impression_and_back_by_keyboard(calm_page, url):
    page = calm_page
    page.goto(f"{url}/experiments/outdoor")
    expect(page.locator("#summary")).to_contain_text("new is preferred")
    press(page, link(page, "#segments", "device"))
    press(page, link(page, "#segments", "tablet"))
    tablets = report_of(url, "outdoor", where="device:tablet")
    assert asked(page) == {"where": ["device:tablet"], "side": ["new"]} and tablets["winner"] == "old"
    expect(page.locator("#summary")).to_contain_text(heading := f"new has {tablets['preference']:.1%} of credit")
    expect(page.locator("#verdict .badge.winner")).to_have_count(0)
    worst, best = ([each["label"] for each in tablets["queries"][name]] for name in ("old", "new"))
    expect(page.locator("#queries dt a")).to_have_text(worst + best)

    press(page, link(page, "#queries", worst[0]))
    newest = report_of(url, "outdoor", where="device:tablet", query=worst[0], newest=10)["newest"]
    expect(page.locator("#newest td:last-child")).to_have_text([each["id"] for each in newest])
    assert fits_a_phone(page)
    page.set_viewport_size({"width": 1_200, "height": 800})
    press(page, page.locator("#examples a").first)
    expect(page.locator("#search")).to_contain_text(re.compile(f"{worst[0]}.*tablet", re.S))
    expect(page.locator(".slots .touched").first).to_contain_text("click")
    assert len({each.bounding_box()["y"] for each in page.locator("#rankings .columns > div").all()}) == 1

    press(page, page.locator("#back"))
    assert asked(page) == {"where": ["device:tablet"], "query": [worst[0]], "side": ["new"]}
    press(page, link(page, "#filters", f"Take off Query: {worst[0]}"))
    expect(page.locator("#summary")).to_contain_text(heading)
    press(page, link(page, "#filters", "Take off device: tablet"))
    assert asked(page) == {}
    expect(page.locator("#summary")).to_contain_text("new is preferred")


@pytest.mark.parametrize("by", ["week", "hour", "device,day", "country,query"])
def test_a_row_opens_the_page_with_its_own_figure(page, url, by):
    since = "2026-03-03T12:30"
    first = report_of(url, "outdoor", by=by, since=since)["segments"][0]
    page.goto(f"{url}/experiments/outdoor?by={by}&since={since}")
    share = page.locator("#segments tbody b").first.inner_text()
    link(page, "#segments tbody", first["label"]).click()
    expect(page.locator("#summary")).to_contain_text(share)
    expect(page.locator("#metrics [data-label=units]")).to_have_text(f"{first['units']:,}")


def test_long_tables_are_paged_searched_and_saved_whole(calm_page, url):
    page = calm_page
    labels = [each["label"] for each in report_of(url, "outdoor", by="query", sort="for_a", limit=100)["segments"]]
    page.goto(f"{url}/experiments/outdoor")
    link(page, "#queries", "All queries, from the best for old").click()
    rows = page.locator("#segments tbody th")
    for start in (0, 25):
        expect(rows).to_have_text(labels[start : start + 25])
        link(page, "#segments", "Next").click()
    expect(rows).to_have_text(labels[50:])
    expect(link(page, "#segments", "Next")).to_have_count(0)
    assert [row["label"] for row in saved_rows(page, "Segments")] == labels
    link(page, "#segments", "Previous").click()
    expect(rows).to_have_text(labels[25:50])
    page.get_by_label("Words of a query").fill("TENT")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Search this table")).to_have_value("TENT")
    assert sorted(rows.all_inner_texts()) == sorted(label for label in labels if "tent" in label)

    page.get_by_label("Unit id").fill("visitor-0")
    page.keyboard.press("Enter")
    ids = [each["id"] for each in report_of(url, "outdoor", unit="visitor-0", newest=1_000)["newest"]]
    expect(page.locator("#newest td:last-child")).to_have_text(ids[:10])
    link(page, "#impressions", "Older").click()
    expect(page.locator("#newest td:last-child")).to_have_text(ids[10:20])
    assert [row["id"] for row in saved_rows(page, "Impressions")] == ids


def test_the_saved_file_is_the_page_without_its_units(calm_page, url, tmp_path):
    page = calm_page
    page.goto(f"{url}/experiments/outdoor?where=device:tablet")
    summary = page.locator("#summary").inner_text()
    with page.expect_download() as download:
        page.get_by_role("link", name="Save as one HTML file").click()
    download.value.save_as(file := tmp_path / download.value.suggested_filename)
    page.goto(file.as_uri())
    expect(page.locator("#summary")).to_have_text(summary)
    expect(page.locator("script, form, a:not([href^='#'])")).to_have_count(0)
    assert "visitor-" not in file.read_text()


def test_any_text_can_be_a_filter(calm_page, url):
    page, experiment = calm_page, create(url, "outdoor-texts", offline=[])
    texts, records = ["", "a:b&c=d#e+%20", " 靴 ", MARKUP], []
    for n, text in enumerate(texts):
        for unit in range(n + 1):
            shown, _ = impression(experiment, f"{n}-{unit}", ["ab", "cd"], n, START, text, {"shop": text})
            records += [shown, event(shown, "c")]
    send(url, experiment, records)
    for by in ("shop", "query"):
        page.goto(f"{url}/experiments/outdoor-texts?by={by}")
        addresses = page.locator("#segments tbody a").evaluate_all("links => links.map(link => link.href)")
        assert len(addresses) == len(texts)
        for row, address in enumerate(addresses):
            page.goto(address)
            expect(page.locator("#traffic dd").first).to_have_text(str(len(texts) - row))
            expect(page.locator(".chip")).to_have_count(1)


@pytest.mark.parametrize(
    ("address", "status", "cause"),
    [
        ("?where=colour:red", 422, "there is no context key"),
        ("?since=yesterday", 422, "since takes a time"),
        ("?older=-1", 422, "older"),
        ("/tables/units.csv", 404, "there is no table"),
    ],
)
def test_a_wrong_address_says_why(url, address, status, cause):
    response = httpx.get(f"{url}/experiments/outdoor{address}", timeout=60)
    assert response.status_code == status and cause in response.text


def test_the_list_is_paged_and_takes_the_winners_side(calm_page, url):
    page, kept = calm_page, create(url, "kept", offline=[], tags=["paged"])
    send(url, kept, shop(kept, 500, lambda ranker, *_: 6 if ranker == "old" else 0))
    for n in range(21):
        create(url, f"later-{n}", offline=[], tags=["paged"] * (n > 0))
    page.goto(f"{url}/?tag=paged")
    expect(page.locator(".experiments > li")).to_have_count(20)
    link(page, ".pager", "Next").click()
    expect(page.locator(".experiments h2")).to_have_text(["kept"])
    expect(page.locator(".experiments")).to_contain_text("old is preferred")
    expect(page.locator(".glance .scale bdi")).to_have_text(["new", "old"])
    assert float(page.locator(".glance circle").get_attribute("cx").removesuffix("%")) > 50
