"""Arrays as pictures, and the values that are read from them."""

import re

import numpy as np
import pytest
from scipy import sparse

from e2e.dashboard.parts import button, downloaded, look_at, tile
from support import npy
from support.browser import expect
from support.files import written

COUNTS_OF_COLOURS = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return [...Map.groupBy(new Uint32Array(data.buffer), (c) => c).values()].map((g) => g.length);
}"""
CORNERS = """canvas => [[0, 0], [canvas.width - 1, canvas.height - 1]].map(
    ([x, y]) => [...canvas.getContext("2d").getImageData(x, y, 1, 1).data].slice(0, 3))"""


def read_cells(dialog, count):
    """The readouts of the first cells, by keyboard."""
    area, readout = dialog.locator(".area"), dialog.locator("figcaption")
    return [area.press("ArrowRight") or readout.text_content() for _ in range(count)]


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
    file = downloaded(page)
    assert file.suggested_filename.endswith(".npz")
    np.testing.assert_array_equal(sparse.load_npz(file.path()).data, matrix.data)


def test_a_signal_leads_to_its_spectrum_which_the_keyboard_can_read(page, api):
    signal = 1 + 3 * np.cos(2 * np.pi * np.arange(200) / 100)
    dialog = look_at(page, api.upload(npy(signal)))
    assert np.array_equal(np.load(downloaded(page).path()), signal)

    button(dialog, "Compute its spectrum").click()
    expect(dialog.get_by_role("heading")).to_contain_text("complex128 · 101 values")
    expect(dialog.get_by_role("radio", name="Log magnitude")).to_be_checked()
    for _ in range(3):
        dialog.get_by_role("img", name="Line of the array").press("ArrowRight")
    expect(dialog.locator("figcaption")).to_have_text("[2] 300")


@pytest.mark.parametrize(
    ("shape", "axes"), [((200, 2), [0]), ((2, 200), [1]), ((3, 200, 2), [1]), ((8, 10, 3), [0, 1])]
)
def test_a_spectrum_keeps_the_channels_apart(page, api, shape, axes):
    signal = np.random.default_rng(0).normal(size=shape)
    dialog = look_at(page, api.upload(npy(signal)))
    button(dialog, "Compute its spectrum").click()
    expect(dialog.get_by_role("heading")).to_contain_text("Spectrum along")
    spectrum = api.load({"ref": dialog.locator("code").inner_text()})
    np.testing.assert_allclose(spectrum, np.fft.rfftn(signal, axes=axes), atol=1e-11)


def test_a_stack_opens_on_one_layer_and_can_be_deleted(page, api):
    array = api.upload(npy(np.arange(24).reshape(2, 3, 4)))
    assert len(tile(page, array).locator("canvas").evaluate(COUNTS_OF_COLOURS)) == 12
    expect(tile(page, array)).to_contain_text("layer 0")
    dialog = look_at(page, array)
    expect(dialog).to_contain_text("From 0 to 11.")
    expect(dialog.get_by_role("cell")).to_have_text([str(value) for value in range(24)])
    for layer, words in (("1", "From 12 to 23."), ("", "2 layers are overlaid.")):
        dialog.get_by_label("Layer").fill(layer)
        dialog.get_by_label("Layer").press("Enter")
        expect(dialog).to_contain_text(words)
    button(dialog, "Delete").click()
    button(dialog, "Delete it for good?").click()
    page.mouse.move(1, 1)
    expect(tile(page, array)).to_have_count(0)
    assert api.request("GET", f"/v1/arrays/{array['ref']}").status == 404


def test_three_channels_are_an_image_in_their_own_colours(page, api):
    pixels = np.empty((20, 30, 3), np.uint8)
    pixels[:10], pixels[10:] = (200, 100, 10), (20, 40, 60)
    arrays = [api.upload(npy(each)) for each in (np.asfortranarray([pixels] * 2) / 255, pixels)]
    dialog = look_at(page, arrays[-1])
    for place in (*(tile(page, array) for array in arrays), dialog):
        assert place.locator("canvas").evaluate(CORNERS) == [[200, 100, 10], [20, 40, 60]]
    assert read_cells(dialog, 1) == ["[0, 0]  R 200  G 100  B 10"]
    dialog.get_by_label("Show").select_option("Channel 1")
    expect(dialog).to_contain_text("From 40 to 100.")


def test_different_values_never_read_the_same(page, api):
    cases = [
        (np.array([12345600, 12345601]), ["12345601", "12345600.5", "12345600"]),
        (np.array([999.999, 1000.001]), ["1000.001", "1000", "999.999"]),
        (np.array([0.1, 0.10000001], "f"), ["0.10000001", "0.10000001", "0.1"]),
        (np.array([0.3, 0.1 + 0.2]), ["0.30000000000000004", "0.3"]),
        (np.array([1e9j, 1e9 + 1]), ["1000000001", "1000000000.5", "1e9"]),
    ]
    arrays = [api.upload(npy(values)) for values, _ in cases]
    for array, (_, labels) in zip(arrays, cases, strict=True):
        dialog = look_at(page, array)
        expect(dialog.locator(".down span")).to_have_text(list(dict.fromkeys(labels)))
        assert read_cells(dialog, 2) == [f"[0]  {labels[-1]}", f"[1]  {labels[0]}"]
        expect(dialog).to_contain_text(f"rom {labels[-1]} to {labels[0]}.")
        page.keyboard.press("Escape")


def test_a_long_integer_shows_its_sign_and_its_digits(page, api):
    short, long = b"-25" + b"0" * 997 + b"17", b"-314159" + b"0" * 1_299_992 + b"42"
    batch, whole, decimal = (api.upload(body) for body in (short + b"\n7", short, long))
    binary = api.result("bigint_radix", {"a": decimal["ref"], "radix": 2})
    words = [
        (whole, "-250000…000017 (1,001 digits)", short.decode()),
        (decimal, "-314159…000042 (1,300,000 digits)", "0042 (1,300,000 digits)"),
        (batch, "", "0017 (1,001 digits)7"),
        (binary, "≈ -3.14159e1299999", "≈ -3.14159e1299999"),
    ]
    for array, brief, full in words:
        page.keyboard.press("Escape")
        expect(dialog := look_at(page, array)).to_contain_text(full)
        expect(tile(page, array).locator(".thumbnail:not([aria-busy])")).to_contain_text(brief)
    button(dialog, "Work out its digits").click()
    expect(dialog).to_contain_text(re.compile(r"-3141590+…0+42 \(1,300,000 digits\)"))


def test_scalars_and_arrays_without_a_finite_value_are_shown_too(page, api):
    words = {
        npy(np.uint64(2**64 - 1)): "18446744073709551615",
        npy(np.complex64(complex(np.nan, -0.5))): "NaN - 0.5j",
        npy(np.float64(12345601)): "12345601",
    }
    blanks = [api.upload(npy(np.full(shape, np.nan))) for shape in (5, (2, 3))]
    arrays = [api.upload(body) for body in words]
    for array, text in zip(arrays, words.values(), strict=True):
        expect(tile(page, array).locator(".thumbnail")).to_have_text(text)
    for array, text in zip(blanks, ["5 NaN", "6 NaN"], strict=True):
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
