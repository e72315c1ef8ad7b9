"""Handles are saved as their files' names say."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import tifffile
from PIL import Image

from teleflop import errors

READERS = {
    "o.csv": lambda path: np.loadtxt(path, delimiter=","),
    "o.txt": np.loadtxt,
    "o.MAT": lambda path: scipy.io.loadmat(path)["data"],
    "o.npz": lambda path: np.load(path)["data"],
    "o.wav": lambda path: scipy.io.wavfile.read(path)[1],
    "o.png": Image.open,
    "o.tif": tifffile.imread,
    **dict.fromkeys(["o.npy", "o.bin", "o.dat", "o"], np.load),
}


@pytest.mark.parametrize("rows", [2, 3000])
def test_the_suffix_picks_the_format_and_an_unknown_one_gives_npy(client, tmp_path, rows):
    array = np.arange(rows * 10.0).reshape(10, rows).T
    handle = client.upload(array)
    for name, read in READERS.items():
        handle.save(tmp_path / name)
        np.testing.assert_array_equal(read(tmp_path / name), array, name)


def test_a_sparse_matrix_is_saved_for_matlab(client, tmp_path):
    client.upload(scipy.sparse.eye_array(2, 3)).save(tmp_path / "k.mat")
    assert scipy.io.loadmat(tmp_path / "k.mat")["data"].toarray().tolist() == [[1, 0, 0], [0, 1, 0]]


def test_a_wav_has_the_sample_rate_that_was_asked_for(client, tmp_path):
    sound, path = client.upload(np.zeros(5)), tmp_path / "o.wav"
    for given, rate in ((None, 44100), (8000, 8000)):
        sound.save(path, sample_rate=given)
        assert scipy.io.wavfile.read(path)[0] == rate
    with pytest.raises(errors.InvalidRequest, match="only to format=wav"):
        sound.save(tmp_path / "o.csv", sample_rate=8000)


def test_a_failed_save_leaves_the_folder_as_it_was(client, tmp_path):
    (old := tmp_path / "old.png").write_text("dear")
    for path in (old, tmp_path / "new.png"):
        with pytest.raises(errors.UnsupportedDtype, match=r"is 0\.5"):
            client.upload([[0.5]]).save(path)
    assert (list(tmp_path.iterdir()), old.read_text()) == ([old], "dear")
