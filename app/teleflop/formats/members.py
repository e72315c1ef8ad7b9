"""Picks one array from a file that names several."""

from collections.abc import Mapping

from teleflop.errors import UnreadableFile, listed, nearest, quoted

_LISTED = 12
_OFFERED = 100


def pick(name: str | None, objections: Mapping[str, str | None]) -> tuple[str, list[str]]:
    """The member to read, and what is skipped. `objections` says why each is no numeric array."""
    numeric = [each for each, objection in objections.items() if objection is None]
    if not objections:
        raise UnreadableFile("The file holds no array.")
    if name is None:
        if len(numeric) > 1:
            error = UnreadableFile(
                f"The file holds several arrays: {listed(numeric, _LISTED)}. "
                f"Pick one, as in name={numeric[0][:40]}.",
                field="name",
            )
            error.members["choices"] = [each[:1000] for each in numeric[:_OFFERED]]
            raise error
        name = next(iter(numeric or objections))
    if name not in objections:
        remedy = nearest(name, (each[:40] for each in numeric or objections))
        raise UnreadableFile(f"The file has no array {quoted(name)}. {remedy}", field="name")
    if objection := objections[name]:
        raise UnreadableFile(f"{quoted(name)} is no numeric array. {objection}")
    others = [each for each in objections if each != name]
    return name, [f"All but {quoted(name)}: {listed(others, _LISTED)}"] if others else []
