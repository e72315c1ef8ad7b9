"""Options that count from 1, as those that count from 0."""

from teleflop.errors import InvalidRequest


def below_one(field: str, index: int) -> InvalidRequest:
    return InvalidRequest(f"{field} has {index}, but indices count from 1.", field=field)


def from_zero(field: str, index: int) -> int:
    """-1 is the last axis in either way of counting."""
    if index < 0 and field in ("axis", "axes"):
        return index
    if index < 1:
        raise below_one(field, index)
    return index - 1


def range_from_zero(
    start: int | None, stop: int | None, step: int, length: int
) -> tuple[int, int | None]:
    """Python's bounds for start:step:stop, which includes stop. -1 is the last element."""
    if start == 0 or (stop == 0 and step < 0):  # 1:0 is how an empty range is written.
        raise below_one("start" if start == 0 else "stop", 0)
    way, ends = (1, (1, length)) if step > 0 else (-1, (length, 1))
    first, last = (
        end if given is None else given + (length + 1) * (given < 0)
        for given, end in zip((start, stop), ends, strict=True)
    )
    if not (picked := range(first, last + way, step)):
        return 0, 0
    for field, given, index in (("start", start, picked[0]), ("stop", stop, picked[-1])):
        if not 1 <= index <= length:
            detail = f"{field} is {given}, which is out of range for an axis of length {length}."
            raise InvalidRequest(detail, field=field)
    after = picked[-1] - 1 + way
    return first - 1, after if after >= 0 else None
