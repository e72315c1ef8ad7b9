"""Bools packed eight to a byte."""

from typing import Any

import numpy as np

from teleflop.client.array.dispatch import implements
from teleflop.client.array.functions.shapes import along


@implements(np.packbits)
def packbits(a: Any, /, axis: int | None = None, bitorder: str = "big") -> Any:
    if a.dtype.kind not in "biu":
        raise TypeError("Expected an input array of integer or boolean data type")
    a, axis = along(a, axis)
    a = np.moveaxis(a != 0, axis, -1)
    a = np.pad(a, [(0, 0)] * (a.ndim - 1) + [(0, -a.shape[-1] % 8)])
    octets = a.reshape(*a.shape[:-1], a.shape[-1] // 8, 8) << _shifts(bitorder)
    return np.moveaxis(octets.sum(axis=-1, dtype=np.uint8), -1, axis)


@implements(np.unpackbits)
def unpackbits(
    a: Any, /, axis: int | None = None, count: int | None = None, bitorder: str = "big"
) -> Any:
    if a.dtype != np.uint8:
        raise TypeError("Expected an input array of unsigned byte data type")
    a, axis = along(a, axis)
    a = np.moveaxis(a, axis, -1)
    bits = (a[..., None] >> _shifts(bitorder) & 1).reshape(*a.shape[:-1], 8 * a.shape[-1])
    if (extra := (count or 0) - bits.shape[-1]) > 0:
        bits = np.pad(bits, [(0, 0)] * (a.ndim - 1) + [(0, extra)])
    return np.moveaxis(bits[..., :count], -1, axis)


def _shifts(bitorder: str) -> Any:
    if bitorder not in ("big", "little"):
        raise ValueError(f"bitorder must be 'big' or 'little', not {bitorder!r}.")
    return np.arange(8, dtype=np.uint8)[:: -1 if bitorder == "big" else 1]
