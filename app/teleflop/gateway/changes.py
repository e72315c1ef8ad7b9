"""The JSON bodies that change arrays. An unknown field is refused."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from teleflop.aliases import MAX_REF_LENGTH, checked_alias
from teleflop.errors import InvalidRequest, TooLarge
from teleflop.formats.json_text import parse_json
from teleflop.gateway.queries import WholeSeconds
from teleflop.gateway.routing import ApiRequest
from teleflop.gateway.spool import Spool
from teleflop.ops.refusals import refusal

MAX_REFS = 10_000
MAX_SHARES = 100
_MAX_BYTES = 2**20


class Change(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)


class ArrayChange(Change):
    """What to change of an array. What is left out stays, and a refusal changes none of it."""

    alias: str | None = None
    """A name of up to 128 characters. An array that has it loses it. Empty, or null, is none."""
    ttl: Annotated[WholeSeconds, Field(ge=0)] | None = None
    """Seconds from now until it expires, sooner or later than it would; 0 is never."""
    shared_with: list[Annotated[str, Field(max_length=64)]] | None = Field(
        None, max_length=MAX_SHARES
    )
    """The names of all the API keys that may read it. Empty, or null, is none."""
    durable: bool | None = None
    """With true, the reply comes once the array is in the store. An alias or a share implies it."""

    @field_validator("alias")
    @classmethod
    def _checked(cls, alias: str | None) -> str:
        return checked_alias(alias) if alias else ""

    @field_validator("shared_with")
    @classmethod
    def _each_once(cls, names: list[str] | None) -> list[str]:
        return list(dict.fromkeys(names or ()))


class Refs(Change):
    """Some arrays. A ref that names none is ignored."""

    refs: list[Annotated[str, Field(max_length=MAX_REF_LENGTH)]] = Field(max_length=MAX_REFS)


class Renewal(Refs):
    """Arrays to keep for longer. A ref that names none is ignored."""

    ttl: Annotated[WholeSeconds, Field(ge=0)]
    """Seconds from now; 0 is until they are deleted. A longer life is not shortened."""


class Pruning(Change):
    """Which of the arrays that are neither named nor shared to delete."""

    older_than: Annotated[WholeSeconds, Field(ge=0)] = 0
    """Only those that were made more than so many seconds ago."""
    dry_run: bool = False
    """With true, they are only counted."""


CHANGES = (ArrayChange, Refs, Renewal, Pruning)

Body = TypeVar("Body", bound=Change)


def request_body(model: type[Change], **example: object) -> dict[str, object]:
    """What the spec says of a route that takes this body."""
    schema = {"$ref": f"#/components/schemas/{model.__name__}"}
    content = {"application/json": {"schema": schema, "example": example}}
    return {"requestBody": {"required": True, "content": content}}


async def read_change(request: ApiRequest, model: type[Body]) -> Body:
    with Spool(request.service.storage.folder) as spool:
        async for chunk in request.stream():
            spool.add(chunk)
            if spool.size > _MAX_BYTES:
                raise TooLarge(f"The body has more than {_MAX_BYTES} bytes, or {MAX_REFS} refs.")
        body = b"".join(await spool.take())
    fields = parse_json(body, request.service.settings.max_json_depth)
    if not isinstance(fields, dict):
        raise InvalidRequest("The body must be a JSON object.")
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise refusal(error.errors(), model.__pydantic_fields__, "There is no field") from None
