"""28 days with an outage, a bot and a fade on phones, through nothing but what users call."""

import random
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

import interleave
from tests.dashboard.scenes import MARKUP, send
from tests.dashboard.steps import fits_a_phone
from tests.traffic import event, impression

DAY, HOUR = 86_400, 3_600
START = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
OUTAGE = START + 17 * DAY + 14 * HOUR
BOT = f" bot {MARKUP}"


def searches(exp, rng, visits):
    """Each visit is a unit, a time, a device, and the chance that its one click goes to the challenger's item."""
    for n, (unit, time, device, chance) in enumerate(visits):
        page, _ = impression(exp, unit, ["ab", "cd"], n, time, f"q{n % 9}", {"device": device})
        yield from (page, event(page, "c" if rng.random() < chance else "a"))


def troubled_month(rng):
    for n in range(6_000):
        time = START + n * 28 * DAY / 6_000
        if not OUTAGE <= time < OUTAGE + 2 * HOUR:
            yield f"u{rng.randrange(4_000)}", time, "desktop", 0.54
    yield from ((f"o{n}", OUTAGE + n * 2 * HOUR / 600, "desktop", 0.02) for n in range(600))
    yield from ((BOT, START + n * 28 * DAY / 1_200, "desktop", 0.0) for n in range(1_200))


def fading_month(rng):
    for n in range(1_600):
        device = ("phone", "desktop")[n % 2]
        for page, day in enumerate(sorted(rng.uniform(0, 28) for _ in range(4))):
            yield f"u{n}", START + day * DAY, device, 0.58 if device == "desktop" else 0.72 if page == 0 else 0.5


@pytest.fixture
def admin(shared_service):
    with interleave.Admin(shared_service.url) as admin:
        yield admin


def test_recording_what_the_findings_name_restores_the_winner(admin, shared_service, calm_page, command, tmp_path):
    exp, rng, page = admin.create("month", ["old", "new"], salt="fixed", offline=[]), random.Random(0), calm_page
    send(shared_service.url, exp, list(searches(exp, rng, troubled_month(rng))))
    spoiled = admin.report("month")
    found = {each.check: each for each in spoiled.health}
    assert spoiled.preference < 0.5 and spoiled.winner is None and found.keys() == {"time_span", "dominant_unit"}
    assert (found["time_span"].since, found["time_span"].until) == (OUTAGE, OUTAGE + 2 * HOUR)
    assert found["dominant_unit"].unit == BOT

    page.goto(f"{shared_service.url}/experiments/month")
    for what, reason, count in (("span", "The index was rebuilt", "604"), ("unit", MARKUP, "1,196")):
        page.get_by_role("link", name=f"Look at this {what}").click()
        expect(page.locator("#traffic dd").first).to_have_text(count)
        offer = page.locator("#filtered details.exclude", has_text=f"Exclude this {what}")
        offer.locator("summary").click()
        offer.get_by_label("Reason").fill(reason)
        offer.get_by_role("button", name="Record").click()
        expect(page.locator("#exclusions")).to_contain_text(reason)
    expect(page.locator("#summary")).to_contain_text("new is preferred")
    expect(page.locator("#without-exclusions")).to_contain_text(spoiled.summary)
    assert page.locator("#injected").count() == 0 and fits_a_phone(page)
    restored = admin.report("month")
    assert (restored.winner, restored.health, restored.filtered) == ("new", [], None)
    assert [each.impressions for each in restored.exclusions] == [604, 1_200]

    admin.export("month", tmp_path / "out")
    exported = " ".join(command("analyze", tmp_path / "out").split())
    assert restored.summary in exported and spoiled.summary in exported and "The index was rebuilt" in exported

    page.get_by_role("button", name="Undo 2026-03-19 14:00").click()
    expect(page.locator("#summary")).to_contain_text("Undecided")
    assert [each.unit for each in admin.get("month").exclusions] == [BOT]


def test_a_fade_on_phones_is_found(admin, shared_service, calm_page):
    exp, rng = admin.create("novelty", ["old", "new"], salt="fixed", offline=[]), random.Random(0)
    send(shared_service.url, exp, list(searches(exp, rng, fading_month(rng))))
    phones, desktops = (admin.report("novelty", where={"device": each}) for each in ("phone", "desktop"))
    assert any("new fades with exposure" in each.evidence for each in phones.health) and desktops.health == []
    by = {each.label: each.interval for each in admin.report("novelty", by=["device", "exposure"]).segments}
    assert by["phone / 1"][0] > 0.6 > by["phone / 3-4"][1] and by["desktop / 1"][0] < by["desktop / 3-4"][1]

    calm_page.goto(f"{shared_service.url}/experiments/novelty?where=device:phone")
    expect(calm_page.locator("#health")).to_contain_text("fades with exposure")
    expect(calm_page.locator("#stages")).to_contain_text(f"{phones.exposures[0].preference:.1%}")
    calm_page.locator("#segments").get_by_role("link", name="week").click()
    expect(calm_page.locator("#segments")).to_contain_text("2026-03-23")
    expect(calm_page.locator("#filtered")).to_contain_text("device = 'phone'")
