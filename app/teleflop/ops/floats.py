"""Looking into floating-point numbers, rounding them and comparing them."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from teleflop.arrays import DType, Spec
from teleflop.errors import InvalidRequest
from teleflop.ops.checks import FLOATING, REAL, floating_dtype, require_real, require_shape
from teleflop.ops.op import Int, Op, Signature
from teleflop.ops.operand import Form, Operand, Scalar, default

COMPARED_AT_ONCE = 2**24
_REALS = (DType.FLOAT16, *REAL)


def _real_dtype(x: Operand) -> DType:
    require_real(x, why="this op takes real numbers. Take its parts with elementwise")
    return floating_dtype([x], keep_float16=True)


class FloatInspect(Op):
    """The fields of each number's IEEE 754 encoding, its kind and its unit in the last place.

    `exponent` and `mantissa` are the stored fields: biased, and without the leading 1. `kind` is
    0 for zero, 1 subnormal, 2 normal, 3 infinite, 4 quiet NaN and 5 signalling NaN. `ulp` is the
    value of the mantissa's last bit; it is infinite for an infinity, and NaN for NaN.
    """

    name = "float_inspect"
    dtypes = _REALS
    outputs = ("sign", "exponent", "mantissa", "kind", "ulp")
    pure = True
    plain_integers = ("sign", "exponent", "mantissa", "kind")
    example = {"x": {"dtype": "float32", "shape": [2], "data": [-1.5, 0]}}
    answer = {"sign": [1, 0], "exponent": [127, 0], "mantissa": [2**22, 0], "kind": [2, 0]}

    x: Operand

    def check(self) -> Signature:
        dtype = _real_dtype(self.x)
        dtypes = (DType.UINT8, DType.INT32, DType.UINT64, DType.UINT8, dtype)
        specs = (Spec(each, self.x.shape) for each in dtypes)
        x = Spec(dtype, self.x.shape)
        scratch = 8 * x.nbytes + 20 * x.size  # its fields, and its kind as int64
        return Signature(dict(zip(self.outputs, specs, strict=True)), dtype, scratch=scratch)


class FloatRound(Op):
    """Rounds x to nearest, ties to even, in a binary format like IEEE 754's.

    (5, 10) is float16 and (8, 7) is bfloat16. What is too large becomes infinite. The result has
    x's dtype, or a wider one where the format has more exponent bits than that.
    """

    name = "float_round"
    dtypes = _REALS
    pure = True
    plain_integers = ("exponent_bits", "mantissa_bits")
    example = {"x": [3.14159, 1e6], "exponent_bits": 8, "mantissa_bits": 7}
    answer = {"result": [3.140625, 999424]}

    x: Operand
    exponent_bits: Annotated[Int, Field(ge=2, le=11)]
    mantissa_bits: Annotated[Int, Field(ge=1, le=52)]
    """Not counting the leading 1."""
    subnormals: bool = True
    """False is abrupt underflow: a result that would be subnormal is zero."""

    def check(self) -> Signature:
        dtype = _real_dtype(self.x)
        wide_enough = _REALS[_REALS.index(dtype) :]
        result = next(d for d in wide_enough if np.finfo(d.numpy).nexp >= self.exponent_bits)
        return Signature(
            {"result": Spec(result, self.x.shape)},
            dtype,
            options={"dtype": result},
            scratch=6 * Spec(DType.FLOAT64, self.x.shape).nbytes,
        )


class Compare(Op):
    """Compares every element: one mismatches where |actual - expected| > atol + rtol * |expected|.

    NaN always mismatches, and makes both errors NaN. Equal infinities match, and are left out of
    the errors. `relative_l2_error` is |actual - expected| / |expected| in the 2-norm, which is the
    measure to judge a transform or a product by. It is all computed in double precision.
    """

    name = "compare"
    dtypes = (DType.FLOAT16, *FLOATING)
    outputs = ("mismatches", "max_abs_error", "relative_l2_error")
    pure = True
    forms = {"actual": Form.SCALAR_OR_MATRIX, "expected": Form.SCALAR_OR_MATRIX}
    plain_integers = ("mismatches",)
    example = {"actual": [3, 4.5], "expected": [3, 4]}
    answer = {"mismatches": 1, "max_abs_error": 0.5, "relative_l2_error": 0.1}

    actual: Operand
    expected: Operand
    """Of actual's shape, or a scalar."""
    rtol: Scalar = default(1e-5)
    atol: Scalar = default(1e-8)

    def check(self) -> Signature:
        if self.expected.shape:  # Broadcasting would hide a column compared with a row.
            require_shape(self.expected, self.actual.shape, "actual has")
        require_real(self.rtol, self.atol, why="a tolerance is real")
        dtype = floating_dtype(
            [self.actual, self.expected], [self.rtol, self.atol], keep_float16=True
        )
        for tolerance in (self.rtol, self.atol):
            check_tolerance(tolerance.name, tolerance.value(DType.FLOAT64) or 0)
        # Both are laid out in row-major order, and then widened a part at a time.
        actual, error = Spec(dtype, self.actual.shape), Spec(DType.FLOAT64, ())
        copies = 2 if len(actual.shape) > 1 else not self.expected.shape
        part = min(actual.size, COMPARED_AT_ONCE) * (104 if dtype.is_complex else 64)
        scratch = copies * actual.nbytes + part
        outputs = dict.fromkeys(self.outputs, error) | {"mismatches": Spec(DType.INT64, ())}
        dtypes = dict.fromkeys(["rtol", "atol"], DType.FLOAT64)
        options = {"is_checked": True} if self.rtol.inline and self.atol.inline else {}
        return Signature(outputs, dtype, dtypes, options=options, scratch=scratch)

    @classmethod
    def is_pure_for(cls, options: Mapping[str, Any], outputs: Mapping[str, Spec]) -> bool:
        """A tolerance that is not written in the request can fail the job."""
        return "is_checked" in options


def check_tolerance(name: str, value: float) -> None:
    if not value >= 0:
        raise InvalidRequest(f"{name} must be at least 0, not {value}.", field=name)
