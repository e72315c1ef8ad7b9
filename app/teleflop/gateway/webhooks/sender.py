"""Delivers the webhooks that are due, and decides when to try again."""

import asyncio
import logging
import random
from collections import Counter

from teleflop.db.notices import Notices
from teleflop.errors import TeleflopError
from teleflop.gateway.webhooks.request import post
from teleflop.gateway.webhooks.urls import is_listed
from teleflop.queue.deliveries import Attempt, Deliveries
from teleflop.settings import Settings

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 15
RETRY_SECONDS = (2, 10, 60, 300, 1800, 2 * 3600, 5 * 3600, 10 * 3600, 14 * 3600)

_LEASE_SECONDS = 2 * TIMEOUT_SECONDS
_AT_ONCE = 8  # for each owner, so that one's slow receiver holds up no other
_MAX_RETRY_AFTER = 3600
_TOPIC = "deliveries"  # as webhooks.lua publishes it


class WebhookSender:
    def __init__(self, deliveries: Deliveries, notices: Notices, settings: Settings) -> None:
        self._deliveries, self._notices, self._settings = deliveries, notices, settings
        self._under_way: dict[asyncio.Task[None], str] = {}

    async def run(self) -> None:
        """Until the gateway stops or Redis fails. An attempt that is cut short is made again."""
        while self._settings.webhook_hosts and not self._notices.is_closing:
            for attempt in await self._notices.wait(_TOPIC, self._claim, bool, 60):
                task = asyncio.create_task(self._deliver(attempt))
                self._under_way[task] = attempt.owner
                task.add_done_callback(self._make_room)

    async def _claim(self) -> list[Attempt]:
        if self._notices.is_closing:
            return []
        busy = Counter(self._under_way.values())
        return await self._deliveries.claim(_AT_ONCE, busy, _LEASE_SECONDS)

    def _make_room(self, task: asyncio.Task[None]) -> None:
        del self._under_way[task]
        self._notices.wake(_TOPIC)

    async def _deliver(self, attempt: Attempt) -> None:
        facts = {"job": attempt.event.job_id, "host": attempt.webhook.host}
        try:
            error, pause = await self._send(attempt)
            retry = None
            if pause is not None and attempt.number <= len(RETRY_SECONDS):
                retry = max(pause, RETRY_SECONDS[attempt.number - 1]) * random.uniform(1, 1.2)
            await self._deliveries.record(attempt, error, retry)
        except TeleflopError as fault:
            log.warning("A webhook will be sent again. %s", fault.detail, extra=facts)
            return
        if error and retry is None:
            log.warning("A webhook was given up. %s", error, extra=facts)

    async def _send(self, attempt: Attempt) -> tuple[str | None, float | None]:
        """What went wrong; and the least pause before another attempt, if one may help."""
        if attempt.is_revoked:
            return "The API key was revoked.", None
        if not is_listed(attempt.webhook, self._settings):
            return "Its host is no longer in TELEFLOP_WEBHOOK_HOSTS.", None
        secret = await self._deliveries.secret(attempt.owner)
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                reply = await post(attempt.webhook, attempt.event, secret)
        except TimeoutError:
            return f"The receiver did not answer within {TIMEOUT_SECONDS} s.", 0
        except OSError as error:
            return f"The receiver cannot be reached: {str(error) or 'it hung up'}.", 0
        if reply.status < 300:
            return None, None
        moved = " Redirects are not followed." if reply.status < 400 else ""
        pause = None if reply.status == 410 else min(reply.retry_after, _MAX_RETRY_AFTER)
        return f"The receiver answered {reply.status}.{moved}", pause
