"""Being told when a job ends: the stream of events, and the secret that signs webhooks."""

import re

from fastapi import APIRouter, Response

from teleflop.errors import InvalidRequest
from teleflop.gateway import schemas
from teleflop.gateway.event_stream import MEDIA_TYPE, EventStream
from teleflop.gateway.queries import EventsQuery, InQuery
from teleflop.gateway.replies import json_reply
from teleflop.gateway.routing import ApiRequest, Route
from teleflop.queue.events import EventReader

router = APIRouter(route_class=Route, tags=["Jobs"])

_LAST_ID = "Last-Event-ID"
_LAST_ID_HEADER = {
    "name": _LAST_ID,
    "in": "header",
    "description": "The stream goes on after this event. Without it, it starts from now.",
    "schema": {"type": "string"},
}
# OpenAPI 3.1 has no schema for a stream: some tools apply one to the body, and some to each event.
_STREAM = {
    "description": "Events `ready`, `job`, `missed` and `problem`, each with JSON as its `data`.",
    "content": {MEDIA_TYPE: {}},
}


@router.get(
    "/v1/events",
    response_class=Response,
    responses={200: _STREAM},
    openapi_extra={"parameters": [_LAST_ID_HEADER]},
)
async def stream_events(request: ApiRequest, query: InQuery[EventsQuery]) -> Response:
    """Server-sent events: `job` as each of the caller's jobs ends, and `missed` after a gap."""
    service, last = request.service, request.headers.get(_LAST_ID, "")
    if not re.fullmatch(r"[0-9]{0,18}", last):
        raise InvalidRequest(f"{_LAST_ID} must be the id of an event, or 0.", field=_LAST_ID)
    notices, credentials = service.arrays.notices, service.auth.credentials(request.scope)
    most, after = service.settings.quota_streams, int(last) if last else None
    reader = EventReader(service.redis, notices, request.owner, credentials, most, after)
    return EventStream(reader, await reader.read(0), notices, query.wait)


@router.get("/v1/webhooks/secret", response_model=schemas.WebhookSecret)
async def get_webhook_secret(request: ApiRequest) -> Response:
    """The secret that signs the caller's webhooks, and nobody else's."""
    secret = await request.service.deliveries.secret(request.owner)
    return json_reply({"secret": secret}, headers={"Cache-Control": "no-store"})
