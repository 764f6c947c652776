"""What a person does on a page, and what they expect of it."""

import csv
import io
import re

from playwright.sync_api import expect


def fill(page, **fields):
    for name, typed in fields.items():
        page.locator(f"main :is(input, textarea)[name={name}]").fill(typed)


def submit(page, button):
    with page.expect_navigation():
        page.get_by_role("button", name=button, exact=True).click()


def expect_faults(page, **faults):
    """Just these fields are marked, in this order, each with its sentence, and the first has the focus."""
    marked = page.locator("[aria-invalid=true]")
    for name, words in faults.items():
        expect(page.locator(f"[aria-invalid=true][name={name}]")).to_have_accessible_description(re.compile(words))
    assert marked.evaluate_all("fields => fields.map(field => field.name)") == list(faults)
    expect(marked.first).to_be_focused()
    expect(marked.first).to_be_in_viewport()


def upload(page, kind, content):
    page.locator(f"#{kind}-file").set_input_files({"name": f"{kind}.csv", "mimeType": "text/plain", "buffer": content})
    page.get_by_role("button", name=f"Upload {kind}").click()


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def link(page, within, name):
    return page.locator(within).get_by_role("link", name=name, exact=True)


def saved_rows(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=f"{name} as CSV").click()
    return list(csv.DictReader(io.StringIO(download.value.path().read_text(encoding="utf-8-sig"))))
