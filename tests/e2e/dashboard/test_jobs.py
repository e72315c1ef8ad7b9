"""The list of jobs."""

import re
from urllib.parse import urlencode

import pytest

from e2e.dashboard.parts import MARKUP, button, endless_job, row
from support.browser import expect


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


def test_an_old_job_is_found_by_its_status_op_label_or_id(page, api):
    label = f"{MARKUP} & more"
    old = api.submit("inv", {"a": [[0]]}, f"wait=30&{urlencode({'label': label})}")
    newest = [api.submit("eye", {"n": 2}, "wait=30") for _ in range(9)][-1]
    search, by_status, by_op = (
        page.get_by_label(name) for name in ("Find a job", "Only the status", "Only the op")
    )
    by_status.select_option("failed")
    by_op.select_option("inv")
    expect(row(page, old)).to_contain_text(label)
    expect(page.locator(".job:not([data-status=failed]), main img")).to_have_count(0)
    by_status.select_option("")
    for text in (label, old["id"], f"…{old['id'][-6:].lower()}"):
        search.fill(newest["id"])  # which is no inv
        search.press("Enter")
        expect(page.get_by_text("No job matches")).to_be_visible()
        search.fill(text)
        expect(page.locator(".job")).to_have_text([re.compile(old["id"])])
    search.fill("")
    by_op.select_option("")
    expect(row(page, newest)).to_be_visible()
    expect(row(page, old)).to_have_count(0)
