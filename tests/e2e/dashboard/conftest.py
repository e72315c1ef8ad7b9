"""The dashboard, in a real browser. Every visit fails on a logged error or a foreign request."""

import pytest

from e2e.dashboard.parts import REFUSED, cancel, endless_job
from support import Service
from support.browser import chromium, visit
from support.proxy import Proxy


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def proxy(api):
    with Proxy(api) as proxy:
        yield proxy


@pytest.fixture(scope="package")
def tab(browser, proxy):
    """One page for most tests, because a new one costs seconds. It is under a path prefix."""
    # Besides the refusals that tests bring about, a thing may go just as it is asked for.
    tolerate = (
        REFUSED.format("422|429|502|404.*/lab/v1/(arrays/|jobs/|formats)") + "|ERR_EMPTY_RESPONSE"
    )
    with visit(browser, proxy.url, tolerate=tolerate, reduced_motion="reduce") as page:
        yield page


@pytest.fixture(scope="package")
def keyed_service(device, tmp_path_factory):
    """For the tests that make API keys."""
    with Service(tmp_path_factory.mktemp("keyed"), device) as service:
        yield service


@pytest.fixture
def page(tab, proxy):
    yield tab
    proxy.refusal = None
    tab.keyboard.press("Escape")
    tab.mouse.click(1, 1)


@pytest.fixture
def form(page):
    """The page, with no array in hand."""
    yield page
    page.evaluate("document.querySelector('.reset').click()")


@pytest.fixture
def long_job(api):
    """Submits jobs that last until they are cancelled, or the test ends."""
    jobs = []
    yield lambda: jobs.append(endless_job(api)) or jobs[-1]
    for job in reversed(jobs):
        cancel(api, job)
