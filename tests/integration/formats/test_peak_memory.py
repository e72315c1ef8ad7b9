"""Long files are read in little memory."""

import pytest

from support.files import peak_bytes


@pytest.mark.parametrize("cell", ["1.5", "0.12345678901234568"])
def test_a_long_row_peaks_under_ten_times_its_array(cell, tmp_path):
    path = tmp_path / "row.csv"
    path.write_text(",".join([cell] * 2_000_000) + "\n")
    array, peak = peak_bytes(path)
    assert array.shape == (2_000_000,)
    assert (array == float(cell)).all()
    assert peak < 10 * array.nbytes


@pytest.mark.parametrize("number", ["1.5", "0.12345678901234568"])
def test_a_long_column_peaks_under_ten_times_its_array(number, tmp_path):
    path = tmp_path / "column.json"
    path.write_text(f"[{','.join([f'[{number}]'] * 2_000_000)}]")
    array, peak = peak_bytes(path)
    assert array.shape == (2_000_000, 1)
    assert (array == float(number)).all()
    assert peak < 10 * array.nbytes
