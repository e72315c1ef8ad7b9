"""The files of a tar archive are one array, or the one that does not fit is named."""

import gzip
import io
import tarfile

import numpy as np
import pytest

from support import npy
from support.files import assert_same, parsed, pcm, refusal


def tar(*files, kind=tarfile.REGTYPE):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        (folder := tarfile.TarInfo("run")).type = tarfile.DIRTYPE
        archive.addfile(folder)
        for index, file in enumerate(files):
            member = tarfile.TarInfo(f"run/{9 - index}")
            member.size, member.type, member.linkname = len(file), kind, "run"
            archive.addfile(member, io.BytesIO(file))
    return packed.getvalue()


def test_the_files_keep_their_order_and_each_takes_the_options():
    file = tar(b"t,x,y\n0,1,2\n1,3,4", gzip.compress(b"y;x\n6;5\n8,5;7"))
    for each in (file, gzip.compress(file)):
        stack = parsed(each, "format=stack&columns=x,y&dtype=float32")
        assert_same(stack.array, np.float32([[[1, 2], [3, 4]], [[5, 6], [7, 8.5]]]))
        assert stack.columns == ("x", "y")
        assert stack.skipped[0].endswith("'t,x,y' (in 'run/9')")
    assert "format=stack" in refusal(file).detail


def test_only_what_holds_of_the_whole_stack_is_kept():
    assert parsed(tar(b"x\n1\n2", b"x\n3\n4"), "format=stack").columns == ()
    assert parsed(tar(b"a,b\n1,2", b"c,d\n3,4"), "format=stack").columns == ()
    sounds = parsed(tar(*[pcm(2, 1, bytes(4))] * 2), "format=stack")
    assert sounds[1:] == (["The sample rate, 8000 Hz (in each file)"], (), 8000)


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (b"1,2,3", "Its shape is [3], but that of 'run/9' is [2]"),
        (b"1.5,2", "It holds float64, but 'run/9' holds int64"),
        (b"y,x\n1,2", "in another order"),
        (b"9" * 30, "big integers"),
        (npy(np.arange(2))[:-1], "truncated"),
        (tar(b"1,2"), "tar archive"),
        (b"", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_file_that_does_not_fit_is_named(second, words):
    detail = refusal(tar(b"x,y\n1,2", second), "format=stack").detail
    assert detail.startswith("In 'run/8': ") and words in detail


def test_links_and_archives_that_are_cut_empty_or_too_large_are_refused():
    assert "no plain file" in refusal(tar(b"", kind=tarfile.SYMTYPE), "format=stack").detail
    assert "no files" in refusal(tar(), "format=stack").detail
    file = tar(b"1,2", b"3,4")
    for length in (100, 1536, 1600, 2049):
        assert "truncated" in refusal(file[:length], "format=stack").detail
    for limit in ({"max_expanded_bytes": 31}, {"max_text_bytes": 2}):
        assert refusal(file, "format=stack", **limit).code == "too_large"
