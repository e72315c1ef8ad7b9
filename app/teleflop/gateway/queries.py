"""The query parameters of the routes. An unknown one is refused, like an unknown field."""

from collections.abc import Mapping
from enum import StrEnum
from functools import lru_cache
from typing import Annotated, Any, ClassVar, TypeVar

from fastapi import Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from starlette.datastructures import QueryParams

from teleflop.aliases import checked_alias
from teleflop.arrays import Order
from teleflop.formats.options import Format, ReadOptions
from teleflop.jobs import Device, Keep, Priority, Status
from teleflop.ops.refusals import refusal

_TEN_YEARS = 10 * 365 * 24 * 3600
_MAX_CACHED_BYTES = 200

Seconds = Annotated[float, Field(allow_inf_nan=False, json_schema_extra={"format": "double"})]
WholeSeconds = Annotated[int, Field(le=_TEN_YEARS)]
Optimize = Annotated[bool, Field(description="With false, every step runs by itself, as written.")]
Label = Annotated[str, Field(min_length=1, max_length=200)]
Matrices = Annotated[
    bool, Field(description="With true, vectors, scalars and default axes are as in MATLAB.")
]
IndexBase = Annotated[
    int, Field(ge=0, le=1, description="With 1, ops count from 1 and go by columns, as in Julia.")
]


class Values(StrEnum):
    """How a reply carries the values of small outputs. Big integers are always text."""

    JSON = "json"
    BASE64 = "base64"


class BaseQuery(BaseModel):
    """Itself, the query of a route that takes no parameters."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


Wait = Annotated[Seconds, Field(ge=0, le=60, description="Seconds to wait for the job to end.")]


class PollQuery(BaseQuery):
    wait: Wait = 0
    values: Values = Values.JSON


class PlanQuery(BaseQuery):
    optimize: Optimize = True
    index_base: IndexBase = 0
    matrices: Matrices = False


class JobQuery(BaseQuery):
    device: Device = Device.AUTO
    priority: Priority = Priority.NORMAL
    timeout: Seconds = Field(3600, gt=0, le=_TEN_YEARS)
    """Seconds of running time after which the job fails."""
    ttl: Annotated[WholeSeconds, Field(ge=1)] | None = None
    """Seconds for which the job and its outputs are kept after it ends. The default is a day."""
    optimize: Optimize = True
    label: Label | None = None
    """Any text by which to know the job, and to find it. Jobs may share one."""
    index_base: IndexBase = 0
    matrices: Matrices = False


class SubmitQuery(JobQuery, PollQuery):
    keep: Keep = Keep.STORE
    webhook: str | None = Field(None, max_length=2000)
    """A URL that gets a signed POST when the job ends. The operator must have listed its host."""


class CallQuery(JobQuery):
    wait: Wait = 25
    buffer: str | None = Field(None, max_length=100)
    """The buffer that has the inputs, in place of the body. It may still be filling."""
    max_reply_bytes: int | None = Field(None, ge=0, lt=2**63)
    """Large outputs that come to more are only named in the reply, to be fetched in stretches."""


class BufferQuery(BaseQuery):
    size: int = Field(ge=1, lt=2**63)
    """The bytes of all the call's inputs."""


class StretchQuery(BaseQuery):
    start: int = Field(0, ge=0, lt=2**63)
    stop: int | None = Field(None, ge=0, lt=2**63)
    """The byte after the last. The default is the buffer's end."""


class UploadQuery(ReadOptions):
    ttl: Annotated[WholeSeconds, Field(ge=0)] | None = None
    """Seconds for which the array is kept. The default is a day; 0 is until it is deleted."""
    alias: Annotated[str, AfterValidator(checked_alias)] | None = None
    """A name of up to 128 characters, so that @alias is a ref. An array that has it loses it."""


class PartsQuery(UploadQuery):
    may_come_in_body: ClassVar[bool] = True
    size: int = Field(ge=0, lt=2**63)
    """The length of the whole file, in bytes."""


class DownloadQuery(BaseQuery):
    format: Format | None = None
    """The default is npy; decimal for big integers, and npz for a sparse matrix."""
    order: Order | None = None
    """The memory order of a raw download. The default is C."""
    sample_rate: Annotated[int, Field(ge=1, lt=2**32)] | None = None
    """The frames a second of a WAV file. The default is the array's own, or else 44100."""
    header: bool | None = None
    """With true, a CSV or TSV file starts with the array's `columns`, if it has any."""


class FormatsQuery(BaseQuery):
    ref: str = Field(min_length=1, max_length=200)
    """A stored array."""


class PageQuery(BaseQuery):
    cursor: str | None = Field(None, max_length=100)
    """The next_cursor of the page before."""
    limit: int = Field(100, ge=1, le=1000)


class JobListQuery(PageQuery):
    status: Status | None = None
    op: str | None = Field(None, min_length=1, max_length=100)
    """An op's name, or pipeline."""
    label: Label | None = None
    """The whole of a label, exactly."""
    ids: str | None = Field(None, min_length=1, max_length=3100)
    """Up to 100 jobs' ids, between commas. One that is gone is left out."""


class EventsQuery(BaseQuery):
    wait: Annotated[Seconds, Field(ge=0, le=_TEN_YEARS)] | None = None
    """Seconds after which the stream ends, once it has sent all there is. The default is never."""


class Only(StrEnum):
    """Which arrays to list: the caller's that have an alias, or others' that it may read."""

    NAMED = "named"
    SHARED = "shared"


class ArraysQuery(PageQuery):
    only: Only | None = None
    """The default is all the caller's own."""


class View(StrEnum):
    """What a picture shows of each element. log_magnitude is log10 of its absolute value."""

    REAL = "real"
    IMAGINARY = "imaginary"
    LOG_MAGNITUDE = "log_magnitude"


class PictureQuery(BaseQuery):
    view: View | None = None
    """The default is real, or log_magnitude for complex numbers and integers past 2^1023."""
    width: int = Field(256, ge=1, le=1024)
    """The most columns of cells."""
    height: int = Field(256, ge=1, le=512)
    """The most rows of cells."""
    layer: Annotated[int, Field(ge=0)] | None = None
    """One matrix of a stack, counted in row-major order. The default overlays them all."""
    channel: Annotated[int, Field(ge=0)] | None = None
    """One index of the last axis, such as a colour of an image. The other axes are then drawn."""
    max_bytes: int = Field(2**30, ge=1, lt=2**63)
    """About how much to read. A larger array is sampled."""


Model = TypeVar("Model", bound=BaseModel)
InQuery = Annotated[Model, Query()]
"""Marks an endpoint's `query`, as in `query: InQuery[PageQuery]`."""


def read_query(model: type[BaseModel], text: bytes, more: Mapping[str, Any] | None = None) -> Any:
    """`more` are further parameters, which take the place of those in the query string."""
    if more or len(text) > _MAX_CACHED_BYTES:
        return validated(model, {**QueryParams(text), **(more or {})})
    return _read_cached(model, text)


@lru_cache(256)
def _read_cached(model: Any, text: bytes) -> Any:
    return validated(model, dict(QueryParams(text)))


def validated(model: type[Model], parameters: Mapping[str, Any]) -> Model:
    try:
        return model.model_validate(parameters)
    except ValidationError as error:
        known = model.__pydantic_fields__
        raise refusal(error.errors(), known, "There is no query parameter") from None
