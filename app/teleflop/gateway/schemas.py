"""The replies, as the OpenAPI spec describes them. replies.py builds them.

Replies will gain fields and values, so each allows more properties, and only `status` is an enum.
"""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from teleflop.jobs import JobWarning, Status

# Without a format, generated Go clients use 32 bits. spec.py gives every integer its own.
Double = Annotated[float, Field(json_schema_extra={"format": "double"})]


class Reply(BaseModel):
    model_config = ConfigDict(extra="allow", use_attribute_docstrings=True)


class Array(Reply):
    """An operand or an output: a ref, values, or both.

    Values are flat and row-major, in one of data, text and base64. A complex value is two entries,
    real then imaginary. As an operand, a number, a nested list or a ref's string will also do.
    """

    ref: str | None = None
    """A stored array. An operand may also have @alias or @owner/alias here."""
    alias: str | None = None
    """Its name among its owner's arrays. Only the arrays' own routes give it."""
    owner: str | None = None
    """Of an array that is shared with the caller: the name of its owner's API key."""
    shared_with: list[str] | None = None
    """Of the caller's own: the names of the API keys that may read it."""
    dtype: str | None = None
    """float16/32/64, complex64/128, int8/16/32/64, uint8/16/32/64, bool or bigint."""
    shape: list[int] | None = None
    layout: str | None = None
    """dense, or csr for a sparse matrix, whose values travel only as a file or in a call."""
    nnz: int | None = None
    """Of a sparse matrix: the entries that it stores. In a plan, the most that it may store."""
    data: list[Double] | None = None
    """The values, where JSON numbers hold each one exactly."""
    text: list[str] | None = None
    """The values as strings: NaN, Infinity, -0.0, integers past 2^53, big integers."""
    base64: str | None = None
    """The values as little-endian bytes."""
    bits: int | None = None
    """Of big integers: the bit length of the largest."""
    radix: int | None = None
    """Of stored big integers: 2 or 10. A download in the other radix is converted."""
    order: str | None = None
    """F where the stored bytes are column-major. It is absent beside values."""
    durable: bool | None = None
    """False while it is only in a worker's memory, and so is lost if that worker dies."""
    expires_at: datetime | None = None
    """Absent for an array that is kept until it is deleted."""
    skipped: list[str] | None = None
    """What the uploaded file had besides the array, such as a header row."""
    columns: list[str] | None = None
    """Of an uploaded table with a header: the name of each column."""
    sample_rate: int | None = None
    """Of an uploaded WAV file: its frames a second."""
    checked: bool | None = None
    """Of an int64 operand: fail with overflow where arithmetic on it would wrap around."""


class Problem(Reply):
    """Why a request was refused, or a job failed (RFC 9457)."""

    type: str
    title: str
    status: int
    code: str
    """Stable, such as shape_mismatch."""
    detail: str
    """The cause and the remedy."""
    field: str | None = None
    step: str | None = None
    choices: list[str] | None = None
    """Of a file with several arrays: the first 100 values that `field` may have."""
    quota: str | None = None
    """Of quota_exceeded: bytes, jobs, rate, streams or webhooks."""
    limit: Double | None = None
    """The size of that quota."""


class Timings(Reply):
    """Where a job's time went, in milliseconds."""

    queued_ms: Double
    load_ms: Double
    compute_ms: Double
    """The steps alone, with the device synchronised."""
    store_ms: Double


class Webhook(Reply):
    """How the delivery of a job's webhook stands."""

    url: str
    status: str
    """pending, and then for good delivered or failed."""
    attempts: int
    error: str | None
    """Why the last attempt failed."""
    next_attempt_at: datetime | None


class WebhookSecret(Reply):
    secret: str
    """whsec_, and then the key of HMAC-SHA256 in base64."""


class Job(Reply):
    """A job as it stands."""

    id: str
    op: str
    label: str | None = None
    """The text that it was submitted with."""
    status: Status
    index_base: int | None = None
    """What the indices in its outputs and its messages count from."""
    priority: str
    device: str
    """The one that was asked for, until a worker takes the job; then that worker's."""
    device_name: str | None
    worker: str | None = None
    """The name of the worker that took it."""
    outputs: dict[str, Array]
    warnings: list[JobWarning]
    error: Problem | None
    attempts: int
    progress: Double
    timings: Timings
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    expires_at: datetime | None
    webhook: Webhook | None = None


class Call(Reply):
    """One kernel or library call of a plan."""

    op: str
    """An op's name, or fused for a kernel that is compiled for these steps."""
    steps: list[str]
    """The ids of the steps that it covers, as loop/step inside a loop."""
    loop: str | None
    """The innermost loop that repeats it. Null if it runs once."""


class Plan(Reply):
    """What a pipeline would give."""

    outputs: dict[str, Array]
    """Their dtypes and shapes. What a loop collects until a condition holds may be shorter."""
    peak_bytes: int | None
    """The most device memory that it would need. Null where a big integer may grow in a loop."""
    schedule: list[Call]
    """What would run, in order."""


class Picture(Reply):
    """An array reduced to a grid of cells. Each keeps its extremes, so a spike is never lost.

    Axes of length 1 are dropped. The last that remains runs across, the one before it runs down,
    and any others count layers. low, high and flags have an entry for each cell, row by row.
    """

    kind: str
    """empty, scalar, line, heat_map, or spy for a sparse matrix, which keeps both its axes."""
    view: str
    """real, imaginary or log_magnitude."""
    views: list[str]
    """Those that this array has."""
    layers: int
    rows: int
    columns: int
    cell_rows: int
    """The rows of the array in each cell. The last cell may have fewer."""
    cell_columns: int
    width: int
    """Cells across."""
    height: int
    low: list[Double]
    """The least finite value in each cell; 0 where it has none."""
    high: list[Double]
    flags: list[int]
    """A sum of 1: no finite value, 2: a NaN, 4: +infinity, 8: -infinity (in a log view, a zero).
    In a spy plot, 1 alone is a cell without entries."""
    sampled: bool
    """Whether only evenly spaced ranges were read. What lies between them is not shown."""
    elements_read: int
    nans: int
    """How many of the elements that were read are NaN."""
    positive_infinities: int
    negative_infinities: int


class Pruned(Reply):
    """The arrays that were deleted, or in a dry run would be."""

    arrays: int
    nbytes: int


class FileFormat(Reply):
    """A format of downloads."""

    format: str
    suffix: str
    """The usual ending of its files, without the dot."""


class Upload(Reply):
    """An upload in parts. Every part but the last has `part_size` bytes."""

    id: str
    part_size: int
    parts: int


class Buffer(Reply):
    """Shared memory for the inputs of one call. It is filled in blocks of `block_size` bytes."""

    id: str
    block_size: int


class Worker(Reply):
    """A live worker."""

    name: str
    hostname: str
    device: str
    state: str
    """starting, idle or busy."""
    pid: int | None
    device_name: str | None
    memory_bytes: int | None
    memory_used_bytes: int | None = None
    """On its device, by any process."""
    load: Double | None = None
    """The share of the last few seconds that it spent on jobs."""
    draining: bool | None = None
    """Whether it has been told to take no more jobs."""
    keeps_arrays: bool | None = None
    """Whether it has arrays that are not durable."""
    job: str | None
    """Its job, if that is the caller's."""


class QueueCounts(Reply):
    """How many jobs there are: everyone's, and the caller's own."""

    queued: int
    running: int
    own_queued: int
    own_running: int


class Parameter(Reply):
    """A field of an op."""

    name: str
    kind: str
    """Of an operand: array, scalar, arrays or named arrays. Of an option: integer, integers,
    number, boolean, string, choice or a dtype."""
    form: str | None
    """Of an operand: what a matrix with one row or one column stands for. Null for an option."""
    is_index: bool
    """Whether it follows `index_base`."""
    is_integer: bool
    """Whether it takes only integers."""
    choices: list[str]
    default: object
    description: str


class Operation(Reply):
    """An op of the catalogue. Its route's request schema describes its fields."""

    name: str
    family: str
    summary: str
    fields: list[str]
    required: list[str]
    outputs: list[str]
    dtypes: list[str]
    example: dict[str, object]
    """Its indices count from 0."""
    description: str | None = None
    parameters: list[Parameter] | None = None
    index_outputs: list[str] | None = None
    """The outputs that follow `index_base`."""


class Health(Reply):
    status: str


class Page(Reply):
    next_cursor: str | None
    """Pass it as `cursor` for the next page. Null on the last."""


class JobList(Page):
    """Jobs, newest first, without their outputs' values."""

    items: list[Job]


class ArrayList(Page):
    """Arrays, newest first."""

    items: list[Array]


class FileFormatList(Page):
    items: list[FileFormat]


class WorkerList(Page):
    items: list[Worker]


class OperationList(Page):
    items: list[Operation]
