"""How NumPy's call reaches an implementation, with the arguments that all have in common."""

import inspect
from functools import cache
from typing import Any

import numpy as np

from teleflop.client.array.core import Array, Device, arrays, asarray, elementwise, into
from teleflop.client.array.dispatch import CREATORS, IMPLEMENTATIONS, implements, key_of, missing
from teleflop.client.array.ufuncs import WEAK

_UNSET = np._NoValue
_GIVE_ARRAYS = {np.copy, np.empty_like, np.full_like, np.ones_like, np.zeros_like}
"""Even of shape (), as creators and views do. The others give scalars."""

_CAST_AS_UFUNCS = {np.clip, np.concatenate, np.stack, np.dot, np.outer, np.einsum}


@implements("__array_function__")
def call_function(device: Device, function: Any, args: Any, options: dict[str, Any]) -> Any:
    if function not in IMPLEMENTATIONS:
        raise missing(f"{function.__module__}.{function.__name__}")
    place, names = _from_out_on(function)
    if names and len(args) > place:
        args, options = args[:place], dict(zip(names, args[place:], strict=False)) | options
    options = {name: value for name, value in options.items() if value is not _UNSET}
    if function in CREATORS:
        return IMPLEMENTATIONS[function](*args, **options | {"device": device})
    if (out := options.pop("out", None)) is not None:
        args = [asarray(x, device=device) if type(x) is np.ndarray else x for x in args]
        result = IMPLEMENTATIONS[function](*args, **options)
        if result.shape != out.shape and function is not np.clip:
            raise ValueError(f"The result has the shape {result.shape}, and out has {out.shape}.")
        casting = "same_kind" if function in _CAST_AS_UFUNCS else "unsafe"
        return into(out, result, options.get("casting", casting))
    result = IMPLEMENTATIONS[function](*args, **options)
    return result if function in _GIVE_ARRAYS else _as_scalar(result, args)


@implements("__array_ufunc__")
def call_ufunc(device: Device, ufunc: np.ufunc, method: str, inputs: Any, options: Any) -> Any:
    outs, casting = options.pop("out", None), options.pop("casting", "same_kind")
    if method != "__call__" or ufunc.signature:
        if (key := key_of(ufunc, method)) not in IMPLEMENTATIONS:
            raise missing(f"{ufunc.__name__}.{method}".removesuffix(".__call__"))
        if method in ("reduce", "accumulate"):
            inputs = arrays(*inputs, device=device)
        result = IMPLEMENTATIONS[key](*inputs, **options)
        casting = casting if ufunc.signature or method == "outer" else "unsafe"
        return into(outs[0], result, casting) if outs else _as_scalar(result, ())
    dtype, where = options.pop("dtype", None), options.pop("where", True)
    signature = options.pop("signature", None)
    if options.keys() - {"order", "subok"}:
        raise missing(f"{ufunc.__name__} with {', '.join(options)}")
    inputs = [x if type(x) in WEAK else asarray(x, device=device) for x in inputs]
    if dtype is not None:
        signature = (*[None] * ufunc.nin, *[np.dtype(dtype)] * ufunc.nout)
    if signature is not None or casting != "same_kind" or Array not in map(type, inputs):
        inputs = _in_loop(ufunc, inputs, signature, casting, device)
    if where is not True:
        where = asarray(where, None if hasattr(where, "dtype") else bool, device=device)
        where = where.astype(bool, casting="safe", copy=False)
        if ufunc is np.power:  # An exponent that is left out may be a negative integer.
            inputs[1] = inputs[1] if type(inputs[1]) in WEAK else np.where(where, inputs[1], False)
    results = elementwise(ufunc.__name__, *inputs)
    if not outs and where is True:
        return results
    pairs = zip(outs or [None] * ufunc.nout, results if ufunc.nout > 1 else [results], strict=True)
    written = tuple(_written(out, result, where, casting) for out, result in pairs)
    return written if ufunc.nout > 1 else written[0]


def _in_loop(ufunc: np.ufunc, inputs: Any, signature: Any, casting: Any, device: Device) -> Any:
    """As Arrays, in the dtypes of the loop that NumPy would choose."""
    kinds = [np.dtype(bool) if type(x) is bool else getattr(x, "dtype", type(x)) for x in inputs]
    asked: Any = {"casting": casting} | ({} if signature is None else {"signature": signature})
    dtypes = ufunc.resolve_dtypes((*kinds, *[None] * ufunc.nout), **asked)
    return [asarray(x, dtype, device=device) for x, dtype in zip(inputs, dtypes, strict=False)]


def _written(out: Any, result: Array, where: Any, casting: Any) -> Any:
    """What `where` leaves out of `out` goes through no cast, which could round it or fail."""
    if where is not True:
        if type(out) is not Array or out.dtype != result.dtype:
            result = elementwise("where", where, result, False)
        if type(out) is Array:
            result = result.astype(out.dtype, casting=casting, copy=False)
            result = elementwise("where", where, result, out)
    return into(out, result, casting)


def _as_scalar(result: Any, args: Any) -> Any:
    """A result of shape () is as NumPy's scalar, unless it is a view of the first argument."""
    if type(result) is not Array or result.shape or result._storage.is_scalar:
        return result
    is_view = args and type(args[0]) is Array and args[0]._storage is result._storage
    return result if is_view else result[()]


@cache
def _from_out_on(function: Any) -> tuple[int, list[str]]:
    """The place of `out` among the positional parameters, and their names from there on."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return 0, []
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return (place := names.index("out"), names[place:]) if "out" in names else (0, [])
