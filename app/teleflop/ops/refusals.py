"""Turns pydantic's validation errors into refusals that name the field and the way out."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from teleflop.errors import InvalidRequest, TeleflopError, UnsupportedDtype, nearest, quoted


def refusal(
    errors: Sequence[Mapping[str, Any]], known: Iterable[str], unknown: str
) -> TeleflopError:
    """The refusal for the most telling of `errors`. `unknown` opens the one for a wrong name."""
    # A misspelt field also makes the real one missing, and the misspelling is the cause.
    error = next((e for e in errors if e["type"] == "extra_forbidden"), errors[0])
    name = str(error["loc"][0])[:100] if error["loc"] else "The request"
    name = name.encode(errors="replace").decode()
    if error["type"] == "extra_forbidden":
        advice = nearest(name, known) if known else "This route takes none."
        return InvalidRequest(f"{unknown} {quoted(name)}. {advice}", field=name)
    if error["type"] == "missing":
        return InvalidRequest(f"{name} is required.", field=name)
    if error["type"] == "enum" and isinstance(error["input"], str):
        choices = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        kind = UnsupportedDtype if name == "dtype" else InvalidRequest
        advice = nearest(error["input"], choices)
        return kind(f"{name} cannot be {quoted(error['input'])}. {advice}", field=name)
    where = name + "".join(f"[{index}]" for index in error["loc"][1:])
    cause = re.sub(r"^(Input|List|String|Value) should", "must", error["msg"])
    return InvalidRequest(f"{where} {cause}.", field=name)
