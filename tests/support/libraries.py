"""Calls SciPy and scikit-learn on NumPy's arrays and on Arrays.

SciPy reads SCIPY_ARRAY_API as it is imported, so this runs in a process of its own.
"""

import importlib
import warnings
from unittest import mock

import numpy as np

from teleflop import Array, Client
from teleflop.client.array.session import Session

_MODULES = {
    "scipy": "cluster fft integrate linalg ndimage signal spatial special stats",
    "sklearn": """
        decomposition discriminant_analysis kernel_approximation linear_model metrics
        metrics.pairwise mixture model_selection naive_bayes pipeline preprocessing
    """,
}


def _names():
    """SciPy's modules by their names, and scikit-learn's members by theirs."""
    names = {n: importlib.import_module(f"scipy.{n}") for n in _MODULES["scipy"].split()}
    for name in _MODULES["sklearn"].split():
        members = vars(importlib.import_module(f"sklearn.{name}"))
        names = members | names
    return names | {"np": np}


def _data():
    """Each is too large to slip through DLPack unrefused."""
    rng = np.random.default_rng(16)
    labels = rng.integers(0, 3, 9000)
    x = rng.standard_normal((9000, 8)) * np.linspace(1, 2, 8) + labels[:, None]
    y, p = x @ rng.standard_normal(8) + rng.standard_normal(9000), rng.uniform(0.1, 0.9, 9000)
    return {"X": x, "y": y, "p": p, "labels": labels, "flags": labels % 2}


def _leaves(nest):
    is_nest = isinstance(nest, list | tuple)
    return [leaf for each in nest for leaf in _leaves(each)] if is_nest else [nest]


def both(url, expression):
    """Its values at home and on the service, the steps of each job, and what was exported."""
    names, data = _names(), _data()
    with Client(url) as gpu, warnings.catch_warnings(action="ignore"):
        operands = {name: gpu.asarray(x) for name, x in data.items()}
        expected = _leaves(eval(expression, names | data))
        with (
            importlib.import_module("sklearn").config_context(array_api_dispatch=True),
            gpu.no_downloads(),
            _watched(Session, "_launch") as launches,
            _watched(Array, "__dlpack__") as exports,
        ):
            found = _leaves(eval(expression, names | operands))
            found = [x.numpy() if isinstance(x, Array) else x for x in found]
    jobs = [len(call.args[1]) for call in launches.call_args_list]
    return expected, found, jobs, [call.args[0].nbytes for call in exports.call_args_list]


def _watched(owner, name):
    return mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))
