"""Aliases, lifetimes and sharing, from a shell."""

import io
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from support import ROOT
from support.commands import answering, in_process

MATRIX = np.array([[1.0, 2.0], [3.0, 4.0]])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("A.npy", MATRIX)


def run(person, line):
    return in_process(*shlex.split(line, comments=True), "--url", person.url, "--key", person.key)


def test_the_manuals_commands_run(ada, bob, eve):
    manual = re.search(r"```sh\n(.*?)```", (ROOT / "docs/names.md").read_text(), re.DOTALL)[1]
    printed = {}
    for person, lines in zip((ada, bob), manual.split("\n\n"), strict=True):
        for line in lines.replace("bob,eve", f"'bob,{eve.name}'").splitlines():
            done = run(person, line.removeprefix("teleflop "))
            assert done.code == 0, done.err
            printed[line.split()[2]] = done.out
    assert np.array_equal(np.load("C.npy"), MATRIX @ MATRIX)
    assert np.array_equal(np.loadtxt("A.csv", delimiter=","), MATRIX)
    assert re.search(rf"never +@A +with bob, {eve.name}\n$", printed["--named"])
    assert re.search(r"never +@ada/A +by ada\n$", printed["--shared"])


def test_an_alias_and_shares_are_changed_and_cleared(ada, bob):
    ref = run(ada, "arrays upload A.npy --alias 'run 1: [red]é'").out.strip()
    assert "@run 1: [red]é\n" in run(ada, "arrays show '@run 1: [red]é'").out
    changed = run(ada, f"arrays update {ref} --alias B --shared-with bob --ttl 0 --json").json()
    assert (changed["alias"], changed["shared_with"]) == ("B", ["bob"])
    refused = run(bob, "arrays delete @ada/B")
    assert (refused.code, "reading only" in refused.err) == (4, True)
    cleared = run(ada, "arrays update @B --alias '' --shared-with '' --json").json()
    assert cleared == {k: v for k, v in changed.items() if k not in ("alias", "shared_with")}
    assert run(ada, "arrays --named").err == "There are no named arrays.\n"


def test_a_file_comes_before_an_alias_and_a_folder_does_not(ada):
    ada.store(6, "x")
    Path("x").mkdir()
    assert float(run(ada, "run sum x=@x").out) == 6
    Path("x").rmdir()
    Path("x").write_text("1\n2\n")
    assert float(run(ada, "run sum x=@x").out) == 3
    assert float(run(ada, """run sum x='{"ref": "@x"}'""").out) == 6


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("arrays upload A.npy A.npy --alias x", "names one array"),
        ("arrays upload A.npy --alias '\x1b[2Jx'", "no control"),
        ("arrays update @x", "Say what to change"),
        ("arrays update @x --ttl 1", "no array '@x'"),
        ("arrays show x", '"@alias"'),
        ("arrays --named --shared", "not both"),
        ("run sum x=@x", "no array '@x'"),
    ],
    ids=range(7),
)
def test_a_mistake_is_named(ada, line, words):
    done = run(ada, line)
    assert (done.code, words in done.err, "\x1b" in done.err) == (1, True, False), done.err
    assert ada.listed() == []


def test_names_stay_text_whatever_a_service_sends():
    array = {"ref": "arr_1", "dtype": "float64", "shape": [9999], "alias": "\x1b[2J\n"}
    listed = {"items": [array | {"owner": "\x1b]0;"}, array | {"shared_with": ["\r"]}]}
    with answering(lambda _: (200, listed)) as url:
        lines = in_process("arrays", "--url", url).out.split("\n")
    assert len(lines) == 4 and all(map(str.isprintable, lines))


def test_pruning_asks_first(ada, monkeypatch):
    named = ada.store(1, "x")
    ada.store(2)
    for answer in ("", "n\n"):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        done = run(ada, "arrays prune")
        assert (done.code, "Delete 1 array (24 B)?" in done.err) == (1, True)
    assert run(ada, "arrays prune --dry-run").out == "Would delete 1 array (24 B).\n"
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert run(ada, "arrays prune").out.endswith("Deleted 1 array (24 B).\n")
    ada.store(3)
    assert run(ada, "arrays prune --yes --json").json() == {"arrays": 1, "nbytes": 24}
    assert ada.listed() == [named]
