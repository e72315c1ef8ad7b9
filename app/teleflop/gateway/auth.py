"""Who may call: by API key once there is one, and until then only programs on this machine."""

import ipaddress
import math
import time
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import urlsplit

from cachetools import FIFOCache
from starlette.types import Scope

from teleflop.db import api_keys
from teleflop.db.client import AsyncRedisClient
from teleflop.errors import Forbidden, TeleflopError, Unauthorized, over_quota, quoted
from teleflop.settings import Settings

_CACHE_SIZE = 1024


def needs_api_key(path: str) -> bool:
    """It goes by the path, so that no route of the API can be left open by mistake."""
    return path.startswith(("/v1", "/metrics"))


@dataclass(frozen=True)
class _KeyLookup:
    has_keys: bool
    owner: str | None
    until: float


class Authenticator:
    def __init__(self, redis: AsyncRedisClient, settings: Settings, *, is_exposed: bool) -> None:
        """One that `is_exposed` beyond loopback needs an API key even if Redis lost them all."""
        self._redis = redis
        self._settings = settings
        self._is_exposed = is_exposed
        self._origins = settings.origins()
        self._cache = FIFOCache[bytes, _KeyLookup](_CACHE_SIZE)

    async def owner(self, scope: Scope) -> str | None:
        """Whom the request acts for; None on a public route. Raises if it is not allowed."""
        headers, path = dict(scope["headers"]), scope["path"]
        is_public = not needs_api_key(path)
        cross_site = None if self._is_exposed else self._cross_site(headers)
        if is_public and not cross_site:
            return None  # These must answer without Redis.
        secret = b"" if is_public else _bearer(headers.get(b"authorization", b""))
        known = self._cache.get(secret)
        if known is None or known.until < time.monotonic():
            known = await self._look_up(secret)
        if cross_site and not known.has_keys:
            raise cross_site
        if known.owner is None and not is_public:
            raise Unauthorized(
                "The API key is unknown, or was revoked."
                if secret
                else "This service needs an API key. Send it as `Authorization: Bearer KEY`, or "
                "set TELEFLOP_KEY. Its operator makes one with `teleflop keys create NAME`."
            )
        return known.owner

    def credentials(self, scope: Scope) -> dict[str, object]:
        """What Redis needs to check the request's API key again, for as long as a reply lasts."""
        secret = _bearer(dict(scope["headers"]).get(b"authorization", b""))
        return {"digest": api_keys.digest(secret), "needs_key": self._is_exposed}

    async def _look_up(self, secret: bytes) -> _KeyLookup:
        until = time.monotonic() + api_keys.CACHE_SECONDS
        rules = {"needs_key": self._is_exposed, "default_rate": self._settings.quota_rate}
        reply = await self._redis.call("admit", digest=api_keys.digest(secret), **rules)
        has_keys, owner, rate, early = reply
        if early:
            limit = float(rate or 0)
            error = over_quota("rate", limit, f"The quota is {limit:g} requests a second.")
            error.retry_after = math.ceil(early / 10**6)
            raise error
        lookup = _KeyLookup(bool(has_keys), owner.decode() if owner else None, until)
        if owner and not rate:  # Under a quota of requests, each must be counted.
            self._cache[secret] = lookup
        return lookup

    def _cross_site(self, headers: dict[bytes, bytes]) -> TeleflopError | None:
        """A web page can reach loopback, under its own name too if its DNS says so."""
        host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
        remedy = "Make an API key with `teleflop keys create NAME`"
        if not _is_local(host, self._settings.host):
            name = quoted(host.decode("latin-1"))
            return Forbidden(f"A service without API keys does not answer to {name}. {remedy}.")
        if origin is None or origin in (b"http://" + host, b"https://" + host):
            return None
        if (page := origin.decode("latin-1")) in self._origins:
            return None
        return Forbidden(
            f"A service without API keys does not serve the page {quoted(page)}. "
            f"{remedy}, or name the page in TELEFLOP_CORS_ORIGINS."
        )


def _bearer(header: bytes) -> bytes:
    scheme, _, secret = header.partition(b" ")
    return secret.strip() if scheme.lower() == b"bearer" else b""


@lru_cache(16)
def _is_local(host: bytes, own_name: str) -> bool:
    try:
        name = urlsplit("//" + host.decode()).hostname or ""
        return name in ("localhost", own_name.lower()) or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
