"""Floating point, looked at through integers and float64, where CuPy flushes nothing."""

import numpy as np

from teleflop.arrays import DType
from teleflop.ops.floats import COMPARED_AT_ONCE, check_tolerance
from teleflop_worker.backends.interface import Array, Backend, Scalar
from teleflop_worker.backends.lines import lines_of


def float_inspect(backend: Backend, *, x: Array) -> dict[str, Array]:
    xp, form = backend.xp, np.finfo(x.dtype)
    word, top = np.dtype(f"u{x.itemsize}"), 2**form.nexp - 1
    bits = x.ravel().view(word)
    exponent, mantissa = bits >> form.nmant & top, bits & 2**form.nmant - 1
    has_mantissa, is_quiet = mantissa != 0, mantissa >> form.nmant - 1 == 1
    special = xp.where(has_mantissa, xp.where(is_quiet, 4, 5), 3)
    kind = xp.where(exponent == top, special, xp.where(exponent == 0, has_mantissa, 2))
    # The last bit is worth a normal number where the exponent is large enough, else a subnormal.
    subnormal = word.type(1) << xp.clip(exponent, 1, form.nmant) - 1
    ulp = xp.where(exponent > form.nmant, exponent - form.nmant << form.nmant, subnormal)
    not_finite = exponent << form.nmant | has_mantissa.astype(word) << form.nmant - 1
    outputs = {
        "sign": (bits >> form.bits - 1).astype(np.uint8),
        "exponent": exponent.astype(np.int32),
        "mantissa": mantissa.astype(np.uint64),
        "kind": kind.astype(np.uint8),
        "ulp": xp.where(exponent == top, not_finite, ulp).astype(word).view(x.dtype),
    }
    return {name: values.reshape(x.shape) for name, values in outputs.items()}


def float_round(
    backend: Backend,
    *,
    x: Array,
    exponent_bits: int,
    mantissa_bits: int,
    subnormals: bool,
    dtype: str,
) -> Array:
    xp, largest_exponent = backend.xp, 2 ** (exponent_bits - 1) - 1
    values = backend.cast(x, DType.FLOAT64).ravel()
    # Scaled so that the last bit to keep is worth 1, which is exact, rint does the rounding.
    last_bit = xp.maximum(xp.frexp(values)[1] - 1, 1 - largest_exponent) - mantissa_bits
    rounded = xp.ldexp(xp.rint(xp.ldexp(values, -last_bit)), last_bit)
    sizes = xp.abs(rounded)
    sizes = xp.where(sizes > (2 - 2.0**-mantissa_bits) * 2.0**largest_exponent, np.inf, sizes)
    if not subnormals:
        sizes = xp.where(sizes < 2.0 ** (1 - largest_exponent), 0, sizes)
    return backend.cast(xp.copysign(sizes, values).reshape(x.shape), DType(dtype))


def compare(
    backend: Backend,
    *,
    actual: Array,
    expected: Array,
    rtol: Scalar,
    atol: Scalar,
    is_checked: bool = False,
) -> dict[str, Array]:
    xp, wide = backend.xp, DType.COMPLEX128 if actual.dtype.kind == "c" else DType.FLOAT64
    relative, absolute = float(backend.download(rtol)), float(backend.download(atol))
    if not is_checked:
        check_tolerance("rtol", relative)
        check_tolerance("atol", absolute)
    ours, theirs = actual.ravel(), xp.broadcast_to(expected, actual.shape).ravel()
    mismatches, nans, largest, of_errors, of_expected = xp.zeros((5, 1))
    for start in range(0, actual.size, COMPARED_AT_ONCE):
        a, e = (backend.cast(x[start : start + COMPARED_AT_ONCE], wide) for x in (ours, theirs))
        errors = xp.where(a == e, 0, xp.abs(a - e))
        sizes = xp.where(xp.isfinite(e), xp.abs(e), 0)
        is_close = (errors == 0) | (xp.isfinite(errors) & (errors <= absolute + relative * sizes))
        mismatches += (~is_close).sum()
        nans += (xp.isnan(a) | xp.isnan(e)).sum()
        largest = xp.fmax(largest, errors.max())
        of_errors = xp.hypot(of_errors, backend.arrays.reduce("norm", *lines_of(errors, [0])))
        of_expected = xp.hypot(of_expected, backend.arrays.reduce("norm", *lines_of(sizes, [0])))
    ratio = xp.where(xp.isinf(largest) | (largest == 0), largest, of_errors / of_expected)
    return {
        "mismatches": mismatches.astype(np.int64).reshape(()),
        "max_abs_error": xp.where(nans > 0, np.nan, largest).reshape(()),
        "relative_l2_error": xp.where(nans > 0, np.nan, ratio).reshape(()),
    }
