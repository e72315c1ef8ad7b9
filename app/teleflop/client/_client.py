"""The client itself."""

import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from teleflop.client import _calls, _requests
from teleflop.client._connection import connect, paginate, path_of, prune_arrays
from teleflop.client._encoding import as_call_operand, as_fields, as_operand, with_packed_batches
from teleflop.client._http import READ_TIMEOUT
from teleflop.client._job import Job
from teleflop.client._methods import ClientOps
from teleflop.client._ops import JOB_OPTIONS
from teleflop.client._pipeline import Pipeline
from teleflop.client._remote_array import RemoteArray, handle_of
from teleflop.client._settings import Settings
from teleflop.client._stacks import is_stack
from teleflop.client._sweep import Sweep
from teleflop.client.array import functions, sparse  # noqa: F401
from teleflop.client.array.core import Device
from teleflop.client.array.random import Generator
from teleflop.client.array.resident import Residents
from teleflop.errors import InvalidRequest
from teleflop.ops import find as find_op


class Client(ClientOps, Device):
    """A connection to Teleflop. Each op is a method: NumPy or int in, NumPy or int out.

    `url` and `key` default to TELEFLOP_URL and TELEFLOP_KEY. Threads may share a client.
    `read_timeout` is the seconds for which the service may be silent when it owes a reply.
    """

    def __init__(
        self, url: str | None = None, key: str | None = None, *, read_timeout: float = READ_TIMEOUT
    ) -> None:
        self._http = connect(url, key, read_timeout)
        self._http.client = _ClientOf(self._http.settings, self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_session"}

    def __repr__(self) -> str:
        return f"Client({self._http.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def upload(
        self, value: Any, *, alias: str | None = None, ttl: int | None = None, **options: Any
    ) -> RemoteArray:
        """Store an array, a sparse matrix, an int, a list or the file at a path.

        With an `alias`, "@alias" is a ref. `ttl=0` keeps it until deleted. `options` say how to
        read a file, such as `name="K"` for one array of several. A list of paths is one stack, with
        the files along its first axis.
        """
        if options and not (isinstance(value, str | os.PathLike) or is_stack(value)):
            raise InvalidRequest(f"{min(options)} says how to read a file, and this is no path.")
        query = {name: _as_text(option) for name, option in options.items()}
        return _requests.store(self._http, value, ttl, alias, **query)

    def submit(self, op: str, /, **fields: Any) -> Job:
        """Queue an op and return at once. It also takes a job's options, such as `label`."""
        options, residents = _take_options(fields), Residents(self._http)
        body = _encoded(op, fields, residents, as_operand)
        request = partial(_requests.submit, self._http, f"/v1/ops/{op}", body, options)
        return residents.send(request, durable=True)

    def map(self, op: str, fields: Iterable[Mapping[str, Any]], /, **common: Any) -> list[Any]:
        """Run an op once for each item of `fields`, and give the results in their order.

        `common` are fields and options of every job. An item that fails has its exception in place
        of its result, and a warning says so. Ctrl-C cancels the jobs that are left.
        """
        if isinstance(fields, Mapping):
            raise TypeError("map takes one dict of fields for each job: [{'x': x} for x in xs]")
        name, keeps_jobs = find_op(op).name, common.get("ttl") is not None
        sweep = Sweep(
            self._http, lambda item: self.submit(name, **{**common, **item}), keeps_jobs=keeps_jobs
        )
        return sweep.run(name, fields)

    def pipeline(self) -> Pipeline:
        """Start a job of many steps, whose intermediates stay on the device."""
        return Pipeline(self._http)

    def rng(self, seed: int | None = None) -> Generator:
        """Draws Arrays on the service, as `numpy.random.default_rng` draws NumPy's."""
        return Generator(self, seed)

    def job(self, id: str) -> Job:
        """The job with this id."""
        return Job(self._http, self._http.json("GET", path_of("jobs", id), {"values": "base64"}))

    def jobs(
        self, *, status: str | None = None, op: str | None = None, label: str | None = None
    ) -> Iterator[Job]:
        """The jobs, newest first: all, or those with this status, op and label."""
        found = paginate(self._http, "jobs", status=status, op=op, label=label)
        return (Job(self._http, fields) for fields in found)

    def array(self, ref: str) -> RemoteArray:
        """The array that a ref, "@alias" or "@owner/alias" names now."""
        return handle_of(self._http, ref)

    def arrays(self, only: Literal["named", "shared"] | None = None) -> Iterator[RemoteArray]:
        """Your arrays, newest first; or only the named ones, or those that others share."""
        found = paginate(self._http, "arrays", only=only)
        return (RemoteArray(self._http, fields) for fields in found)

    def prune(self, *, older_than: int = 0, dry_run: bool = False) -> int:
        """Delete your arrays that are neither named nor shared, and say how many those were.

        Those that Arrays hold are among them, unless they are within `older_than` seconds of age.
        """
        return prune_arrays(self._http, older_than, dry_run)["arrays"]

    def webhook_secret(self) -> str:
        """The secret that signs this API key's webhooks."""
        return str(self._http.json("GET", "/v1/webhooks/secret")["secret"])

    def workers(self) -> list[dict[str, Any]]:
        """The live workers, as GET /v1/workers describes them."""
        return list(paginate(self._http, "workers"))

    def _run_op(self, op: str, fields: dict[str, Any]) -> dict[str, Any]:
        options, residents = _take_options(fields), Residents(self._http)
        body = _encoded(op, fields, residents, as_call_operand)
        return residents.send(partial(_calls.call, self._http, {"op": op, "fields": body}, options))


class _ClientOf:
    """Gives a handle the client that it came from, or a new one once that is gone."""

    def __init__(self, settings: Settings, client: Client | None = None) -> None:
        self._settings, self._alive = settings, client and weakref.ref(client)

    def __call__(self) -> Client:
        url, key, read_timeout = self._settings
        return (self._alive and self._alive()) or Client(url, key, read_timeout=read_timeout)

    def __reduce__(self) -> Any:
        return _ClientOf, (self._settings,)


def _encoded(
    op: str, fields: dict[str, Any], residents: Residents, travelling: Callable[[Any], Any]
) -> dict[str, Any]:
    def operand(x: Any) -> Any:
        value = residents.value_of(x)
        return travelling(x) if value is None else residents.ref_of(value)

    return as_fields(op, with_packed_batches(op, fields), operand)


def _take_options(fields: dict[str, Any]) -> dict[str, Any]:
    """The job's, from among the op's fields."""
    return {name: fields.pop(name) for name in (*JOB_OPTIONS, "keep", "webhook") if name in fields}


def _as_text(option: Any) -> Any:
    """A file's option as a query has it. A dtype may be NumPy's, and a shape a tuple."""
    if isinstance(option, type | np.dtype):
        return np.dtype(option).name
    if isinstance(option, list | tuple):
        return ",".join(map(str, option)) or "[]"
    return str(option).lower() if isinstance(option, bool) else option
