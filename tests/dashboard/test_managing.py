"""Each form's errors, and editing, copying, deleting and filtering, in a real browser."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.dashboard.scenes import MARKUP, create, fetch
from tests.dashboard.steps import expect_faults, fill, submit


def test_creating(page, url):
    page.goto(url)
    page.get_by_text("Traffic, metrics").click()
    typed = {"name": "form-new", "rankers": "only", "cap": "0", "min_days": "400", "owner": MARKUP, "end": ""}
    fill(page, **typed, window="7")
    page.get_by_label("Unit: Its window").select_option("hours")
    page.get_by_label("Pause by itself").check()
    submit(page, "Create experiment")
    expect_faults(page, rankers="at least 2", cap="above 0", min_days="from 0 to 366")
    assert {name: page.locator(f"main :is(input, textarea)[name={name}]").input_value() for name in typed} == typed
    fill(page, rankers="old\nnew", event="buy", cap="5", min_days="4")
    submit(page, "Create experiment")
    made = fetch(url, "form-new")
    assert (made.metrics[0].window, made.owner, made.end, made.auto_pause) == (7 * 3600, MARKUP, None, True)


def test_editing_leaves_the_changes_of_others(page, url):
    create(url, "form-edit", description="one\ntwo", tags=["a, b"])
    page.goto(f"{url}/experiments/form-edit/edit")
    httpx.patch(f"{url}/v1/experiments/form-edit", json={"description": "theirs"}).raise_for_status()
    page.get_by_text("Add a metric").click()
    fill(page, owner="Ann", traffic="140", offline="nope", event="click")
    submit(page, "Save")
    expect_faults(page, traffic="from 0 to 100", offline="nope", event="distinct")
    fill(page, traffic="40", offline="nDCG@5", event="buy")
    submit(page, "Save")
    now = fetch(url, "form-edit")
    assert (now.owner, now.traffic, now.offline, now.metrics[1].event) == ("Ann", 0.4, ["nDCG@5"], "buy")
    assert (now.description, now.tags) == ("theirs", ["a, b"])


def test_copying_and_a_full_layer(page, url):
    source = create(url, "form-copy", layer="form", traffic=0.7, alpha=0.01, metrics=[{}, {"event": "buy", "cap": 9}])
    page.goto(f"{url}/experiments/form-copy/copy")
    fill(page, name="form-copy", window="")
    page.get_by_label("Its values", exact=True).select_option("sqrt")
    submit(page, "Create experiment")
    expect_faults(page, name="has this name already", transform="needs a cap")
    fill(page, name="form-copied")
    page.get_by_label("Its values", exact=True).select_option("")
    submit(page, "Create experiment")
    expect_faults(page, traffic="room for 30%. Stop form-copy")
    fill(page, traffic="30")
    submit(page, "Create experiment")
    copy = fetch(url, "form-copied")
    assert (copy.metrics, copy.alpha, copy.layer) == (source.metrics, 0.01, "form") and copy.salt != source.salt


def test_traffic_uploads_and_exclusions(page, url):
    create(url, "form-small")
    page.goto(f"{url}/experiments/form-small")
    fill(page, traffic="half")
    submit(page, "Set traffic")
    expect_faults(page, traffic="Enter a number")
    fill(page, traffic="50%")
    submit(page, "Set traffic")
    assert fetch(url, "form-small").traffic == 0.5

    upload = page.get_by_role("button", name="Upload judgments")
    upload.click()
    expect_faults(page, file="Choose a file")
    for content, faults in [
        (b"query,item,grade\nq,a\n", {"file": "line 2"}),
        (b"query,item,grade\nq,a,Fine\n", {"grades": "above, as in 'Fine=N'"}),
    ]:
        page.locator("#judgments-file").set_input_files({"name": "j", "mimeType": "text/csv", "buffer": content})
        upload.click()
        expect_faults(page, **faults)
    fill(page, grades="Fine=much")
    upload.click()
    expect_faults(page, grades="needs one number")
    fill(page, grades="Fine=1")
    upload.click()
    expect(page.locator("#judgments-outcome")).to_have_text("Uploaded. Judged queries: 1.")
    expect(page.locator("[aria-invalid]")).to_have_count(0)

    page.get_by_role("link", name="Exclude a span or a unit").click()
    fill(page, since="yesterday", until="2026-03-02")
    submit(page, "Exclude")
    expect_faults(page, since="takes a time such as", reason="Fill this in")
    fill(page, since="2026-03-01 12:00", reason="An outage")
    submit(page, "Exclude")
    assert [each.until - each.since for each in fetch(url, "form-small").exclusions] == [12 * 3600]


def test_deleting_and_the_page_that_was_left_open(page, url):
    create(url, "form-delete")
    watcher = page.context.new_page()
    watcher.clock.install()
    watcher.goto(f"{url}/experiments/form-delete")
    page.goto(f"{url}/experiments/form-delete/delete")
    fill(page, name="form-delet")
    submit(page, "Delete for good")
    expect_faults(page, name="exactly: form-delete")
    assert fetch(url, "form-delete")
    fill(page, name="form-delete")
    submit(page, "Delete for good")
    expect(page.locator("#deleted")).to_be_visible()
    assert httpx.get(f"{url}/v1/experiments/form-delete").status_code == 404

    expect(watcher.locator("#gone")).to_contain_text("form-delete has been deleted.")
    watcher.evaluate("window.asked = 0; window.fetch = () => { asked++ }; 0")
    watcher.clock.run_for(120_000)
    assert watcher.evaluate("asked") == 0


def test_filtering_the_list(calm_page, url):
    page = calm_page
    create(url, "list-a", owner="Ann & Bo", tags=["web", "q3"])
    create(url, "list-b", owner="Ann & Bo", tags=["app"], state="paused")
    create(url, "list-c", owner="Cy", tags=["q3"])
    page.goto(f"{url}/?tag=q3")
    names = page.locator(".experiments h2")
    expect(names).to_have_text(["list-c", "list-a"])
    page.get_by_role("link", name="Ann & Bo").click()
    expect(names).to_have_text(["list-a", "list-b"])
    page.locator("#list-filter").get_by_label("State").select_option("paused")
    submit(page, "Filter")
    page.reload()
    expect(names).to_have_text(["list-b"])
    page.goto(f"{url}/?owner=Cy&state=stopped")
    expect(page.get_by_text("No experiment matches")).to_be_visible()


def test_from_an_empty_installation_by_keyboard_alone_on_a_phone(page, service):
    def go_to(name):
        label = "e => e.ariaLabel || e.labels?.[0]?.innerText || e.innerText"
        for _ in range(80):
            page.keyboard.press("Tab")
            if page.evaluate(f"({label})(document.activeElement)").strip() == name:
                assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") != "none"
                return
        pytest.fail(f"Tab never reaches {name}")

    def enter(name, typed=""):
        go_to(name)
        page.keyboard.type(typed)
        with page.expect_navigation():
            page.keyboard.press("Enter")

    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(service.url)
    exec(page.locator("#start pre").inner_text(), {})
    expect(page.locator(".experiments h2")).to_have_text(["search"])
    assert httpx.get(f"{service.url}/v1/experiments/search/check").json()["ok"]
    enter("Name", "keys")
    expect_faults(page, rankers="Fill this in")
    page.keyboard.type("old\nnew")
    for step in [("Create experiment",), ("Pause",), ("Edit",), ("Owner", "Ann"), ("Copy",), ("Name", "second")]:
        enter(*step)
    assert (fetch(service.url, "keys").state, fetch(service.url, "second").owner) == ("paused", "Ann")
    enter("Delete")
    enter("Type its name to confirm", "second")
    expect(page.locator(".experiments h2")).to_have_text(["search", "keys"])
