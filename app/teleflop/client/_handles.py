"""Handles to what stays on the server: arrays and jobs."""

import os
import time
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import DType
from teleflop.client._http import Http
from teleflop.client._transfer import download
from teleflop.errors import Cancelled, TeleflopError, TeleflopWarning
from teleflop.formats import array_object
from teleflop.jobs import Status

LONGEST_WAIT = 60


class RemoteArray:
    """An array on the server. Pass it to an op as often as you like: it does not move."""

    def __init__(self, http: Http, fields: Mapping[str, Any]) -> None:
        self._http = http
        self._fields = dict(fields)
        self.ref: str = fields["ref"]
        self.dtype: str = fields["dtype"]
        self.shape: tuple[int, ...] = tuple(fields["shape"])

    def __repr__(self) -> str:
        return f"<RemoteArray {self.ref}: {self.dtype} {list(self.shape)}>"

    def numpy(self) -> NDArray[Any]:
        """The values. Big integers are Python's, in an array of objects."""
        carried = {k: self._fields.get(k) for k in ("dtype", "shape", "data", "text", "base64")}
        if inline := array_object.read_values(carried):
            return inline.values.copy()
        if self.dtype == DType.BIGINT:
            text = self._http.read(self._data_path, {"format": "hex"})
            numbers = [int(line, 16) for line in text.split()]
            return np.array(numbers, object).reshape(self.shape)
        order = self._fields.get("order", "C")
        array = np.empty(self.shape, self.dtype, order)
        query = {"format": "raw", "order": order}
        download(self._http, self._data_path, query, array.ravel("K").view(np.uint8))
        return array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.numpy(), dtype)

    def save(self, target: str | os.PathLike[str] | BinaryIO, format: str | None = None) -> None:
        """Download into a file: as .npy, or big integers in decimal, unless `format` says."""
        if not isinstance(target, str | os.PathLike):
            self._http.copy(self._data_path, {"format": format}, target)
            return None
        path = Path(target)
        if path.exists() and not path.is_file():  # such as /dev/stdout
            with path.open("wb") as file:
                return self.save(file, format)
        draft = path.with_name(f".{path.name}.part")
        try:
            with draft.open("wb") as file:
                self.save(file, format)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def delete(self) -> None:
        self._http.json("DELETE", f"/v1/arrays/{self.ref}")

    @property
    def _data_path(self) -> str:
        return f"/v1/arrays/{self.ref}/data"


class Job:
    """A job, as it stood when it was last asked about."""

    id: str
    status: str
    """queued, running, succeeded, failed or cancelled."""
    device: str
    device_name: str | None
    attempts: int
    progress: float
    timings: dict[str, float]
    outputs: dict[str, RemoteArray]
    error: TeleflopError | None

    def __init__(self, http: Http, fields: Mapping[str, Any]) -> None:
        self._http = http
        self._update(fields)

    def __repr__(self) -> str:
        return f"<Job {self.id}: {self.status} on {self.device_name or self.device}>"

    def refresh(self) -> Self:
        """Ask how the job stands now."""
        return self._poll(0)

    def wait(self, timeout: float | None = None) -> Self:
        """Wait until the job has succeeded. If it fails, raise the exception of its code.

        After `timeout` seconds this raises TimeoutError, and the job goes on.
        """
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while not Status(self.status).is_final:
            self._poll(min(LONGEST_WAIT, max(0, deadline - time.monotonic())))
            if time.monotonic() >= deadline and not Status(self.status).is_final:
                raise TimeoutError(f"{self.id} is still {self.status} after {timeout} s.")
        if self.status == Status.CANCELLED:
            raise Cancelled(f"{self.id} was cancelled.")
        if self.error:
            raise self.error
        while self._warnings:
            warning = self._warnings.pop(0)
            warnings.warn(TeleflopWarning(warning["detail"], warning["code"]), stacklevel=2)
        return self

    def cancel(self) -> Self:
        """Stop the job, unless it has ended."""
        self._update(self._http.json("POST", f"/v1/jobs/{self.id}/cancel"))
        return self

    def delete(self) -> None:
        """Forget the job and delete its outputs."""
        self._http.json("DELETE", f"/v1/jobs/{self.id}")

    def _poll(self, wait: float) -> Self:
        query = {"wait": round(wait, 3), "values": "base64"}
        self._update(self._http.json("GET", f"/v1/jobs/{self.id}", query))
        return self

    def _update(self, fields: Mapping[str, Any]) -> None:
        for name in ("id", "status", "device", "device_name", "attempts", "progress", "timings"):
            setattr(self, name, fields[name])
        self.outputs = {name: RemoteArray(self._http, a) for name, a in fields["outputs"].items()}
        self.error = fields["error"] and TeleflopError.from_problem(fields["error"])
        self._warnings = list(fields["warnings"])
