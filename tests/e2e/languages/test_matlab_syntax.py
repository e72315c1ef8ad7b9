"""The client for MATLAB uses nothing that only Octave has, since only Octave runs it here."""

import re

import pytest
from pygments.lexers.matlab import MatlabLexer
from pygments.token import Keyword, Name

from e2e.languages.harness import code_blocks
from support import ROOT

FILES = sorted((ROOT / "clients/matlab").rglob("*.m"))

_TEXT_OR_COMMENT = r"(?<![\w)\]}.'])'(?:[^'\n]|'')*'|%.*|\.\.\..*\n"
_OCTAVES_SYNTAX = [
    r'[#!"]',  # MATLAB has double quotes, but for another class.
    r"\+\+|--|\*\*|[-+*/^|&]=",
    r"\b(do|until|unwind_protect\w*|end(?!\b)(?:if|for|while|function|switch|_\w+))\b",
    r"\b_\w*",
    r"(?<!\.)\((?:[^()\n]|\([^()\n]*\))*\)[({]|[\]'][({]",  # Indexing what is no variable.
    r"(?m)^ *function [^(\n]*\([^)\n]*=",
]
_NOT_IN_THE_LEXER = {
    "deal",
    "varargin",
    "varargout",
    "teleflop",
    "Access",
    "SetAccess",
    "Transient",
}
_NOT_IN_THE_LEXER |= {"private"}


def code_of(source):
    return re.sub(_TEXT_OR_COMMENT, lambda found: "''" if found[0][0] == "'" else "", source)


def functions_in(code):
    return set(re.findall(r"(?:function (?:.*= *)?|classdef )(\w+)", code))


def is_matlabs(name):
    """Pygments lists the keywords and the functions of MATLAB's reference."""
    kinds = [kind for kind, word in MatlabLexer().get_tokens(f"{name}(") if word == name]
    return name in _NOT_IN_THE_LEXER or any(k in Keyword or k in Name.Builtin for k in kinds)


def foreign(source, ours=()):
    code = code_of(source)
    declarations = r"(?m)^ *function .*|^ *(?:for )?(?:\[.*\]|\w+)\S* = |@\(.*?\)|catch \w+|^ *\w+$"
    known = set(re.findall(r"\w+", " ".join(re.findall(declarations, code)))) | set(ours)
    names = set(re.findall(r"(?<![\w.])[A-Za-z]\w*", code)) - known
    syntax = [found[0] for rule in _OCTAVES_SYNTAX for found in re.finditer(rule, code)]
    return syntax + sorted(name for name in names if not is_matlabs(name))


def test_the_client_its_tests_and_its_examples_are_in_the_common_language():
    sources = {path.name: path.read_text() for path in FILES}
    sources["matlab.md"] = "\n".join(code_blocks("matlab.md", "matlab"))
    ours = functions_in(code_of("\n".join(sources.values())))
    assert "connect" in ours
    assert not {name: found for name, text in sources.items() if (found := foreign(text, ours))}


@pytest.mark.parametrize(
    "source",
    [
        "x = 1; # note",
        'x = "text";',
        "x = 1 != 2;",
        "x = 1; x += 1;",
        "if true, x = 1; endif",
        "x = size(1)(1);",
        "x = [1, 2](1);",
        "function f(x = 1)",
        "printf('text');",
        "x = columns([1, 2]);",
    ],
)
def test_what_only_octave_has_is_found(source):
    assert foreign(source)
