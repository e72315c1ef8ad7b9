"""Files go up alone or as a stack, and are saved as their names say."""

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


def test_an_uploaded_sound_keeps_its_sample_rate(client, tmp_path):
    scipy.io.wavfile.write(path := tmp_path / "in.wav", 22050, np.int16([1, 2]))
    (sound := client.array(client.upload(path).ref)).save(path)
    assert (sound.sample_rate, scipy.io.wavfile.read(path)[0]) == (22050, 22050)


@pytest.mark.parametrize("rows", [1, 20_000])
def test_a_table_keeps_its_columns_names(client, tmp_path, rows):
    (path := tmp_path / "t.csv").write_text("=A1;Größe\n" + "1,5;2\n" * rows, "utf-8")
    table = client.array(client.upload(path).ref)
    assert (table.columns, client.upload([1]).columns) == (["=A1", "Größe"], None)
    table.save(path)
    assert path.read_text("utf-8") == '\ufeff"\'=A1","Größe"\n' + "1.5,2.0\n" * rows
    assert client.upload(path).columns == table.columns
    for options in ({"header": False}, {"format": "csv"}):
        table.save(path, **options)
        assert path.read_text().startswith("1.5")


def test_a_list_of_paths_is_one_stack(client, tmp_path):
    frames = np.arange(24, dtype=np.uint16).reshape(3, 2, 4)
    paths = [tmp_path / name for name in ("z.png", "é" * 100 + ".tif", "a.png")]
    for frame, path in zip(frames, paths, strict=True):
        Image.fromarray(frame).save(path)
    stack = client.upload(list(map(str, paths)), ttl=0)
    np.testing.assert_array_equal(stack.numpy(), frames, strict=True)
    assert stack.expires_at is None
    assert client.transpose(x=paths).size == client.asarray(paths).size == frames.size
    assert client.pipeline().array(paths).shape == frames.shape
    assert client.upload(["1", "0x10"]).numpy().tolist() == [1, 16]
    Image.fromarray(frames[0].T.copy()).save(paths[2])
    with pytest.raises(errors.ShapeMismatch, match=r"a\.png': Its shape is \[4, 2\]"):
        client.upload(paths)
    with pytest.raises(errors.InvalidRequest, match=r"Item 1 .* 'gone\.png'"):
        client.upload([paths[0], "gone.png"])
