"""Pickles that earlier releases made look for these classes here."""

from teleflop.client._job import Job
from teleflop.client._remote_array import RemoteArray

__all__ = ["Job", "RemoteArray"]
