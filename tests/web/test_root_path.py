"""Everything under --root-path, behind nginx: once where it takes the path off, and once where it passes it on."""

import html
import re
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urljoin

import httpx
import pytest
from playwright.sync_api import expect

import interleave
from interleave.base.errors import InputError
from interleave_service.api.routes import openapi_document
from interleave_service.dashboard import experiment_page, list_page, managing, signing_in
from interleave_service.launch import ServiceProcess, free_port
from interleave_service.settings import Settings
from interleave_service.store import open_store
from interleave_service.store.keys import Role, create_key
from tests.dashboard.scenes import create, send, winning
from tests.servers import Server, program, wait_until

ROOT = "/tools/interleave"
CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; events {}
http {
  access_log off;
  client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path f; uwsgi_temp_path u; scgi_temp_path s;
  server {
    listen 127.0.0.1:%d;
    location %s/ { proxy_pass %s; %s proxy_buffering off; }
    location = /shop { default_type text/html; return 200 '<title>Shop</title>'; }
    %s
  }
}
"""


class Nginx(Server):
    def __init__(self, folder, upstream, headers="proxy_set_header Host $http_host;", root=ROOT):
        super().__init__(folder, [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"])
        self.port = free_port()
        elsewhere = "location / { return 418; }" * bool(root)
        (folder / "nginx.conf").write_text(CONFIGURATION % (self.port, root, upstream, headers, elsewhere))


@pytest.fixture(scope="module")
def behind(tmp_path_factory):
    location = str(tmp_path_factory.mktemp("rooted") / "store.db")
    with closing(open_store(location)) as store:
        keys = {role: create_key(store, role)[1] for role in Role}
    with ServiceProcess(location, "--root-path", ROOT) as service:
        yield service, keys


@pytest.fixture(scope="module", params=["stripped", "kept"])
def site(request, behind, tmp_path_factory):
    service, keys = behind
    with Nginx(tmp_path_factory.mktemp("nginx"), service.url + "/" * (request.param == "stripped")) as proxy:
        host, key = f"http://127.0.0.1:{proxy.port}", keys[Role.ADMIN]
        admin = {"authorization": f"Bearer {key}"}
        yield SimpleNamespace(host=host, url=host + ROOT, name=request.param, keys=keys, key=key, admin=admin)


def test_the_dashboard(page, site):
    failed, name = [], f"{site.name}-pages"
    page.on("response", lambda response: response.status >= 400 and failed.append((response.status, response.url)))
    page.set_default_timeout(60_000)
    page.goto(site.url)
    page.get_by_label("Key").fill(site.key)
    page.keyboard.press("Enter")
    page.get_by_role("textbox", name="Name", exact=True).fill(name)
    page.locator("[name=rankers]").fill("old\nnew")
    page.get_by_role("button", name="Create experiment").click()
    assert [cookie["path"] for cookie in page.context.cookies()] == [ROOT]
    assert f"url = '{site.url}'" in page.locator("#start pre").inner_text()
    page.locator("#catalog-file").set_input_files(
        {"name": "c", "mimeType": "text/csv", "buffer": b"item,category\na,b"}
    )
    page.get_by_role("button", name="Upload catalog").click()
    expect(page.locator("#catalog-outcome")).to_contain_text("Uploaded", timeout=60_000)
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("link", name="Delete").click()
    page.get_by_label("Type its name").fill(name)
    page.keyboard.press("Enter")
    page.wait_for_url(f"{site.url}/?deleted=1")
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url(f"{site.url}/sign-in")
    assert (page.context.cookies(), failed) == ([], [])


def test_every_address_lies_under_the_root(site):
    experiment = create(site.url, f"{site.name}-links", headers=site.admin, owner="Ann", tags=["web"])
    send(site.url, experiment, winning(experiment, 60), site.admin)
    here = f"{site.url}/experiments/{experiment.name}"
    with httpx.Client(follow_redirects=True, timeout=120) as http:
        http.post(
            f"{here}/exclusions".replace("/experiments", "/v1/experiments"),
            headers=site.admin,
            json={"unit": "u", "reason": "r"},
        )
        assert http.post(http.get(f"{here}?by=device").url, data={"key": site.key}).url == f"{here}?by=device"
        assert http.get(f"{here}/").url == here
        wait_until(lambda: 'id="verdict"' in http.get(here).text)
        waiting, seen = [site.url + "/", here], set()
        while waiting:
            answer = http.get(waiting.pop())
            assert answer.status_code == 200, answer.url
            for attribute, written in re.findall(r'\b(href|src|action|data-upload)="(?!data:)([^"#]+)', answer.text):
                address = httpx.URL(urljoin(str(answer.url), html.unescape(written)))
                assert address.path.startswith(f"{ROOT}/"), (answer.url, written)
                # One page of each kind will do.
                kind = address.path, frozenset(address.params) & {"query"}
                if attribute in ("href", "src") and kind not in seen and "/v1/" not in address.path:
                    seen.add(kind)
                    if "/experiments/" not in address.path or experiment.name in address.path:
                        waiting.append(address)
    assert {"edit", "copy", "impression", "dashboard.js"} <= {path.rpartition("/")[2] for path, _ in seen}


def test_client_admin_browser_script_and_openapi(page, site):
    name = f"{site.name}-clients"
    with interleave.Admin(site.url + "/", site.key) as admin:
        admin.create(name, ["old", "new"])
        with interleave.Client(site.url, site.keys[Role.SERVER]) as client:
            shown = client.mix(name, unit="u", rankings={"old": ["a"], "new": ["b"]})
        page.goto(f"{site.host}/shop")
        page.set_content(
            f'<script src="{ROOT}/interleave.js" data-key="{site.keys[Role.BROWSER]}"></script>'
            f'<ol data-interleave-experiment="{name}" data-interleave-impression="{shown.impression}">'
            f'<li data-interleave-item="{shown.items[0]}">An item</li></ol>'
        )
        with page.expect_response(lambda response: "/events" in response.url):
            page.get_by_text("An item").click()
        counts = admin.report(name).counts
    assert (counts.impressions, counts.events) == (1, 1)
    [server] = httpx.get(f"{site.url}/openapi.json", timeout=60).json()["servers"]
    assert httpx.get(f"{site.host}{server['url']}/healthz").json() == {"status": "ok"}


@pytest.mark.parametrize(("given", "root"), [("interleave/", "/interleave"), ("/", ""), ("/v10/a.b", "/v10/a.b")])
def test_a_root_as_people_type_it(given, root):
    assert Settings.read(root_path=given).root_path == root


def test_a_root_is_a_path_that_no_route_begins_with():
    routes = [route.path for each in (experiment_page, managing, list_page, signing_in) for route in each.router.routes]
    own = {path.split("/")[1] for path in [*routes, *openapi_document()["paths"]]} - {""}
    for root in [*own, "https://example.com/interleave", "/a b", "/a/../b"]:
        with pytest.raises(InputError, match="--root-path"):
            Settings.read(root_path=root)
