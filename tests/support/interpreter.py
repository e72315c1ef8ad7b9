"""A pipeline's JSON in plain NumPy, step by step, with none of the product's code."""

from collections import ChainMap

import numpy as np

_FUNCTIONS = vars(np) | {"__builtins__": {}}


def step(id, op, /, **fields):
    return {"id": id, op: fields}


def calc(id, expr, /, **args):
    return step(id, "elementwise", expr=expr, args=args)


def loop(id, steps, **fields):
    return step(id, "repeat", steps=steps, **fields)


def assert_same_bits(actual, expected, label=""):
    """Any NaN is as good as another."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), label
    for part in (np.real, np.imag):
        ours, theirs = part(actual), part(expected)
        np.testing.assert_array_equal(ours, theirs, label)
        assert (np.signbit(ours) == np.signbit(theirs))[ours == 0].all(), f"-0.0 in {label}"


def interpret(steps, known):
    """The values of these steps, by their refs. `known` holds those that they read."""
    values = ChainMap({}, known)
    for each in steps:
        (_, name), (op, fields) = each.items()
        if op == "repeat":
            values |= {f"{name}.{ref}": x for ref, x in _repeat(values, **fields).items()}
        else:
            given = {key: _resolved(x, values) for key, x in fields.items()}
            with np.errstate(all="ignore"):
                values[name] = np.asarray(_OPS[op](**given))
    return values.maps[0]


def _resolved(field, values):
    if isinstance(field, dict):
        return {name: _resolved(each, values) for name, each in field.items()}
    if isinstance(field, list):
        return [_resolved(each, values) for each in field]
    return values.get(field, field) if isinstance(field, str) else field


def _repeat(values, steps, times, state, next, until=None, collect=()):
    def one_pass(index):
        known = ChainMap({"index": np.array(index)}, state, values)
        return known.new_child(interpret(steps, known))

    state, passes = _resolved(state, values), []
    for index in range(times):
        made = one_pass(index)
        state = state | {name: made[ref] for name, ref in next.items()}
        passes.append({ref: made[ref] for ref in collect})
        if until and made[until] != 0 and not np.isnan(made[until]):
            break
    like = passes or [one_pass(0)]
    stacks = {ref: np.stack([each[ref] for each in like])[: len(passes)] for ref in collect}
    return {**state, **stacks, "iterations": np.array(len(passes))}


def _reduction(function):
    """Floats are added in extended precision, and rounded once."""

    def reduced(x, axes=None, keepdims=False):
        axes = None if axes is None else tuple(axes)
        if x.dtype.kind not in "fc" and function is np.sum:
            return x.sum(axes, keepdims=keepdims)
        dtype = x.dtype if x.dtype.kind in "fc" else np.dtype(float)
        result = function(x.astype(np.result_type(x, np.longdouble)), axes, keepdims=keepdims)
        return result.astype(dtype if np.iscomplexobj(result) else np.finfo(dtype).dtype)

    return reduced


def _mean(x, axes, keepdims):
    total = x.sum(axes, keepdims=keepdims)
    count = np.longdouble(x.size // max(1, total.size))
    if np.iscomplexobj(x):  # A complex division would spread one part's NaN to the other.
        total = np.array(total)
        total.real /= count
        total.imag /= count
        return total
    return total / count


def _norm(x, axes, keepdims):
    return np.sqrt((x.real**2 + x.imag**2).sum(axes, keepdims=keepdims))


def _pad(x, before, after, mode="constant", value=None):
    more = {} if value is None else {"constant_values": value}
    return np.pad(x, list(zip(before, after, strict=True)), mode, **more)


def _slice(x, axis, start=None, stop=None, step=1):
    return x[(slice(None),) * axis + (slice(start, stop, step),)]


def _places(shape, axes, start, step):
    i = np.indices(shape)
    each = zip(axes, start, step, strict=True)
    return tuple(first + by * i[axis] if by else np.full(shape, first) for axis, first, by in each)


def _view(x, shape, **region):
    return np.broadcast_to(x[_places(shape, **region)], shape)


def _assign(x, value, **region):
    result = x.copy()
    result[_places(**region)] = value
    return result


def _scatter(x, indices, values, axis):
    result = x.copy()
    result[(slice(None),) * axis + tuple(indices)] = values
    return result


_OPS = {
    "view": _view,
    "gather": lambda x, indices, axis: x[(slice(None),) * axis + tuple(indices)],
    "scatter": _scatter,
    "prod": lambda x, axes, keepdims: x.prod(tuple(axes), keepdims=keepdims),
    "assign": _assign,
    "elementwise": lambda expr, args: eval(expr, _FUNCTIONS, args),
    "cast": lambda x, dtype: x.astype(dtype),
    "full": lambda shape, value, dtype: np.full(shape, value, dtype),
    "arange": lambda start, stop, step, dtype: np.arange(start, stop, step).astype(dtype),
    "reshape": lambda x, shape: x.reshape(shape),
    "transpose": lambda x, axes=None: x.transpose(axes),
    "slice": _slice,
    "take": lambda x, indices, axis: x.take(indices, axis),
    "concatenate": lambda arrays, axis: np.concatenate(arrays, axis),
    "pad": _pad,
    "sum": _reduction(np.sum),
    "mean": _reduction(_mean),
    "norm": _reduction(_norm),
    "min": lambda x, axes=None, keepdims=False: x.min(axes and tuple(axes), keepdims=keepdims),
    "max": lambda x, axes=None, keepdims=False: x.max(axes and tuple(axes), keepdims=keepdims),
    "argmin": lambda x, axis: x.argmin(axis),
    "argmax": lambda x, axis: x.argmax(axis),
    "dot": lambda x, y: (x * y).sum() + 0,
    "gemv": lambda a, x: a @ x,
    "sort": lambda x, axis: np.sort(x, axis),
    # Only its dtype and shape are right, so graphs that draw are not compared with NumPy.
    "random": lambda shape, dtype, **_: np.zeros(shape, dtype),
}
