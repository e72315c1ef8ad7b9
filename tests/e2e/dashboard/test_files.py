"""From a file that is dropped on the page to one that is saved."""

import json

import numpy as np
from scipy import io
from scipy.io import wavfile

from e2e.dashboard.parts import MARKUP, button, downloaded, drop, run
from support import npy
from support.browser import expect
from support.files import written


def upload(page, name):
    return page.locator(".upload", has_text=name)


def operand(page, name):
    return page.get_by_role("combobox", name=name, exact=True).locator(":checked")


def test_files_go_through_an_op_and_a_pipeline_to_a_chosen_format(form):
    a, x = np.array([[3.0, 1, 0], [1, 4, 2], [0, 2, 5]]), np.array([1.0, -2, 3])
    drop(form, {"system.csv": b"3,1,0\n1,4,2\n0,2,5\n", f"{MARKUP}.npy": npy(a @ x)})
    expect(form.locator(".upload.done")).to_have_count(2)
    outcome = run(form, "solve")
    expect(operand(form, "a")).to_have_text("system.csv · 3 \xd7 3")
    expect(operand(form, "b")).to_have_text(f"{MARKUP}.npy · 3 values")
    expect(outcome.locator(".result").first.get_by_role("cell")).to_have_count(3)
    button(outcome, "Use as operand").first.click()
    expect(run(form, "pipeline")).to_contain_text("2 values")
    expect(operand(form, "spectrum.x")).to_contain_text("solve result")
    expect(form.locator("main img")).to_have_count(0)

    button(outcome, "Save…").click()
    expect(formats := form.get_by_label("Format")).to_be_focused()
    offered = set(formats.evaluate("select => [...select.options].map(({ value }) => value)"))
    assert {"npy", "csv", "mat", "wav"} <= offered
    assert not offered & {"png", "tiff", "decimal", "csr"}
    power, file = abs(np.fft.rfft(x)) ** 2, downloaded(form, "csv")
    assert file.suggested_filename == "pipeline result.csv"
    np.testing.assert_allclose(np.loadtxt(file.path()), power)
    np.testing.assert_allclose(io.loadmat(downloaded(form, "mat").path())["data"].ravel(), power)
    formats.select_option("wav")
    form.get_by_label("Sample rate").fill("8000")
    assert wavfile.read(downloaded(form).path())[0] == 8000


def test_a_pipeline_in_a_file_takes_the_file_after_it(form):
    steps = [{"id": "total", "cumsum": {"x": [0]}}, {"id": "most", "max": {"x": "total"}}]
    drop(form, {"steps.json": json.dumps({"steps": steps}).encode(), "steps.txt": b"4\n5\n-1\n"})
    expect(operand(form, "total.x")).to_have_text("steps.txt · 3 values")
    button(form, "Run").click()
    expect(form.locator(".outcome").get_by_role("cell")).to_have_text(["9"])


def test_a_file_that_needs_an_option_asks_for_it(form, api):
    older = api.upload(npy(np.ones(1)), "alias=gaps.csv")
    archive = written(lambda file, members: np.savez(file, **members), {"a": [1], MARKUP: [1, 2]})
    drop(form, {"two.npz": archive, "gaps.csv": b"1,2\n3,\n5,6\n", "junk.zip": bytes(9)})
    button(upload(form, "two.npz"), f"name={MARKUP}").click()
    expect(upload(form, "two.npz")).to_contain_text("int64 · 2 values")
    button(table := upload(form, "gaps.csv"), "missing=zero").press("Enter")
    expect(table).to_contain_text("3 \xd7 2")
    button(table, "Options").click()
    table.get_by_label("Options").fill("lines=3- dtype=float32")
    form.keyboard.press("Enter")
    expect(table).to_contain_text("float32 · 2 values")
    expect(upload(form, "junk.zip")).to_contain_text("The file is not .npy")
    button(form, "Dismiss junk.zip").click()
    expect(form.locator(".upload:not(.done), main img")).to_have_count(0)
    assert api.get("/v1/arrays/@gaps.csv")["ref"] == older["ref"]


def test_a_large_file_is_chosen_by_keyboard_shows_progress_and_can_be_given_up(form, api, tmp_path):
    values, held = np.arange(2**20 + 2**18, dtype=float), []
    np.save(path := tmp_path / "large.npy", values)
    chooser = form.get_by_label("Choose a file")
    with form.route("**/parts/1", lambda route: held.append(route)):
        for _ in range(2):
            with form.expect_file_chooser() as files:
                chooser.press("Space")
            files.value.set_files(path)
        first = upload(form, "large.npy").first
        expect(first).to_contain_text("90% of 10 MiB")
        expect(first.get_by_role("progressbar")).to_have_attribute("aria-valuenow", "90")
        with form.expect_response(lambda reply: reply.request.method == "DELETE") as aborted:
            button(first, "Dismiss large.npy").click()
        assert aborted.value.status == 204
        expect(first).to_contain_text("90% of 10 MiB")
        held[-1].fulfill(status=502)
    expect(first).to_contain_text("float64 · 1,310,720 values")
    np.testing.assert_array_equal(api.load(api.get("/v1/arrays/@large.npy")), values)
