"""Picks one array from a file that names several."""

from collections.abc import Iterable, Mapping

from teleflop.errors import UnreadableFile, nearest, quoted

_LISTED = 12


def pick(name: str | None, flaws: Mapping[str, str | None]) -> tuple[str, list[str]]:
    """The member to read, and what is skipped. `flaws` says why each is no numeric array."""
    numeric = [each for each, flaw in flaws.items() if flaw is None]
    if not flaws:
        raise UnreadableFile("The file holds no array.")
    if name is None:
        if len(numeric) > 1:
            raise UnreadableFile(
                f"The file holds several arrays: {_listed(numeric)}. "
                f"Pick one, as in name={numeric[0][:40]}.",
                field="name",
            )
        name = next(iter(numeric or flaws))
    if name not in flaws:
        remedy = nearest(name, (each[:40] for each in numeric or flaws))
        raise UnreadableFile(f"The file has no array {quoted(name)}. {remedy}", field="name")
    if flaw := flaws[name]:
        raise UnreadableFile(f"{quoted(name)} is no numeric array. {flaw}")
    others = [each for each in flaws if each != name]
    return name, [f"All but {quoted(name)}: {_listed(others)}"] if others else []


def _listed(names: Iterable[str]) -> str:
    shown = [quoted(name) for name in names]
    more = f" and {len(shown) - _LISTED} more" if len(shown) > _LISTED else ""
    return ", ".join(shown[:_LISTED]) + more
