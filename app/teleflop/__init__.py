"""Lend a GPU to any program that can make an HTTP request.

The public names are these, and the exception classes of `teleflop.errors`.
"""

from teleflop.client._client import Client
from teleflop.client._handles import Job, RemoteArray
from teleflop.errors import TeleflopError, TeleflopWarning

__all__ = ["Client", "Job", "RemoteArray", "TeleflopError", "TeleflopWarning"]
