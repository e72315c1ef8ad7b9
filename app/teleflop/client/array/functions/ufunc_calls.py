"""A call of any ufunc, with the keywords that they all take."""

from typing import Any

import numpy as np

from teleflop.client.array.core import Array, Device, arrays, asarray, elementwise, into
from teleflop.client.array.dispatch import IMPLEMENTATIONS, implements, key_of, missing
from teleflop.client.array.ufuncs import WEAK


@implements("ufunc")
def call(device: Device, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
    key, outs = key_of(ufunc, method), options.pop("out", None)
    casting = options.pop("casting", "same_kind")
    if method != "__call__" or ufunc.signature:
        if key not in IMPLEMENTATIONS:
            raise missing(f"{ufunc.__name__}.{method}".removesuffix(".__call__"))
        return into(outs and outs[0], IMPLEMENTATIONS[key](*inputs, **options), casting)
    dtype, where = options.pop("dtype", None), options.pop("where", True)
    if options.keys() - {"order", "subok"}:
        raise missing(f"{ufunc.__name__} with {', '.join(options)}")
    if dtype is not None and np.dtype(dtype) != bool:
        inputs = tuple(x.astype(dtype, casting=casting) for x in arrays(*inputs, device=device))
    inputs = tuple(x if type(x) in WEAK else asarray(x, device=device) for x in inputs)
    inputs = inputs if Array in map(type, inputs) else arrays(*inputs, device=device)
    results = elementwise(ufunc.__name__, *inputs)
    if not outs:
        return results
    for out, result in zip(outs, results if ufunc.nout > 1 else [results], strict=True):
        into(out, result if where is True else elementwise("where", where, result, out), casting)
    return outs if ufunc.nout > 1 else outs[0]
