"""Any stretch of a cuRAND stream, by an offset that counts values, whatever cuRAND's own counts."""

from collections.abc import Callable
from ctypes import c_void_p
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from teleflop.arrays import DType
from teleflop.ops.random import Distribution, Generator
from teleflop_worker.backends.curand import Curand, Sampler

# cuRAND deals a stream out among its threads, and its offset moves each of them along. That
# equals leaving values out only after a whole round of the threads, so only whole rounds are ever
# skipped or drawn. This is a multiple of every generator's round, for every distribution.
_ROUND = 2**18
_TWO_WORDS_A_DOUBLE = (Generator.PHILOX, Generator.XORWOW)
_DROP_AT_ONCE = 16 * _ROUND
_MAX_GENERATORS = 12


@dataclass
class _Cursor:
    """A generator, and where it stands in which stream."""

    handle: c_void_p
    stream: tuple[Sampler, int] | None = None
    position: int = 0
    last_round: Any = None
    """The values just before `position`, where a draw ended among them."""


class RandomSource:
    """Keeps its generators where they stopped, so that a stream taken in chunks is drawn once."""

    def __init__(self, curand: Curand, xp: ModuleType, address: Callable[[Any], int]) -> None:
        self._curand = curand
        self._xp = xp
        self._address = address
        self._cursors: dict[object, _Cursor] = {}

    def quasi(self, sampler: Sampler, offset: int, points: int, dimensions: int) -> Any:
        cursor = self._cursor(sampler.generator, sampler.generator)
        self._curand.set_dimensions(cursor.handle, dimensions)
        self._curand.set_offset(cursor.handle, offset)
        return self._draw(cursor, sampler, points * dimensions).reshape(dimensions, points).T

    def pseudo(self, sampler: Sampler, seed: int, offset: int, count: int) -> Any:
        if sampler.distribution is Distribution.UNIFORM:
            sampler = Sampler(*sampler[:3], ())  # They are applied afterwards.
        first, stop = offset - offset % _ROUND, offset + count
        cursor = self._cursor_near(sampler, seed, first)
        stream, cursor.stream = cursor.stream, None  # Should this fail, it stands nowhere.
        while cursor.position < first:
            self._draw(cursor, sampler, min(_DROP_AT_ONCE, first - cursor.position))
        pieces = [cursor.last_round] if cursor.position > first else []
        if missing := stop + -stop % _ROUND - cursor.position:
            pieces.append(self._draw(cursor, sampler, missing))
        values = pieces[0] if len(pieces) == 1 else self._xp.concatenate(pieces)
        if missing:
            cursor.last_round = values[-_ROUND:].copy() if stop % _ROUND else None
        cursor.stream = stream
        if count == len(values) and missing:
            return values
        wanted = values[offset - first : stop - first]
        # A copy is aligned, is the caller's to change, and does not keep a whole round alive.
        return wanted.copy() if offset > first or count <= _ROUND else wanted

    def drop_generators(self) -> None:
        while self._cursors:
            self._curand.destroy(self._cursors.popitem()[1].handle)

    def _cursor_near(self, sampler: Sampler, seed: int, first: int) -> _Cursor:
        """A generator on this stream, from which the round that starts at `first` can be had."""
        generator, stream = sampler.generator, (sampler, seed)
        key = generator if generator.can_skip else self._nearest(stream, first)
        cursor = self._cursor(key, generator)
        is_kept = cursor.last_round is not None and first == cursor.position - _ROUND
        is_ahead = first == cursor.position if generator.can_skip else first >= cursor.position
        if cursor.stream == stream and (is_kept or is_ahead):
            return cursor
        if cursor.position and not generator.can_skip:  # Nothing takes these back to their start.
            self._curand.destroy(self._cursors.pop(key).handle)
            cursor = self._cursor(key, generator)
        self._curand.set_seed(cursor.handle, seed)
        if generator.can_skip:
            words = 2 if sampler.dtype is DType.FLOAT64 and generator in _TWO_WORDS_A_DOUBLE else 1
            self._curand.set_offset(cursor.handle, first * words)
            cursor.position = first
        cursor.stream, cursor.last_round = stream, None
        return cursor

    def _nearest(self, stream: tuple[Sampler, int], first: int) -> object:
        """The key of one of a stream's two cursors, since jobs that take turns may share a seed."""

        def preference(key: object) -> tuple[bool, int]:
            if (cursor := self._cursors.get(key)) is None:
                return True, -1
            back = _ROUND * (cursor.last_round is not None)
            if cursor.position - back <= first:
                return True, cursor.position
            return False, -list(self._cursors).index(key)  # The one used longest ago starts anew.

        return max((stream, 0), (stream, 1), key=preference)

    def _cursor(self, key: object, generator: Generator) -> _Cursor:
        cursor = self._cursors.pop(key, None) or _Cursor(self._curand.create(generator))
        self._cursors[key] = cursor
        if len(self._cursors) > _MAX_GENERATORS:
            self._curand.destroy(self._cursors.pop(next(iter(self._cursors))).handle)
        return cursor

    def _draw(self, cursor: _Cursor, sampler: Sampler, count: int) -> Any:
        values = self._xp.empty(count, sampler.dtype.numpy)
        cursor.position += count
        self._curand.generate(cursor.handle, sampler, self._address(values), count)
        return values
