"""The page as a whole: its files, the workers, themes, outages and API keys."""

import itertools
import re

import pytest

from e2e.dashboard.parts import (
    REFUSED,
    button,
    row,
    run,
    sign_in,
)
from support import problem
from support.browser import expect, visit
from teleflop.db.api_keys import ApiKeys


def test_the_files_are_typed_revalidated_and_under_a_strict_policy(api):
    index = api.request("GET", "/")
    policy = index.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none';")
    assert not re.search(r"unsafe|\*|https?:", policy)
    script = api.request("GET", "/dashboard/main.js")
    assert script.headers["Content-Type"] == "text/javascript; charset=utf-8"
    again = api.request("GET", "/", headers={"If-None-Match": index.headers["ETag"]})
    assert (again.status, script.headers["ETag"] != index.headers["ETag"]) == (304, True)
    assert problem(api.request("GET", "/dashboard/absent.js"))["code"] == "not_found"


def test_a_worker_shows_its_device_memory_and_load(page, api):
    (worker,) = api.get("/v1/workers")["items"]
    card = page.get_by_role("article", name=f"Worker {worker['name']}")
    expect(card.get_by_role("heading")).to_have_text(worker["device_name"])
    total = f"{worker['memory_bytes'] / 2**30:.3g} GiB"
    expect(card).to_contain_text(re.compile(rf"Memory[\d.]+ [KMG]?i?B of {total}Load\d+%"))
    with page.route("**/v1/workers", lambda route: route.fulfill(json={"items": []})):
        expect(page.get_by_text("No worker is running")).to_be_visible()


def test_it_fits_a_narrow_screen_in_either_theme(page):
    def lightness():
        colour = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
        return sum(map(int, re.findall(r"\d+", colour))) / 765

    wide = page.viewport_size
    page.set_viewport_size({"width": 320, "height": 640})
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    page.set_viewport_size(wide)
    assert lightness() > 0.9
    page.emulate_media(color_scheme="dark")
    expect(button(page, "Use the light theme")).to_be_visible()
    assert lightness() < 0.1
    button(page, "Use the light theme").click()
    assert lightness() > 0.9


@pytest.mark.parametrize("refusal", [(0, {}, b""), (502, {}, b"<h1>Bad gateway</h1>")])
def test_a_service_that_goes_away_is_shown_as_such_and_picked_up_again(page, proxy, api, refusal):
    page.get_by_label("Fields, as JSON").fill("half typed")
    proxy.refusal = refusal
    expect(page.locator("#outage")).to_contain_text("may be out of date")
    job = api.submit("eye", {"n": 1})
    proxy.refusal = None
    expect(row(page, job)).to_be_visible()
    expect(page.locator("#outage")).to_be_hidden()
    expect(page.get_by_label("Fields, as JSON")).to_have_value("half typed")
    expect(page.get_by_label("Fields, as JSON")).to_be_focused()


def test_nothing_is_asked_while_the_page_is_hidden(page, api):
    # A headless browser never hides a page by itself.
    hide = """value => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    asked = []
    page.evaluate(hide, True)
    page.wait_for_timeout(300)
    page.on("request", lambda request: asked.append(request.url))
    job = api.submit("eye", {"n": 1})
    page.wait_for_timeout(3000)
    assert not asked
    page.evaluate(hide, False)
    expect(row(page, job)).to_be_visible()


def test_it_backs_off_from_a_rate_limit(page, proxy):
    expect(page.locator(".thumbnail[aria-busy]")).to_have_count(0)
    proxy.refusal = 429, {"Retry-After": "1"}, b'{"code": "quota_exceeded", "status": 429}'
    expect(page.locator("#connection")).to_have_text("Slowed by the rate limit")
    del proxy.times[:-1]
    while len(proxy.times) < 3:
        page.wait_for_timeout(100)
    first, second, *_ = (b - a for a, b in itertools.pairwise(proxy.times))
    assert first > 1.5 and second > 2.5
    expect(page.locator("#outage")).to_be_hidden()
    proxy.refusal = None
    page.reload()  # or it would stay slow for the tests that follow


def test_a_key_is_asked_for_and_shows_only_its_own_things(browser, keyed_service):
    service = keyed_service
    keys = ApiKeys(service.redis_url)

    cleo, dan = keys.create("cleo", {}), keys.create("dan", {"max_jobs": 0})
    urls, stored = [], "JSON.stringify([localStorage, sessionStorage, document.cookie])"
    with visit(browser, service.url, tolerate=REFUSED.format("401|429")) as page:
        page.on("request", lambda request: urls.append(request.url))
        expect(page.get_by_label("API key", exact=True)).to_be_focused()
        sign_in(page, "not-a-key")
        expect(page.get_by_role("alert")).to_contain_text("unknown")
        sign_in(page, f" {cleo} ")
        expect(run(page, "gemm").get_by_role("cell")).to_have_count(4)
        page.reload()
        expect(page.locator(".job")).to_have_count(1)
        expect(page.locator(".tile canvas")).to_have_count(1)
        assert page.evaluate("localStorage.length") == 0
        picture = next(url for url in urls if "/picture?" in url).removeprefix(service.url)
        for key, status in ((cleo, 200), (dan, 404)):
            headers = {"Authorization": f"Bearer {key}"}
            assert service.api.request("GET", picture, headers=headers).status == status

        button(page, "Forget API key").click()
        assert cleo not in page.evaluate(stored)
        assert not re.search("gemm|job_|arr_", page.content())
        page.get_by_label("Remember it").check()
        sign_in(page, dan)
        expect(page.get_by_text("No jobs yet")).to_be_visible()
        expect(page.get_by_text("No arrays yet")).to_be_visible()
        expect(page.locator(".job, .tile")).to_have_count(0)
        assert dan in page.evaluate("JSON.stringify(localStorage)")
        expect(run(page, "gemm")).to_contain_text("Quota exceeded")

        keys.revoke(keys.find("dan"))
        expect(page.get_by_role("alert")).to_contain_text("revoked")
        assert dan not in page.evaluate(stored)
        assert not [url for url in [*urls, page.url] if cleo in url or dan in url]
