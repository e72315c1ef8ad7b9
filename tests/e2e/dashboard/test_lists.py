"""Rows keep their places under the pointer and the focus, and older ones are paged."""

import numpy as np

from e2e.dashboard.parts import await_refresh, button, cancel, click_in_place, row, status, tile
from support import npy
from support.browser import expect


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
