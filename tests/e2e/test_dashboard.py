"""The dashboard, in a real browser. Every visit fails on a logged error or a foreign request."""

import itertools
import json
import re

import numpy as np
import pytest
from scipy import sparse

from support import npy, problem
from support.browser import chromium, expect, visit
from support.files import written
from support.proxy import Proxy
from teleflop.db.api_keys import ApiKeys

REFUSED = r"Failed to load resource: the server responded with a status of ({})"
MARKUP = '<img src=x onerror="document.title=1">'
COUNTS_OF_COLOURS = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return [...Map.groupBy(new Uint32Array(data.buffer), (c) => c).values()].map((g) => g.length);
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def proxy(api):
    with Proxy(api) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def tab(browser, proxy):
    """One page for most tests, because a new one costs seconds. It is under a path prefix."""
    # Besides the refusals that tests bring about, a thing may go just as it is asked for.
    tolerate = REFUSED.format("422|429|502|404.*/lab/v1/(arrays|jobs)/") + "|ERR_EMPTY_RESPONSE"
    with visit(browser, proxy.url, tolerate=tolerate, reduced_motion="reduce") as page:
        yield page


@pytest.fixture
def page(tab, proxy):
    yield tab
    proxy.refusal = None
    tab.keyboard.press("Escape")
    tab.mouse.click(1, 1)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def row(page, job):
    return page.locator(".job", has=page.locator(".toggle", has_text=job["id"][-6:]))


def tile(page, array):
    return page.locator(".tile", has_text=array["ref"][-6:])


def look_at(page, array):
    tile(page, array).click()
    return page.get_by_role("dialog")


def run(page, op, fields=None):
    page.get_by_label("Op", exact=True).select_option(op)
    if fields:
        page.get_by_label("Fields, as JSON").fill(fields)
    page.get_by_label("Fields, as JSON").press("Control+Enter")
    return page.locator(".outcome")


def endless_job(api):
    step = {"id": "more", "elementwise": {"expr": "x + 1", "args": {"x": "x"}}}
    loop = {"state": {"x": 0.0}, "times": 10**8, "next": {"x": "more"}, "steps": [step]}
    return api.request("POST", "/v1/jobs", {"steps": [{"id": "count", "repeat": loop}]}).json()


@pytest.fixture
def long_job(api):
    """Submits jobs that last until they are cancelled, or the test ends."""
    jobs = []
    yield lambda: jobs.append(endless_job(api)) or jobs[-1]
    for job in reversed(jobs):
        cancel(api, job)


def cancel(api, job):
    api.request("POST", f"/v1/jobs/{job['id']}/cancel")


def status(api, job):
    return api.get(f"/v1/jobs/{job['id']}")["status"]


def await_refresh(page):
    """Until one round has both begun and ended."""
    for _ in range(2):
        page.wait_for_event("request", lambda request: request.url.endswith("/v1/queue"))


def click_in_place(page):
    """Wherever the pointer rests. A locator's own click would first follow its element."""
    page.mouse.down()
    page.mouse.up()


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


def test_the_form_offers_every_ops_example_exactly(page, api):
    expect(page.get_by_label("Op", exact=True)).to_be_visible()
    offered = page.evaluate("""() => [...op.options].map(({ value }) => {
        op.value = value;
        op.dispatchEvent(new Event("change"));
        return [value, fields.value];
    })""")
    examples = {op["name"]: op["example"] for op in api.get("/v1/ops")["items"]}
    assert {name: json.loads(text) for name, text in offered} == examples


@pytest.mark.parametrize(
    ("op", "fields", "values"),
    [
        ("gemm", None, ["38", "44", "86", "100"]),
        ("fft", '{"x": [1, 2, 3, 4]}', ["10 + 0j", "-2 + 2j", re.compile("-2 . 0j"), "-2 - 2j"]),
        ("bigint_add", '{"a": 9007199254740993, "b": 2}', ["9007199254740995"]),
    ],
)
def test_the_form_runs_an_op_and_shows_its_exact_values(page, op, fields, values):
    expect(run(page, op, fields).get_by_role("cell")).to_have_text(values)


def test_a_refusal_is_shown_and_the_users_text_stays_text(page):
    outcome = run(page, "gemm", json.dumps({"a": [[1]], "b": [[1]], MARKUP: 1}))
    expect(outcome).to_contain_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)


def test_a_job_shows_where_its_time_went_or_why_it_failed(page, api):
    failed = api.submit("cholesky", {"a": [[1, 2], [2, 1]]}, "wait=30")
    job = api.submit("random", {"shape": [300, 300], "seed": 1}, "wait=30")
    expect(row(page, failed).locator(".note")).to_have_text(failed["error"]["detail"])

    row(page, job).locator(".toggle").press("Enter")
    for term, phase in [("Computing", "compute_ms"), ("Storing outputs", "store_ms")]:
        value, unit = row(page, job).locator(f"dt:has-text('{term}') + dd").inner_text().split()
        shown = float(value) * {"µs": 1e-3, "ms": 1, "s": 1e3}[unit]
        assert shown == pytest.approx(job["timings"][phase], rel=0.05, abs=1e-3)
    compute, store = (
        row(page, job).locator(f".phases .{phase}").evaluate("part => +part.style.flexGrow")
        for phase in ("compute", "store")
    )
    ratio = job["timings"]["compute_ms"] / job["timings"]["store_ms"]
    assert compute / store == pytest.approx(ratio, rel=1e-3)

    button(row(page, job), "Delete job").dblclick()
    assert api.get(f"/v1/jobs/{job['id']}")
    button(row(page, job), "Delete it and its outputs?").click()
    expect(row(page, job)).to_have_class(re.compile("gone"))
    page.mouse.move(1, 1)
    expect(row(page, job)).to_have_count(0)
    assert api.request("GET", f"/v1/jobs/{job['id']}").status == 404


def test_a_running_job_stays_in_view_with_its_progress_until_it_is_cancelled(page, api):
    job = endless_job(api)
    try:
        behind = [api.submit("eye", {"n": 2}, "priority=low") for _ in range(9)]
        expect(page.get_by_role("article", name="Queue")).to_contain_text("9 queued1 running")
        expect(row(page, job).get_by_role("progressbar")).to_have_attribute(
            "aria-valuenow", re.compile(r"\d")
        )
        button(row(page, behind[-1]), "Cancel").click()
        expect(row(page, behind[-1])).to_have_attribute("data-status", "cancelled")
        button(row(page, job), "Cancel").press("Enter")
        expect(row(page, job)).to_have_attribute("data-status", "cancelled")
        expect(row(page, job).locator(".toggle")).to_be_focused()
    finally:
        api.request("POST", f"/v1/jobs/{job['id']}/cancel")
    assert api.get(f"/v1/jobs/{behind[-2]['id']}?wait=30")["status"] == "succeeded"


def test_cancel_stops_the_job_that_the_pointer_came_to_rest_on(page, api, long_job):
    first = long_job()
    expect(row(page, first)).to_have_attribute("data-status", "running")
    second = long_job()
    button(row(page, second), "Cancel").hover()
    place = row(page, second).bounding_box()
    for _ in range(2):
        await_refresh(page)
        assert row(page, second).bounding_box() == place
    click_in_place(page)
    expect(row(page, second)).to_have_attribute("data-status", "cancelled")
    assert status(api, first) == "running"


def test_no_other_cancel_comes_under_the_pointer_when_its_job_ends(page, api, long_job):
    first = long_job()
    button(row(page, first), "Cancel").hover()
    cancel(api, first)
    expect(row(page, first)).to_have_attribute("data-status", "cancelled")
    second = long_job()
    await_refresh(page)
    click_in_place(page)
    await_refresh(page)
    assert status(api, second) in ("queued", "running")
    expect(page.locator("#paused")).to_be_visible()
    page.mouse.move(1, 1)
    expect(page.locator("#paused")).to_be_hidden()
    expect(row(page, second)).to_be_visible()


def test_delete_stays_under_the_pointer_whatever_comes_goes_or_grows_above(page, api, service):
    job, deleted = (api.submit("eye", {"n": 2}, "wait=30") for _ in range(2))
    with service.suspended():
        failing = api.submit("cholesky", {"a": [[1, 2], [2, 1]]})
        for opened in (failing, job):
            row(page, opened).locator(".toggle").click()
            page.mouse.move(1, 1)
        button(row(page, job), "Delete job").hover()
        place = row(page, job).bounding_box()
    api.request("DELETE", f"/v1/jobs/{deleted['id']}")
    newest = [api.submit("eye", {"n": 2}, "wait=30") for _ in range(9)][-1]
    await_refresh(page)
    assert row(page, job).bounding_box() == place
    expect(row(page, failing)).to_have_attribute("data-status", "failed")
    click_in_place(page)
    with page.expect_response(lambda reply: reply.request.method == "DELETE") as reply:
        click_in_place(page)
    assert reply.value.url.endswith(job["id"])
    page.mouse.move(1, 1)
    expect(row(page, newest)).to_be_visible()


def test_a_tile_stays_under_the_pointer_as_arrays_come_and_the_jobs_above_change(page, api):
    array = api.upload(npy(np.ones((7, 11))))
    tile(page, array).hover()
    place = tile(page, array).bounding_box()
    for _ in range(13):
        api.upload(npy(np.zeros(0)))
    for _ in range(8):
        api.submit("cholesky", {"a": [[1, 2], [2, 1]]}, "wait=30")
    await_refresh(page)
    assert tile(page, array).bounding_box() == place
    click_in_place(page)
    expect(page.get_by_role("dialog")).to_contain_text(array["ref"])


def test_the_keyboard_turns_a_page_under_a_resting_pointer(page, api):
    jobs = [api.submit("eye", {"n": 2}, "wait=30") for _ in range(9)]
    row(page, jobs[-1]).hover()
    pages = page.get_by_role("navigation", name="Pages of jobs")
    for turn, job in (("Older", jobs[0]), ("Newer", jobs[-1])):
        button(pages, turn).press("Enter")
        expect(row(page, job)).to_be_visible()


def test_a_workers_card_stays_under_the_pointer_when_the_worker_goes(page, api):
    card = page.locator(".worker")
    card.hover()
    place = card.bounding_box()
    page.route("**/v1/workers", lambda route: route.fulfill(json={"items": []}))
    try:
        await_refresh(page)
        assert [each.bounding_box() for each in card.all()] == [place]
        page.mouse.move(1, 1)
        expect(page.get_by_text("No worker is running")).to_be_visible()
    finally:
        page.unroute("**/v1/workers")


def test_new_arrays_take_neither_the_focus_nor_a_picture_away_and_old_ones_are_paged(page, api):
    oldest, held = (api.upload(npy(np.eye(3))) for _ in range(2))
    picture = tile(page, held).locator("canvas").element_handle()
    tile(page, held).focus()
    newest = [api.upload(npy(np.zeros(0))) for _ in range(12)][-1]
    expect(tile(page, newest)).to_contain_text("empty")
    expect(tile(page, held)).to_be_focused()
    assert picture.evaluate("canvas => canvas.isConnected")
    expect(tile(page, oldest)).to_have_count(0)

    pages = page.get_by_role("navigation", name="Pages of arrays")
    button(pages, "Older").click()
    expect(tile(page, oldest)).to_be_visible()
    expect(tile(page, newest)).to_have_count(0)
    button(pages, "Newer").click()
    expect(tile(page, newest)).to_be_visible()


def test_a_spike_a_dip_and_a_nan_each_colour_one_cell_of_a_heat_map(page, api):
    values = np.full((256, 1000), 5, np.float32)
    values[0, 999], values[128, 450], values[255, 0] = 9, 2, np.nan
    array = api.upload(npy(values))
    dialog = look_at(page, array)
    for canvas in (tile(page, array).locator("canvas"), dialog.locator("canvas")):
        assert sorted(canvas.evaluate(COUNTS_OF_COLOURS))[:-1] == [1, 1, 1]
        assert canvas.evaluate("c => c.clientWidth >= c.width && c.clientHeight >= c.height")
    expect(dialog).to_contain_text("From 2 to 9.")
    expect(dialog).to_contain_text("1 NaN")
    page.keyboard.press("Escape")
    expect(tile(page, array)).to_be_focused()


def test_a_sparse_matrix_is_a_spy_plot_of_its_entries(page, api):
    places = [0, 0, 500_000, 999_999], [0, 999_999, 500_000, 0]
    matrix = sparse.coo_array(([2.5, 0, np.nan, -1e-9], places))
    array = api.upload(written(sparse.save_npz, matrix))
    expect(tile(page, array)).to_contain_text("sparse")
    expect(tile(page, array)).to_contain_text("3.81 MiB")
    dialog = look_at(page, array)
    for canvas in (tile(page, array).locator("canvas"), dialog.locator("canvas")):
        assert sorted(canvas.evaluate(COUNTS_OF_COLOURS))[:-1] == [1, 3]
    expect(dialog.get_by_role("heading")).to_contain_text("sparse float64 · 1000000")
    for found in ("2.5", "no entries"):
        dialog.get_by_role("img", name="Spy plot of the array").press("ArrowRight")
        expect(dialog.locator("figcaption")).to_contain_text(f"] {found}")
    expect(button(dialog, "Compute its spectrum")).to_have_count(0)
    with page.expect_download() as download:
        button(dialog, "Download").click()
    assert download.value.suggested_filename.endswith(".npz")
    np.testing.assert_array_equal(sparse.load_npz(download.value.path()).data, matrix.data)


def test_a_signal_leads_to_its_spectrum_which_the_keyboard_can_read(page, api):
    signal = 1 + 3 * np.cos(2 * np.pi * np.arange(200) / 100)
    dialog = look_at(page, api.upload(npy(signal)))
    with page.expect_download() as download:
        button(dialog, "Download").click()
    assert np.array_equal(np.load(download.value.path()), signal)

    button(dialog, "Compute its spectrum").click()
    expect(dialog.get_by_role("heading")).to_have_text("complex128 · 101 values")
    expect(dialog.get_by_role("radio", name="Log magnitude")).to_be_checked()
    for _ in range(3):
        dialog.get_by_role("img", name="Line of the array").press("ArrowRight")
    expect(dialog.locator("figcaption")).to_have_text("[2] 300")


def test_a_stack_is_shown_by_layer_and_can_be_deleted(page, api):
    array = api.upload(npy(np.arange(24).reshape(2, 3, 4)))
    dialog = look_at(page, array)
    expect(dialog).to_contain_text("From 0 to 23.")
    expect(dialog.get_by_role("cell")).to_have_text([str(value) for value in range(24)])
    dialog.get_by_label("Layer").fill("1")
    dialog.get_by_label("Layer").press("Enter")
    expect(dialog).to_contain_text("From 12 to 23.")
    button(dialog, "Delete").click()
    button(dialog, "Delete it for good?").click()
    page.mouse.move(1, 1)
    expect(tile(page, array)).to_have_count(0)
    assert api.request("GET", f"/v1/arrays/{array['ref']}").status == 404


def test_scalars_and_arrays_without_a_finite_value_are_shown_too(page, api):
    words = {
        npy(np.uint64(2**64 - 1)): "18446744073709551615",
        npy(np.complex64(complex(np.nan, -0.5))): "NaN - 0.5j",
        b"25" + b"0" * 999: f"{(25 * 10**999).bit_length():,} bits",
    }
    blanks = [api.upload(npy(np.full(shape, np.nan))) for shape in (5, (2, 3))]
    arrays = [api.upload(body) for body in words]
    for array, text in zip(arrays, words.values(), strict=True):
        expect(tile(page, array).locator(".thumbnail")).to_have_text(text)
    for array, text in zip([*blanks, arrays[-1]], ["5 NaN", "6 NaN", "2.5e1000"], strict=True):
        expect(look_at(page, array)).to_contain_text(text)
        page.keyboard.press("Escape")


def test_a_sampled_picture_says_so_and_offers_to_read_everything(page, api):
    def read_less(route):  # so that 24 MiB stand for an array past the usual limit
        url = re.sub(r"&max_bytes=\d{1,10}$", "", route.request.url)
        route.continue_(url=url if "max_bytes" in url else f"{url}&max_bytes=1")

    values = np.zeros(3 * 2**20)
    values[3 * 2**19] = 7
    with page.route("**/picture?*", read_less):
        array = api.upload(npy(values))
        expect(tile(page, array)).to_contain_text("sampled")
        dialog = look_at(page, array)
        expect(dialog).to_contain_text("a spike may be missing")
        button(dialog, "Read them all").click()
        expect(dialog).to_contain_text("From 0 to 7.")
        expect(dialog).not_to_contain_text("Sampled")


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


def test_a_key_is_asked_for_and_shows_only_its_own_things(browser, start_service):
    service = start_service()
    keys = ApiKeys(service.redis_url)

    def enter(key):
        page.get_by_label("API key", exact=True).fill(key)
        page.keyboard.press("Enter")

    ada, bob = keys.create("ada", {}), keys.create("bob", {"max_jobs": 0})
    urls, stored = [], "JSON.stringify([localStorage, sessionStorage, document.cookie])"
    with visit(browser, service.url, tolerate=REFUSED.format("401|429")) as page:
        page.on("request", lambda request: urls.append(request.url))
        expect(page.get_by_label("API key", exact=True)).to_be_focused()
        enter("not-a-key")
        expect(page.get_by_role("alert")).to_contain_text("unknown")
        enter(f" {ada} ")
        expect(run(page, "gemm").get_by_role("cell")).to_have_count(4)
        page.reload()
        expect(page.locator(".job")).to_have_count(1)
        expect(page.locator(".tile canvas")).to_have_count(1)
        assert page.evaluate("localStorage.length") == 0
        picture = next(url for url in urls if "/picture" in url).removeprefix(service.url)
        for key, status in ((ada, 200), (bob, 404)):
            headers = {"Authorization": f"Bearer {key}"}
            assert service.api.request("GET", picture, headers=headers).status == status

        button(page, "Forget API key").click()
        assert ada not in page.evaluate(stored)
        assert not re.search("gemm|job_|arr_", page.content())
        page.get_by_label("Remember it").check()
        enter(bob)
        expect(page.get_by_text("No jobs yet")).to_be_visible()
        expect(page.get_by_text("No arrays yet")).to_be_visible()
        expect(page.locator(".job, .tile")).to_have_count(0)
        assert bob in page.evaluate("JSON.stringify(localStorage)")
        expect(run(page, "gemm")).to_contain_text("Quota exceeded")

        keys.revoke(keys.find("bob"))
        expect(page.get_by_role("alert")).to_contain_text("revoked")
        assert bob not in page.evaluate(stored)
        assert not [url for url in [*urls, page.url] if ada in url or bob in url]
