"""API keys. Only their digests are stored, and each belongs to an owner with quotas of its own."""

import hashlib
import re
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from teleflop.db.client import RedisClient
from teleflop.errors import InvalidRequest, NotFound, nearest, quoted

CACHE_SECONDS = 0.25
"""How long a gateway trusts what it last heard of an API key. Every change waits that out."""

_NAME = re.compile(r"[^\W_][\w.@ -]{0,63}")

Quotas = Mapping[str, float | None]
"""Some of max_bytes, max_jobs and max_rate. None stands for the gateway's setting."""


@dataclass(frozen=True)
class ApiKey:
    id: str
    """Its owner."""
    name: str
    created_at: datetime
    revoked_at: datetime | None
    stored_bytes: int
    max_bytes: int | None
    max_jobs: int | None
    max_rate: float | None


def digest(secret: bytes) -> str:
    """An API key has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret).hexdigest()


class ApiKeys:
    def __init__(self, url: str) -> None:
        self._call = RedisClient(url).call

    def all(self) -> list[ApiKey]:
        return [_key(*fields) for fields in self._call("list_api_keys")]

    def find(self, name: str) -> ApiKey:
        """By name, the valid one, else the newest; or by id."""
        keys = self.all()
        working_last = sorted(keys, key=lambda key: key.revoked_at is None)
        known = {key.id: key for key in keys} | {key.name: key for key in working_last}
        if name not in known:
            advice = nearest(name, {key.name for key in keys}) if keys else "None has been made."
            raise NotFound(f"There is no API key {quoted(name)}. {advice}")
        return known[name]

    def create(self, name: str, quotas: Quotas, *, only_first: bool = False) -> str | None:
        """A new secret. With `only_first`, None if an API key was ever made."""
        if not _NAME.fullmatch(name):
            raise InvalidRequest(
                f"{quoted(name)} cannot name an API key. "
                "Use up to 64 letters, digits, spaces and _.@-"
            )
        secret = _new_secret()
        key = {"owner": secrets.token_hex(6), "name": name, "digest": digest(secret.encode())}
        outcome = self._change(
            "create_api_key", **key, quotas=_texts(quotas), only_first=only_first
        )
        if outcome == b"an_id":
            raise InvalidRequest(f"{name!r} is the id of another API key. Choose another name.")
        if outcome == b"taken":
            raise InvalidRequest(
                f"There is already an API key {name!r}. `teleflop keys rotate` renews its secret."
            )
        return secret if outcome == b"made" else None

    def rotate(self, key: ApiKey) -> str:
        """A new secret for the same owner, even if the old one was revoked."""
        if any(k.name == key.name and k.id != key.id and not k.revoked_at for k in self.all()):
            raise InvalidRequest(f"A newer API key is named {key.name!r}. Revoke that one first.")
        secret = _new_secret()
        self._change("rotate_api_key", owner=key.id, digest=digest(secret.encode()))
        return secret

    def revoke(self, key: ApiKey) -> None:
        self._change("revoke_api_key", owner=key.id)

    def set_quotas(self, key: ApiKey, quotas: Quotas) -> None:
        self._change("set_quotas", owner=key.id, quotas=_texts(quotas))

    def _change(self, command: str, /, **arguments: object) -> object:
        outcome = self._call(command, **arguments)
        time.sleep(CACHE_SECONDS)
        return outcome


def _new_secret() -> str:
    return f"tfk_{secrets.token_hex(32)}"


def _texts(quotas: Quotas) -> dict[str, str]:
    return {name: "" if value is None else str(value) for name, value in quotas.items()}


def _key(owner: bytes, name: bytes, created: bytes, *optional: bytes | None) -> ApiKey:
    revoked, stored, max_bytes, max_jobs, max_rate = optional
    return ApiKey(
        id=owner.decode(),
        name=name.decode(),
        created_at=datetime.fromtimestamp(int(created) // 10**6, UTC),
        revoked_at=datetime.fromtimestamp(int(revoked) // 10**6, UTC) if revoked else None,
        stored_bytes=int(stored or 0),
        max_bytes=int(max_bytes) if max_bytes else None,
        max_jobs=int(max_jobs) if max_jobs else None,
        max_rate=float(max_rate) if max_rate else None,
    )
