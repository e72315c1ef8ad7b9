"""The grammar of expressions, their dtypes and their limits."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.local import run_steps
from teleflop.arrays import DType
from teleflop.errors import InvalidRequest, ShapeMismatch, TeleflopError, TooLarge, UnsupportedDtype
from teleflop.ops import CATALOGUE
from teleflop.ops.arrays.program import translate
from teleflop_worker.ops.arrays import elementwise
from teleflop_worker.ops.arrays.elementwise import evaluate

F32, I8, U8 = (np.array([1, 2, 100], dtype) for dtype in ("float32", "int8", "uint8"))


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        ("1 + x * 3", 7),
        ("x - 3 - 4", -5),
        ("64 / x / 4", 8),
        ("-x ** 2", -4),
        ("x ** 3 ** 2", 512),
        ("(x + 3.0) ** 3", 125),
        ("4.0 ** -x", 1 / 16),
        ("-7 // x * 3 % 5", 3),
        ("1 | x & 3 + 1", 1),
        ("x | 1 == 3", True),
        ("~-x", 1),
        ("\t.5e1 +\n1. * x", 7),
        ("x * 1.5j", 3j),
        ("x * pi", 2 * math.pi),
    ],
)
def test_operators_bind_as_in_python(calculate, expr, expected):
    assert calculate(expr, x=np.int64(2)) == expected


@pytest.mark.parametrize(
    ("expr", "args", "expected"),
    [
        ("x * 0.1", {"x": F32}, F32 * 0.1),
        ("x * sqrt(2 * k)", {"x": F32, "k": 3}, F32 * math.sqrt(6)),
        ("x * k", {"x": F32, "k": np.float64(0.1)}, F32 * np.float64(0.1)),
        ("x * k", {"x": F32, "k": 1j}, F32 * 1j),
        ("x + k", {"x": F32, "k": [1, 2, 3]}, F32 + np.float32([1, 2, 3])),
        ("x + 100", {"x": I8}, I8 + 100),
        ("x * k", {"x": np.uint8([200]), "k": 2.0}, np.array([400.0])),
        ("x * k", {"x": np.uint8([200]), "k": "2e0"}, np.array([400.0])),
        ("x * k", {"x": np.uint8([200]), "k": [2.0, 2]}, np.array([400.0, 400])),
        ("x * k", {"x": np.uint8([200]), "k": {"data": [2.0]}}, np.array([400.0])),
        ("x * k", {"x": np.uint8([200]), "k": 2}, np.uint8([144])),
        ("x ** k", {"x": np.uint8([2]), "k": -1.0}, np.array([0.5])),
        (
            "(x & k | m) * j",
            {"x": np.uint8([201]), "k": 254.0, "m": [2.0], "j": 2.0},
            np.array([404.0]),
        ),
        ("x + 2.0", {"x": I8}, I8 + 2.0),
        ("x / 1000", {"x": I8}, I8 / 1000),
        ("x + y", {"x": I8, "y": U8}, I8 + U8),
        ("x * y", {"x": F32, "y": I8}, F32 * I8),
        ("sqrt(x)", {"x": U8}, np.sqrt(U8.astype(float))),
        ("(x > -1) & (x < 1000)", {"x": U8}, np.ones(3, bool)),
        ("x < y", {"x": np.int64(2**63 - 1), "y": np.uint64(2**63)}, np.True_),
        ("x == y", {"x": np.int64(-1), "y": np.uint64(2**64 - 1)}, np.False_),
        ("x + (2 ** 62 + 1)", {"x": np.int64(0)}, np.int64(2**62 + 1)),
        ("x ** y", {"x": np.int8([-1, 1, 2, 0]), "y": np.int8(-3)}, np.int8([-1, 1, 0, 0])),
        ("where(x > 1, 1, 0.5)", {"x": F32}, np.array([0.5, 1, 1])),
        ("x * x", {"x": [2**60]}, np.array([2.0**120])),
        ("x ** 30", {"x": [2]}, np.array([2.0**30])),
        ("2 ** -1 + 7 // 2 + ndtr(0) + erf(ndtri(1))", {}, np.float64(5)),
        ("1 // 0 + 9 ** 9 ** 9", {}, np.float64("inf")),
        ("~(k > 1) | isnan(k)", {"k": 2, "unused": F32}, np.False_),
        ("real + 1", {"real": F32}, F32 + 1),
    ],
)
def test_dtypes_follow_numpy_and_weak_numbers_raise_no_precision(calculate, expr, args, expected):
    np.testing.assert_array_equal(calculate(expr, **args), expected, strict=True)


@pytest.mark.parametrize(
    ("expr", "error", "words"),
    [
        ("", InvalidRequest, "expr ends"),
        ("(x + 1", InvalidRequest, r"needs an operator or '\)'"),
        ("x ^ 2", InvalidRequest, r"character 3.*\*\*"),
        ("2 x", InvalidRequest, "needs an operator"),
        ("x > 0 & x < 1", InvalidRequest, "do not chain"),
        ("x.real", InvalidRequest, "character 2"),
        ("x[0]", InvalidRequest, "slice and take"),
        ("__import__('os')", InvalidRequest, "no function '__import__'"),
        ("sqr(x)", InvalidRequest, "Did you mean 'sqrt'"),
        ("xx + 1", InvalidRequest, "not in args. Did you mean 'x'"),
        ("clip(x, 1)", InvalidRequest, "takes 3 arguments, not 2"),
        ("x + 1e999", InvalidRequest, "too large for float64"),
        ("x + 1e39", InvalidRequest, "too large for float32"),
        ("i + 200", InvalidRequest, "does not fit int8"),
        ("i ** -1", InvalidRequest, "no negative powers"),
        ("x & 1", UnsupportedDtype, "does not take float32"),
        ("x + column", ShapeMismatch, "do not broadcast"),
        ("x" + " " * 2000, TooLarge, "2000 characters"),
        ("x" + "+x" * 128, TooLarge, "256 numbers"),
        ("(" * 900 + "x" + ")" * 900, TooLarge, "32 levels"),
        ("-" * 33 + "x", TooLarge, "32 levels"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_expression_is_refused_with_its_cause(calculate, expr, error, words):
    with pytest.raises(error, match=words):
        calculate(expr, x=F32, i=I8, column=np.ones(2))


def test_the_longest_and_the_deepest_expressions_run(calculate):
    assert calculate("x" + "+1" * 127, x=np.arange(2500)).tolist() == list(range(127, 2627))
    assert calculate("abs(" * 32 + "x" + ")" * 32, x=-F32).tolist() == F32.tolist()


PIECES = """x i ( ) , + - * / // % ** & | ~ < == 0 1 2.5 1j 1e308 18446744073709551616 pi where(
    abs( clip( sign( ndtri( floor( angle( conj( isnan( minimum( rint( imag( é ;"""


@given(st.lists(st.sampled_from(PIECES.split()), max_size=8).map(" ".join))
def test_any_text_is_translated_or_refused(text):
    try:
        translate(text, {"x": DType.FLOAT32, "i": DType.UINT8})
    except TeleflopError as error:
        assert error.field == "expr"


def test_the_code_holds_no_name_and_no_value():
    first = translate("alpha * x + 2", {"alpha": 0.5, "x": DType.FLOAT32})
    second = translate("exit*asm + 1e-40", {"exit": -3, "asm": DType.FLOAT32})
    assert first.code == second.code


def test_a_scalar_may_come_from_an_earlier_step(backend):
    steps = {
        "size": CATALOGUE["norm"].parse({"x": [3, 4]}),
        "unit": CATALOGUE["elementwise"].parse(
            {"expr": "x / s", "args": {"x": [3, 4], "s": "size"}}
        ),
    }
    assert run_steps(backend, steps)["result"].tolist() == [0.6, 0.8]


def test_other_ops_can_evaluate_on_views(backend):
    x = np.arange(24.0).reshape(4, 6)
    there = backend.upload(x)
    result = evaluate(backend, "a * b + k", a=there[::-1, ::2], b=there.T[:3].T, k=np.float32(1))
    assert backend.download(result).tolist() == (x[::-1, ::2] * x[:, :3] + 1).tolist()


@pytest.mark.gpu
def test_new_values_and_sizes_compile_nothing(calculate):
    from teleflop_worker.backends.cuda.arrays.fusion import _kernel

    calculate("a * x + 1", a=np.float32(2), x=F32)
    compiled = _kernel.cache_info().misses
    assert calculate("b * y + 0.5", b=np.float32(3), y=F32[:2]).tolist() == [3.5, 6.5]
    assert _kernel.cache_info().misses == compiled


@pytest.mark.gpu
def test_a_kernel_can_be_evicted_while_it_waits_to_run(backend):
    from teleflop_worker.backends.cuda.arrays.fusion import _compiled, _kernel

    x = evaluate(backend, "x + 1", x=backend.xp.zeros(2**26))
    for cache in (elementwise._compiled, _compiled, _kernel):
        cache.cache_clear()
    assert (backend.download(evaluate(backend, "x + 1", x=x)[-3:]) == 2).all()


@pytest.mark.gpu
@pytest.mark.parametrize("exponent", [n / 2 for n in range(-7, 8)])
def test_small_powers_of_float32_are_rounded_once(calculate, exponent):
    x = np.random.default_rng(1).integers(2**32, size=2**16, dtype=np.uint32).view(np.float32)
    x = np.concatenate([x, np.arange(-64, 65, dtype=np.float32) ** 2, np.float32([np.inf, -0.0])])
    with np.errstate(all="ignore"):
        exact = np.power(x.astype(float), np.full(len(x), exponent))
        low, high = ((exact * (1 + slack)).astype(np.float32) for slack in (-(2**-40), 2**-40))
    found = calculate("x ** k", x=x, k=np.float32(exponent))
    assert ((found == low) | (found == high) | np.isnan(found) & np.isnan(exact)).all()


def test_quotients_of_float32_are_rounded_correctly(calculate):
    x, y = np.random.default_rng(2).integers(2**32, size=(2, 2**18), dtype=np.uint32)
    x[::9] &= 2**31
    y[::2] |= 2**23 - 4  # A divisor of nearly all ones is the hardest for a reciprocal.
    x, y = x.view(np.float32), y.view(np.float32)
    with np.errstate(all="ignore"):
        found, expected = calculate("x / y", x=x, y=y), x / y
    assert ((found.view(np.uint32) == expected.view(np.uint32)) | np.isnan(expected)).all()
    assert (np.isnan(found) == np.isnan(expected)).all()
