from contextlib import contextmanager

import httpx
import pytest

from interleave_service.api.routes import openapi_document
from interleave_service.launch import ServiceProcess
from tests.calls import RANKINGS, Trial, connect
from tests.commands import run_command
from tests.servers import RedisServer, wait_until
from tests.web.test_root_path import ROOT, Nginx

SHOP = "https://shop.example"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:8000"}, 200),
        ({"host": "[::1]"}, 200),
        ({"host": "rebound.example"}, 403),
        ({"host": "localhost.example"}, 403),
        ({"host": "localhost:8000", "origin": "http://localhost:8000"}, 200),
        ({"host": "localhost:8000", "origin": "http://localhost:3000"}, 403),
        ({"origin": SHOP}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "script"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, 200),
        ({"x-forwarded-for": "203.0.113.9"}, 403),
        ({"x-forwarded-for": "127.0.0.1"}, 403),
        ({"x-forwarded-proto": "https"}, 403),
        ({"forwarded": "for=203.0.113.9"}, 403),
        ({"via": "1.1 proxy"}, 403),
        ({"x-real-ip": "203.0.113.9"}, 403),
        ({"cf-connecting-ip": "203.0.113.9"}, 403),
    ],
)
def test_without_keys_other_sites_and_proxies_are_refused(http, headers, status):
    response = http.get("/v1/experiments", headers=headers)
    assert (response.status_code, "access-control-allow-origin" in response.headers) == (status, False)


def test_a_bare_nginx_is_refused_until_there_are_keys(service, tmp_path):
    proxy = Nginx(tmp_path / "nginx", f"{service.url}/", "")
    with proxy, httpx.Client(base_url=f"http://127.0.0.1:{proxy.port}{ROOT}", trust_env=False) as http:
        for answer in (http.get("/"), http.get("/v1/experiments"), http.delete("/v1/units/ann")):
            assert (answer.status_code, "through a proxy" in answer.text) == (403, True)
        key = run_command("keys", "create", "admin", "--store", service.store).strip()
        wait_until(lambda: http.get("/v1/experiments", headers={"authorization": f"Bearer {key}"}).is_success)


def test_without_keys_only_loopback_is_served(command, tmp_path):
    assert "interleave keys create admin" in command(
        "serve", "--store", tmp_path / "s.db", "--host", "0.0.0.0", status=2
    )


@contextmanager
def service_with_keys(folder):
    store = folder / "store.db"
    roles = ("browser", "server", "admin")
    keys = {role: run_command("keys", "create", role, "--store", store).strip() for role in roles}
    with ServiceProcess(str(store), "--cors-origin", SHOP, "--browser-rate", "20") as service:
        yield service, keys


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with service_with_keys(tmp_path_factory.mktemp("keyed")) as started:
        yield started


@pytest.fixture
def keyed_alone(tmp_path):
    with service_with_keys(tmp_path) as started:
        yield started


def test_every_route_needs_its_kind_of_key(keyed):
    service, keys = keyed
    paths = openapi_document()["paths"]
    operations = {each["operationId"]: (method, path) for path in paths for method, each in paths[path].items()}
    allowed = {role: set() for role in (None, "wrong", *keys)}
    for role, reached in allowed.items():
        with connect(service, keys.get(role, role)) as http:
            for name, (method, path) in operations.items():
                if role == "admin" and "units" in path:
                    continue
                if http.request(method, path.format(name="absent", id="i", unit="u")).status_code not in (401, 403):
                    reached.add(name)
    assert allowed[None] == allowed["wrong"] == {"healthz", "readyz"}
    assert allowed["browser"] - allowed[None] == {"add_events"}
    assert allowed["server"] - allowed["browser"] == {
        *("mix", "rankers", "add_impressions", "add_site_events", "add_aliases", "add_drops", "add_site_drops"),
        *("list_experiments", "get_experiment", "get_report", "get_check", "list_exclusions", "metrics"),
    }
    assert len(allowed["admin"]) == len(operations) - 1


def test_a_browser_key_sends_only_clicks_from_a_listed_site_at_a_limited_rate(keyed):
    service, keys = keyed
    with connect(service, keys["admin"]) as admin, connect(service) as anyone:
        trial = Trial(admin)
        click = {"impression": trial.mix()["impression"], "item": "f"}

        def beacon(*events, key=keys["browser"], origin=SHOP):
            return anyone.post(
                f"{trial.path}/events", params={"key": key}, json={"events": events}, headers={"origin": origin}
            )

        response = beacon(click, click | {"value": 9}, click | {"type": "purchase"}, {"unit": "u", "item": "f"})
        assert (response.json()["accepted"], response.headers["access-control-allow-origin"]) == (1, SHOP)
        assert beacon(click, origin="https://other.example").status_code == 403
        assert beacon(click, key=keys["server"]).status_code == 403
        assert beacon(*[click] * 21).status_code == 413
        assert 429 in {beacon(*[click] * 15).status_code for _ in range(10)}
        assert trial.report()["counts"]["events"] == 1


def test_a_hidden_origin_may_send_clicks_with_a_browser_key_and_do_nothing_else(keyed, http):
    service, keys = keyed
    hidden = {"origin": "null", "sec-fetch-site": "cross-site"}
    with connect(service, keys["admin"]) as admin, connect(service) as anyone:
        trial = Trial(admin)
        body = {"events": [{"impression": trial.mix()["impression"], "item": "f"}]}
        path, key = f"{trial.path}/events", {"key": keys["browser"]}
        assert anyone.post(path, params=key, json=body, headers=hidden).json()["accepted"] == 1
        assert trial.report()["counts"]["events"] == 1
        refused = [
            anyone.post(path, json=body, headers=hidden),
            anyone.get(f"{trial.path}/report", params=key, headers=hidden),
            anyone.post("/sign-in", data={"key": keys["admin"]}, headers=hidden),
            admin.post(path, json=body, headers=hidden),
            admin.delete(trial.path, headers=hidden),
            http.post(f"{Trial(http).path}/events", params=key, json=body, headers=hidden),  # it has no keys
        ]
        assert [response.status_code for response in refused] == [401, 403, 403, 403, 403, 403]


def test_keys_are_stored_hashed_and_revoking_all_does_not_open_the_service(keyed_alone, tmp_path):
    service, keys = keyed_alone
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("store.db*"))
    listed = run_command("keys", "list", "--store", service.store)
    assert not any(key[-30:].encode() in stored + listed.encode() for key in keys.values())
    for line in listed.splitlines():
        run_command("keys", "revoke", line.split()[0], "--store", service.store)
    with connect(service, keys["admin"]) as admin, connect(service) as anyone:
        wait_until(lambda: admin.get("/v1/experiments").status_code == 401)
        assert anyone.get("/v1/experiments").status_code == 401


def test_no_secret_appears_in_a_log_or_an_error(command, tmp_path, capfd):
    with RedisServer(tmp_path, password="hunter2secret") as redis:
        key = command("keys", "create", "admin", "--store", redis.url).strip()
        said = command("serve", "--store", redis.url.replace("secret", "secretive"), status=2)
        said += command("serve", "--store", redis.url.replace("secret", "secret/x"), status=2)
        with ServiceProcess(redis.url) as service, connect(service, key) as http:
            trial = Trial(http)
            redis.kill()
            said += trial.post("mix", unit="u", rankings=RANKINGS).text + http.get(f"{trial.path}/report").text
            said += http.get("/v1/experiments", params={"key": key}).text
    said += "".join(capfd.readouterr())
    assert "Redis failed" in said
    assert "hunter2" not in said
    assert key not in said
