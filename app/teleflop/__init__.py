"""Lend a GPU to any program that can make an HTTP request.

The public names are these, and the exception classes of `teleflop.errors`.
"""

from teleflop.client._client import Client
from teleflop.client._handles import Job, RemoteArray
from teleflop.client._lazy import Lazy
from teleflop.client._pipeline import Pipeline
from teleflop.errors import TeleflopError, TeleflopWarning

__all__ = ["Client", "Job", "Lazy", "Pipeline", "RemoteArray", "TeleflopError", "TeleflopWarning"]
