import time
from contextlib import closing
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from interleave_service.launch import ServiceProcess
from interleave_service.store import open_store, sessions
from interleave_service.store.exceptions import Unauthorized
from interleave_service.store.keys import Role, create_key, digest, revoke_key
from tests.dashboard.scenes import create, fetch, send, winning
from tests.dashboard.steps import fill, submit
from tests.servers import RedisServer, wait_until
from tests.web.test_root_path import Nginx


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Behind nginx, with Redis and two workers."""
    folder = tmp_path_factory.mktemp("keyed")
    with RedisServer(folder / "redis") as redis, closing(open_store(redis.url)) as store:
        keys = {role: create_key(store, role)[1] for role in Role}
        with (
            ServiceProcess(redis.url, "--workers", "2") as service,
            Nginx(tmp_path_factory.mktemp("nginx"), service.url, root="") as proxy,
        ):
            url, admin = f"http://127.0.0.1:{proxy.port}", {"authorization": f"Bearer {keys[Role.ADMIN]}"}
            create(url, "search", headers=admin)
            yield SimpleNamespace(url=url, store=store, keys=keys, admin=admin)


@pytest.fixture
def http(site):
    with httpx.Client(base_url=site.url, timeout=60) as client:
        yield client


def test_sign_in_change_and_sign_out(calm_page, site):
    page, key = calm_page, site.keys[Role.ADMIN]
    page.goto(f"{site.url}/experiments/search")
    page.get_by_label("Key").fill(key)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Pause").click()
    expect(page.locator(".title .badge")).to_have_text("Paused")
    assert page.evaluate("fetch('/v1/experiments/search/report').then(response => response.status)") == 200

    [cookie] = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    stored = site.store.get(sessions.SESSIONS.name).decode()
    assert key not in cookie["value"] and digest(key) not in cookie["value"] and cookie["value"] not in stored
    page.get_by_role("button", name="Resume").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in")
    assert httpx.get(f"{site.url}/v1/experiments", cookies={cookie["name"]: cookie["value"]}).status_code == 401


def test_an_ended_sign_in_gives_a_reason_and_the_form_back(page, site):
    def sign_in():
        page.get_by_label("Key").fill(site.keys[Role.ADMIN])
        submit(page, "Sign in")

    page.goto(site.url)
    expect(page.locator("#ended")).to_have_count(0)
    sign_in()
    page.get_by_text("Traffic, metrics").click()
    fill(page, name="interrupted", rankers="old\nnew", traffic="10")
    sessions.end(site.store, page.context.cookies()[0]["value"])
    expect(page.locator("#connection")).to_contain_text("Your sign-in has ended")
    submit(page, "Create experiment")
    expect(page.locator("#ended")).to_be_visible()
    sign_in()
    expect(page.get_by_label("Traffic, in percent")).to_have_value("10")
    submit(page, "Create experiment")
    assert fetch(site.url, "interrupted", site.admin).traffic == 0.1

    page.get_by_label("Format").select_option("csv")
    page.context.clear_cookies()
    submit(page, "Download")
    expect(page.locator("#ended")).to_be_visible()
    sign_in()
    expect(page.locator("h1")).to_have_text("interrupted")
    expect(page.get_by_label("Format")).to_have_value("csv")
    page.goto(f"{site.url}/v1/experiments/interrupted/export?what=nothing")
    expect(page.locator("h1")).to_have_text("That did not work")


@pytest.mark.parametrize("path", ["/", "/experiments/search", "/experiments/search/impression?id=x"])
def test_pages_need_a_sign_in(http, site, path):
    http.cookies.set(sessions.COOKIE, site.keys[Role.ADMIN])  # a key is no session
    assert http.get(path).headers["location"].startswith("/sign-in")


def test_a_wrong_key_is_marked_and_not_shown_again(page, site):
    page.goto(f"{site.url}/?tag=web")
    page.get_by_label("Key").fill("not-the-key")
    page.keyboard.press("Enter")
    expect(page.locator("[aria-invalid=true]:focus")).to_have_accessible_description("The key is unknown or revoked.")
    assert "not-the-key" not in page.content()
    page.keyboard.type(site.keys[Role.SERVER] + "\n")
    expect(page).to_have_url(f"{site.url}/?tag=web")


def test_wrong_and_public_keys_do_not_sign_in(http, site):
    for key in ("", "wrong", site.keys[Role.BROWSER]):
        assert http.post("/sign-in", data={"key": key}).status_code == 403
    assert not http.cookies


def test_a_server_key_reads_and_no_more(http, site):
    http.post("/sign-in", data={"key": site.keys[Role.SERVER]})
    shown = http.get("/experiments/search")
    assert shown.status_code == 200 and 'name="state"' not in shown.text
    assert http.post("/experiments/search", data={"state": "stopped"}).status_code == 403
    assert http.post("/", data={"name": "other", "rankers": "a,b"}).status_code == 403
    assert http.get("/experiments/search/impression?id=x").status_code == 403
    for form in ("edit", "copy", "delete", "exclusions"):
        address = f"/experiments/search/{form}"
        assert http.get(address).status_code == http.post(address, data={"name": "search"}).status_code == 403


@pytest.mark.parametrize("headers", [{"origin": "https://other.example"}, {"sec-fetch-site": "cross-site"}])
def test_another_site_changes_nothing(http, site, headers):
    http.post("/sign-in", data={"key": site.keys[Role.ADMIN]})
    for path in ("/experiments/search", "/experiments/search/delete", "/", "/sign-out", "/sign-in"):
        form = {"state": "stopped", "name": "other", "rankers": "a,b", "key": site.keys[Role.ADMIN]}
        assert http.post(path, data=form, headers=headers).status_code == 403
    assert fetch(site.url, "search", site.admin).state != "stopped"


def test_the_cookie_is_secure_on_https_and_the_next_page_is_ours(http, site):
    form, https = {"key": site.keys[Role.ADMIN]}, {"origin": site.url.replace("http", "https")}
    assert "Secure" not in http.post("/sign-in", data=form).headers["set-cookie"]
    response = http.post("/sign-in?next=//other.example", data=form, headers=https)
    assert "Secure" in response.headers["set-cookie"] and response.headers["location"] == "/"


def test_a_session_from_another_process_works_until_its_key_is_revoked(http, site):
    key, secret = create_key(site.store, Role.ADMIN)
    http.cookies.set(sessions.COOKIE, sessions.begin(site.store, digest(secret)))
    assert http.get("/v1/experiments").status_code == 200
    revoke_key(site.store, key.id)
    wait_until(lambda: http.get("/v1/experiments").status_code == 401)


def test_sessions_expire_and_do_not_pile_up(tmp_path, monkeypatch):
    monkeypatch.setattr(sessions, "MOST_FOR_A_KEY", 2)
    with closing(open_store(str(tmp_path / "store.db"))) as store:
        token = sessions.begin(store, "one")
        for _ in range(5):
            sessions.begin(store, "two")
        assert sessions.key_digest_of(store, token) == "one" and len(sessions.SESSIONS.read(store)) == 3
        later = time.time() + sessions.LIFETIME + 1
        monkeypatch.setattr(sessions, "time", SimpleNamespace(time=lambda: later))
        with pytest.raises(Unauthorized):
            sessions.key_digest_of(store, token)
        sessions.begin(store, "one")
        assert len(sessions.SESSIONS.read(store)) == 1


def test_only_an_admin_reaches_units_and_impressions(site, http):
    experiment = create(site.url, "private", headers=site.admin)
    records = winning(experiment, 60)
    send(site.url, experiment, records, site.admin)
    server, id = {"authorization": f"Bearer {site.keys[Role.SERVER]}"}, records[0].id
    for address in ("?unit=u0", "?older=0", "?newest=5", "/tables/newest.csv", "/report.html?newest=5"):
        assert http.get(f"/experiments/private{address}", headers=site.admin).status_code == 200
        refused = http.get(f"/experiments/private{address}", headers=server)
        assert refused.status_code == 403 and id not in refused.text
    address = f"/experiments/private?query=q0&until={records[0].time + 3_000}"
    assert id in http.get(address, headers=site.admin).text
    page = http.get(address, headers=server).raise_for_status().text
    assert 'id="filters"' in page and not any(each in page for each in (id, "unit=", "/impression", "/exclusions"))
