"""The JSON bodies that change arrays. An unknown field is refused."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from teleflop.errors import InvalidRequest, TooLarge
from teleflop.formats.json_text import parse_json
from teleflop.gateway.queries import WholeSeconds
from teleflop.gateway.routing import ApiRequest
from teleflop.gateway.spool import Spool
from teleflop.ops.refusals import refusal

MAX_REFS = 10_000
_MAX_BYTES = 2**20


class Change(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)


class ArrayChange(Change):
    """What to change of an array."""

    durable: bool | None = None
    """With true, the reply comes once the array is in the store."""


class Refs(Change):
    """Some arrays. A ref that names none is ignored."""

    refs: list[Annotated[str, Field(max_length=64)]] = Field(max_length=MAX_REFS)


class Renewal(Refs):
    """Arrays to keep for longer. A ref that names none is ignored."""

    ttl: Annotated[WholeSeconds, Field(ge=0)]
    """Seconds from now; 0 is until they are deleted. A longer life is not shortened."""


CHANGES = (ArrayChange, Refs, Renewal)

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
