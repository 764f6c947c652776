"""axe finds no serious fault on any page, light or dark, and every page fits a phone."""

from contextlib import closing
from pathlib import Path

import pytest

from interleave.records.record_types import Impression
from interleave_service.launch import ServiceProcess
from interleave_service.store import open_store
from interleave_service.store.keys import Role, create_key
from tests.dashboard.scenes import create, graded, moved, send, winning

AXE = Path(__file__).parent / "node_modules" / "axe-core" / "axe.min.js"
SERIOUS = """async () => (await axe.run({ resultTypes: ["violations"] })).violations
    .filter(each => ["serious", "critical"].includes(each.impact))
    .flatMap(each => each.nodes.map(node => `${each.id}: ${node.html.slice(0, 150)}`))"""

# An address, and the button to press there.
PAGES = {
    "list": ("/?sort=name&deleted=1", None),
    "create-refused": ("/", "Create experiment"),
    "empty": ("/experiments/empty", None),
    "winner": ("/experiments/winner?by=query", None),
    "narrowed": ("/experiments/winner?where=device:phone&query=q1", None),
    "invalid": ("/experiments/invalid", None),
    "many": ("/experiments/many", None),
    "impression": ("/experiments/winner/impression?id={impression}", None),
    "check": ("/experiments/invalid/check", None),
    "rollout": ("/experiments/winner/rollout", None),
    "edit": ("/experiments/winner/edit", None),
    "exclusion-refused": ("/experiments/winner/exclusions", "Exclude"),
    "delete-refused": ("/experiments/winner/delete", "Delete for good"),
    "gone": ("/experiments/none", None),
    "sign-in-refused": ("/sign-in", "Sign in"),
}


@pytest.fixture(scope="module")
def visit(browser, tmp_path_factory):
    """Opens one of the PAGES as an admin, with everything unfolded."""
    location = str(tmp_path_factory.mktemp("accessible") / "store.db")
    with closing(open_store(location)) as store:
        key = create_key(store, Role.ADMIN)[1]
    admin = {"authorization": f"Bearer {key}"}
    with ServiceProcess(location) as service, browser.new_context() as context:
        url = service.url
        create(url, "empty", headers=admin, owner="Search team", tags=["app"], state="paused")
        invalid = create(url, "invalid", headers=admin)
        send(url, invalid, moved(invalid), admin)
        many = create(url, "many", "abcd", admin, end={"days": 14})
        send(url, many, graded(many, 400), admin)
        winner = create(url, "winner", headers=admin, owner="Ranking team", tags=["web", "q3"], simulated=True)
        send(url, winner, records := winning(winner), admin)
        impression = next(each.id for each in records if isinstance(each, Impression))
        context.request.post(f"{url}/sign-in", form={"key": key}, timeout=120_000)
        page = context.new_page()

        def open_page(name):
            address, button = PAGES[name]
            page.goto(url + address.format(impression=impression))
            page.locator("#waiting").wait_for(state="detached")
            if button:
                with page.expect_navigation():
                    page.get_by_role("button", name=button, exact=True).click()
            page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
            return page

        yield open_page


@pytest.mark.parametrize("name", PAGES)
def test_no_serious_fault(visit, name):
    if not AXE.exists():
        pytest.skip("axe-core is not installed: make node-packages")
    page = visit(name)
    page.evaluate(AXE.read_text())
    for scheme, width in [("light", 1200), ("dark", 360)]:
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(SERIOUS) == [], scheme
        assert page.evaluate("document.documentElement.scrollWidth") <= width
