"""A second stub stands in for the proxy that the environment names."""

import subprocess
import sys

import pytest

import interleave
from interleave.protocol.transport import proxy_for
from tests.client.stub import Stub


@pytest.fixture
def proxy(monkeypatch):
    proxy = Stub()
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        for spelling in (name, name.upper()):
            monkeypatch.setenv(spelling, "" if name == "no_proxy" else proxy.url)
    yield proxy
    proxy.stop()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_key_for_this_machine_never_goes_to_the_proxy(stub, proxy, command, tmp_path, host):
    url = stub.url.replace("127.0.0.1", host)
    with interleave.Client(url, "client", start_timeout=10), interleave.Admin(url, "admin") as admin:
        assert [each.name for each in admin.list()] == ["search"]
    stub.fault = lambda *_: 404
    assert "planted" in command("report", "search", "--url", url, "--key", "report", status=2)
    assert "planted" in command("export", "search", tmp_path / "out", "--url", url, "--key", "export", status=2)
    assert {request.key.split()[1] for request in stub.requests} == {"client", "admin", "report", "export"}
    assert proxy.requests == []


def test_only_other_machines_have_a_proxy(proxy, monkeypatch):
    for host in ("127.8.0.1", "127.1", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0", "LOCALHOST.", "shop.localhost"):
        assert proxy_for(f"http://{host}:8000") is None
    assert proxy_for("https://192.0.2.1") == proxy.url
    monkeypatch.setenv("no_proxy", "192.0.2.1")
    assert proxy_for("https://192.0.2.1:8443") is None


def test_the_client_imports_nothing_heavy(stub):
    program = (
        f"import sys, interleave; interleave.Client({stub.url!r}).mix('search', unit=1, rankings={{'bm25': [1]}});"
        "print(*{'numpy', 'scipy', 'pyarrow', 'duckdb', 'fastapi', 'starlette', 'redis'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []
