import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from interleave_service.launch import ServiceProcess
from tests.calls import connect
from tests.servers import DaskCluster, RedisServer, S3Server, SentinelGroup, program

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which may not be redistributed with the project."""
    if not DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return DATA


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """A service on Redis without an archive keeps its cache in the user's cache folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def service(tmp_path):
    with ServiceProcess(str(tmp_path / "store.db")) as process:
        yield process


@pytest.fixture(scope="session")
def shared_service(tmp_path_factory):
    """Tests that use it give their experiments distinct names."""
    with ServiceProcess(str(tmp_path_factory.mktemp("service") / "store.db")) as process:
        yield process


@pytest.fixture
def redis_server(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def sentinel(tmp_path):
    with SentinelGroup(tmp_path / "sentinel") as group:
        yield group


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """An S3 server, with the AWS_* variables set for it. A test that kills it starts it again."""
    server = S3Server(tmp_path_factory.mktemp("s3"))
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
            patch.delenv(name)
        for name, value in server.variables.items():
            patch.setenv(name, value)
        with server:
            yield server


@pytest.fixture
def bucket(s3):
    """The s3:// address of an empty bucket."""
    return s3.new_bucket()


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """A scheduler and two workers. A test that kills a worker starts it again."""
    with DaskCluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def dask_with_s3(s3, tmp_path_factory):
    """As `dask`, with workers that reach the S3 server."""
    with DaskCluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def browser():
    """For a module only: while Playwright runs, its event loop keeps any other out of the thread."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        # Every window would load two pages for its address bar. This list replaces Playwright's own.
        features = ["WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "PaintHolding", "HttpsUpgrades"]
        features += ["OptimizationHints", "NetworkTimeServiceQuerying", "MediaRouter"]
        quiet.append(f"--disable-features={','.join(features)}")
        chromium = playwright.chromium.launch(executable_path=program("chromium"), args=quiet)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


@pytest.fixture(scope="module")
def firefox():
    from tests.firefox import firefox_page

    with firefox_page() as page:
        yield page


@pytest.fixture(params=["page", "firefox"], ids=["chromium", "firefox"])
def any_page(request):
    """In each browser. It has only the methods of `FirefoxPage`."""
    yield (page := request.getfixturevalue(request.param))
    page.goto("about:blank")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))


def _forbid_skip(report):
    if report.skipped and os.environ.get("INTERLEAVE_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr}"
    return report


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """An installed package with the credit rule top_three, as child processes see it."""
    info = tmp_path / "packages" / "house_rules-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: house-rules\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[interleave.plugins]\nhouse_rules = house_rules\n")
    rule = "lambda slot: slot.team * slot.contested * (slot.position <= 3)"
    (info.parent / "house_rules.py").write_text(f"import interleave\ninterleave.slot_rule('top_three')({rule})\n")
    monkeypatch.setenv("PYTHONPATH", str(info.parent))


@pytest.fixture
def http(shared_service):
    with connect(shared_service) as client:
        yield client


@pytest.fixture
def command():
    """Runs `interleave` with the given arguments."""

    def run(*arguments, status=0):
        words = [sys.executable, "-m", "interleave_service", *map(str, arguments)]
        result = subprocess.run(words, capture_output=True, text=True, timeout=120)
        assert result.returncode == status, result.stderr
        return result.stderr if status == 2 else result.stdout

    return run
