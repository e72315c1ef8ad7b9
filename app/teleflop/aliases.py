"""The names of arrays. As a ref, `@alias` is the caller's own, and `@owner/alias` another's."""

import unicodedata

from teleflop.errors import InvalidRequest, quoted
from teleflop.jobs import ARRAY_PREFIX

ALIAS_PREFIX = "@"
MAX_ALIAS_LENGTH = 128
MAX_REF_LENGTH = 200
"""It has room for the longest name of an API key, and the longest alias."""


def is_alias(ref: str) -> bool:
    return ref.startswith(ALIAS_PREFIX)


def is_stored(ref: str) -> bool:
    """Whether it names a stored array, rather than a step's output."""
    return ref.startswith((ARRAY_PREFIX, ALIAS_PREFIX))


def as_ref(alias: str, owner: str | None) -> str:
    return f"{ALIAS_PREFIX}{owner}/{alias}" if owner else ALIAS_PREFIX + alias


def normalised(ref: str) -> str:
    """An accent may be typed with its letter or after it, and both must find the same alias."""
    owner, slash, alias = ref.rpartition("/")
    return owner + slash + unicodedata.normalize("NFC", alias)


def checked_alias(text: str) -> str:
    """The alias as it is stored."""
    alias = normalised(text)
    rules = {
        f"has 1 to {MAX_ALIAS_LENGTH} characters": 0 < len(alias) <= MAX_ALIAS_LENGTH,
        "has no control or invisible characters": alias.isprintable(),
        "has no /, which follows the owner in a ref": "/" not in alias,
        "is given without the @ that its ref has": not is_alias(alias),
        "neither starts nor ends with a space": alias == alias.strip(),
        "is more than dots, which a URL would drop": bool(alias.strip(".")),
    }
    if broken := next((rule for rule, holds in rules.items() if not holds), None):
        raise InvalidRequest(f"alias cannot be {quoted(text)}. An alias {broken}.", field="alias")
    return alias
