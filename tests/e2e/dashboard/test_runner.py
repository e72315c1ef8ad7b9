"""The form that runs an op or a pipeline."""

import json
import re
import secrets

import numpy as np
import pytest

from e2e.dashboard.parts import MARKUP, button, choose, row, run
from support import npy
from support.browser import expect


def labelled(api, label):
    return api.get(f"/v1/jobs?label={label}")["items"]


@pytest.fixture
def label(page):
    """Gives the test's jobs a label of their own."""
    page.get_by_label("Label", exact=True).fill(text := secrets.token_hex())
    yield text
    page.get_by_label("Label", exact=True).fill("")


def test_the_form_offers_every_ops_example_exactly(page, api):
    expect(page.get_by_label("Op", exact=True)).to_be_visible()
    offered = page.evaluate("""() => [...op.options].map(({ value }) => {
        op.value = value;
        op.dispatchEvent(new Event("change"));
        document.querySelector(".reset").click();
        return [value, fields.value];
    })""")
    examples = {op["name"]: op["example"] for op in api.get("/v1/ops")["items"]}
    assert {name: json.loads(text) for name, text in offered[1:]} == examples
    assert offered[0][0] == "pipeline"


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


def test_a_double_click_or_a_held_key_submits_once(page, api, label):
    choose(page, "eye")
    start = button(page, "Run")
    start.hover()
    for count in (1, 2):  # The job has ended before the second click.
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        expect(page.locator(".outcome:not([aria-busy])")).to_contain_text("2 \xd7 3")
    for keys, jobs in ((["Enter"], 2), (["Control", "Enter"], 3)):
        start.focus()
        for key in keys:
            page.keyboard.down(key)
        expect(page.locator(".job", has_text=label)).to_have_count(jobs)
        page.keyboard.down("Enter")
        for key in keys:
            page.keyboard.up(key)
    expect(start).not_to_have_attribute("aria-busy", "true")
    assert len(labelled(api, label)) == 3


def test_a_job_is_followed_through_an_outage_and_submitted_once(page, api, service, label):
    def lose_the_reply(route):
        api.request(
            "POST",
            "/v1" + route.request.url.partition("/v1")[2],
            route.request.post_data,
            headers={"Idempotency-Key": route.request.headers["idempotency-key"]},
        )
        route.fulfill(status=502)

    page.route("**/v1/ops/dot?*", lose_the_reply, times=1)
    with service.suspended():
        expect(outcome := run(page, "dot")).to_contain_text("The job is queued")
    expect(outcome.get_by_role("cell")).to_have_text(["11"])
    assert len(labelled(api, label)) == 1

    with (
        service.suspended(),
        page.route("**/v1/jobs/*?wait=5", lambda route: route.fulfill(status=502)),
    ):
        expect(run(page, "nrm2")).to_contain_text("Trying again")
    expect(outcome.get_by_role("cell")).to_have_text(["5"])
    expect(outcome).not_to_contain_text("502")


def test_each_op_keeps_its_edited_text_until_it_is_reset(page):
    fields = page.get_by_label("Fields, as JSON")
    texts = {"asum": '{"x":  [9007199254740993]}', "pipeline": '{"steps": [half'}
    for op, text in texts.items():
        choose(page, op)
        fields.fill(text)
    for op, text in texts.items():
        choose(page, op)
        expect(fields).to_have_value(text)
        button(page, "Reset").click()
        expect(fields).not_to_have_value(text)


def test_operands_and_options_are_added_without_touching_what_was_typed(form, api):
    array = api.upload(npy(np.array([[1, 2]])), "alias=pair")
    choose(form, "gemm")
    form.get_by_label("Fields, as JSON").fill('{"b": [[9007199254740993, 1.50]], "#": "#1"}')
    form.get_by_role("combobox", name="a", exact=True).select_option(label="pair · 1 \xd7 2")
    button(form, "trans_b").click()
    form.keyboard.type("true")
    assert json.loads(form.get_by_label("Fields, as JSON").input_value(), parse_float=str) == {
        "b": [[9007199254740993, "1.50"]],
        "#": "#1",
        "a": array["ref"],
        "trans_b": True,
    }


def test_an_output_that_was_deleted_offers_nothing(page, api, label):
    outcome = run(page, "swap")
    expect(button(outcome, "Save…")).to_have_count(2)
    (job,) = labelled(api, label)
    api.request("DELETE", f"/v1/arrays/{job['outputs']['x']['ref']}")
    row(page, job).locator(".toggle").click()
    row(page, job).locator(".output").first.click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("This array is gone")
    expect(dialog.get_by_role("button")).to_have_text(["Close"])
    page.keyboard.press("Escape")
    expect(button(outcome, "Save…")).to_have_count(1)
    for words in ("Delete job", "Delete it and its outputs?"):
        button(row(page, job), words).click()
    expect(button(outcome, "Save…")).to_have_count(0)
