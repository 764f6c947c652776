"""From a paused experiment, through its previews and check, to a rollout, in a real browser."""

import httpx
from playwright.sync_api import expect

from tests.dashboard.scenes import MARKUP, fetch, send, winning
from tests.dashboard.steps import fits_a_phone, upload


def test_from_preview_to_rollout(calm_page, shared_service):
    page, url = calm_page, shared_service.url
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
