"""Reads a kernel's parameters from its source. A test holds the result to the compiler's.

Every parameter is an address or of a type in this table, all of which are made of 64-bit words. So
there is no padding between them.
"""

import re
from collections.abc import Mapping

_FORMATS = {
    **dict.fromkeys(["i64", "int64", "long long"], "q"),
    "uint64": "Q",
    "double": "d",
    "Packed": "{}s",
    "Moves": "640s",
    "Scalar": "Q16s",
    "Numbers": "Q3q",
    "Rows": "Q2q",
    "IrrationalBase": "4q",
    "Tiling": "7q",
    "Reducer": "2d2Q",  # Its Extras. A reducer with fields of its own is listed by its name.
    "ThinProduct": "Q4q",
}


def parameters(text: str, name: str, defines: Mapping[str, int | str]) -> list[str]:
    """Each parameter of the kernel `name` in `text`, in the letters of `struct`."""
    reducer = {"Reducer": _FORMATS.get(str(defines.get("REDUCER")), _FORMATS["Reducer"])}
    [declared] = re.findall(rf"__global__[^{{;]*\b{name}\(([^)]*)\)", text)
    types = re.findall(r"\s*([^,<]+?)(?:<(\w+)>)? \w+(?:,|$)", declared)
    return ["Q" if "*" in kind else (_FORMATS | reducer)[kind].format(n) for kind, n in types]
