"""What it takes to reach a service. A pickle of it holds a random token in place of the API key."""

import os
import secrets
from typing import Any, NamedTuple

_tokens: dict[tuple[str, str | None], str] = {}
"""For each URL and API key that this process, or the one that forked it, has used."""


class Settings(NamedTuple):
    url: str
    key: str | None
    read_timeout: float

    def remember(self) -> str:
        """Gives the token, by which pickles find this API key again."""
        return _tokens.setdefault((self.url, self.key), secrets.token_hex(8))

    def __reduce__(self) -> Any:
        return _unpickled, (self.url, self.remember(), self.read_timeout)


def _unpickled(url: str, token: str, read_timeout: float) -> Settings:
    """For an unknown token, the API key is the only one used for that URL, or TELEFLOP_KEY."""
    known = {each: key for (where, key), each in _tokens.copy().items() if where == url}
    if token in known:
        return Settings(url, known[token], read_timeout)
    keys = [key for key in known.values() if key]
    key = keys[0] if len(keys) == 1 else os.environ.get("TELEFLOP_KEY")
    return Settings(url, key, read_timeout)
