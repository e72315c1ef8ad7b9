"""Checks a step as it is written, with the service's own planner."""

import hashlib
import threading
from typing import Any

from cachetools import LRUCache, cached

from teleflop import graph
from teleflop.arrays import Spec
from teleflop.graph.inference import infer
from teleflop.ops import find


def _digest(op: str, fields: dict[str, Any], specs: dict[str, Spec]) -> bytes:
    """Unlike the values themselves, their text tells 1 from 1.0 and True."""
    return hashlib.blake2b(repr((op, fields, specs)).encode()).digest()


@cached(LRUCache(4096), _digest, threading.Lock())
def output_specs(op: str, fields: dict[str, Any], specs: dict[str, Spec]) -> dict[str, Spec]:
    """Programs repeat themselves, and to check a step takes longer than a GPU does to run it."""
    return infer(graph.Pipeline.of(find(op).parse(fields)), specs, None)[0].nodes[0].outputs
