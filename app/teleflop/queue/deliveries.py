"""The webhooks that are to be delivered, and the secrets that sign them."""

import base64
import secrets
from collections.abc import Mapping
from dataclasses import dataclass

from teleflop.db.client import AsyncRedisClient
from teleflop.queue.events import Event
from teleflop.queue.records import WEBHOOK, Webhook

SECRET_PREFIX = "whsec_"


@dataclass(frozen=True)
class Attempt:
    """One try at a delivery, which no other gateway makes while its lease lasts."""

    owner: str
    number: int
    webhook: Webhook
    event: Event
    is_revoked: bool


class Deliveries:
    def __init__(self, redis: AsyncRedisClient) -> None:
        self._call = redis.call

    async def secret(self, owner: str) -> str:
        """Each owner has its own, from when it is first needed until its API key is rotated."""
        fresh = SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
        secret: bytes = await self._call("webhook_secret", owner=owner, fresh=fresh)
        return secret.decode()

    async def claim(self, most: int, busy: Mapping[str, int], lease: float) -> list[Attempt]:
        """Those that are due. Each owner has at `most` so many under way, with the `busy` ones."""
        claimed = await self._call("claim_deliveries", most=most, busy=dict(busy), lease=lease)
        return [
            Attempt(owner.decode(), n, WEBHOOK.validate_json(to), Event.from_json(event), bool(off))
            for owner, n, to, event, off in claimed
        ]

    async def record(self, attempt: Attempt, error: str | None, retry: float | None) -> None:
        """`retry` is the seconds until the next attempt, if there is to be one."""
        which = {"owner": attempt.owner, "id": attempt.event.job_id, "attempt": attempt.number}
        await self._call("record_attempt", **which, error=error, retry=retry)
