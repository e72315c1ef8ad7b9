"""Tells a request that is sent again from another one with the same Idempotency-Key."""

import hashlib

import xxhash

from teleflop.gateway.queries import JobQuery, SubmitQuery
from teleflop.gateway.routing import ApiRequest
from teleflop.jobs import Keep
from teleflop.queue.jobs import IdempotencyKey

IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A request sent again with the same Idempotency-Key gives the first one's job.",
    "schema": {"type": "string"},
}
"""The header, as the spec describes it."""


def idempotency_key(
    request: ApiRequest, name: str, query: JobQuery, content: bytes, keep: Keep = Keep.STORE
) -> IdempotencyKey:
    if not (header := request.headers.get("idempotency-key")):
        return IdempotencyKey()
    options = f"{name} {query.device} {query.priority} {query.timeout} {query.ttl}"
    if not query.optimize:  # The fingerprints that earlier releases stored must still match.
        options += " unoptimised"
    if query.index_base:
        options += " from 1"
    if query.matrices:
        options += " of matrices"
    if keep is Keep.DEVICE:
        options += " kept"
    if query.label:
        options += f" label {query.label!r}"
    if isinstance(query, SubmitQuery) and query.webhook:
        options += f" webhook {query.webhook!r}"
    fingerprint = xxhash.xxh3_128(options.encode())
    fingerprint.update(content)
    return IdempotencyKey(hashlib.sha256(header.encode()).hexdigest()[:32], fingerprint.hexdigest())
