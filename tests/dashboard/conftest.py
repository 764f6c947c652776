import pytest
from playwright.sync_api import expect

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def url(shared_service):
    return shared_service.url


@pytest.fixture
def calm_page(page):
    """A page that fails its test on a console error, a broken content security policy or a request to another host."""
    problems = []
    page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    ours = ("http://127.0.0.1:", "file:", "data:")
    page.on("request", lambda request: request.url.startswith(ours) or problems.append(request.url))
    yield page
    assert problems == []
