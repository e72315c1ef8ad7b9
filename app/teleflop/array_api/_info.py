"""Which device an array goes to, and what the namespace says about itself."""

import os
from functools import lru_cache
from typing import Any

import numpy as np

from teleflop.array_api._data_types import DTYPES
from teleflop.arrays import MAX_AXES
from teleflop.client._client import Client
from teleflop.client.array.core import Device, latest_device

_client = lru_cache(maxsize=1)(Client)

_DEFAULTS = {
    "real floating": "float64",
    "complex floating": "complex128",
    "integral": "int64",
    "indexing": "int64",
}


def chosen(device: Device | None) -> Device:
    """Without one: that of the arrays which a library is working on, or else TELEFLOP_URL's."""
    if device is None:
        return latest_device() or _client(os.getenv("TELEFLOP_URL"), os.getenv("TELEFLOP_KEY"))
    if not isinstance(device, Device):
        raise ValueError(f"A device is a teleflop.Client, and {device!r} is not one.")
    return device


class __array_namespace_info__:
    """The standard's inspection API. Every device has the same dtypes."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_AXES}

    def default_device(self) -> Device:
        return chosen(None)

    def devices(self) -> tuple[Device, ...]:
        return (chosen(None),)

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, Any]:
        return {kind: DTYPES[name] for kind, name in _DEFAULTS.items()}

    def dtypes(self, *, device: Device | None = None, kind: Any = None) -> dict[str, Any]:
        """Those of the standard, which has no float16."""
        return {
            name: dtype
            for name, dtype in DTYPES.items()
            if name != "float16" and (kind is None or np.isdtype(dtype, kind))
        }
