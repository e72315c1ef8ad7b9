"""Where webhooks may go. A URL is parsed only here, and its parts are what is connected to."""

import re

from teleflop.errors import InvalidRequest, quoted
from teleflop.queue.records import Webhook
from teleflop.settings import AUTHORITY, Settings

_URL = re.compile(rf"(?P<scheme>https?)://{AUTHORITY}(?P<path>[/?][!\"$-~]*)?", re.I | re.ASCII)


def checked_webhook(url: str, settings: Settings) -> Webhook:
    if not settings.webhook_hosts:
        raise InvalidRequest(
            "Webhooks are off. The operator turns them on with TELEFLOP_WEBHOOK_HOSTS.",
            field="webhook",
        )
    if not (parts := _URL.fullmatch(url)) or int(parts["port"] or 0) >= 2**16:
        raise InvalidRequest(
            "webhook must be a URL like https://host:8443/path, in ASCII, with no user, "
            "space or fragment.",
            field="webhook",
        )
    is_secure = parts["scheme"].lower() == "https"
    port = int(parts["port"] or (443 if is_secure else 80))
    path = "/" + (parts["path"] or "").removeprefix("/")
    webhook = Webhook(url, is_secure, parts["host"].lower(), port, path)
    if not is_listed(webhook, settings):
        raise InvalidRequest(
            f"Webhooks may not go to {quoted(webhook.host, 100)}, port {port}. "
            "The operator lists hosts in TELEFLOP_WEBHOOK_HOSTS.",
            field="webhook",
        )
    return webhook


def is_listed(webhook: Webhook, settings: Settings) -> bool:
    listed = settings.webhook_hosts.split(",")
    return webhook.host in listed or f"{webhook.host}:{webhook.port}" in listed
