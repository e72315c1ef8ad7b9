"""Big integers as the values of a job: one rectangle of numbers, or several."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from teleflop.arrays import Shape
from teleflop.arrays.bigints import Radix
from teleflop_worker.backends.cuda.bigint.conversion import digits_in
from teleflop_worker.backends.cuda.bigint.long_modulus import Reducer
from teleflop_worker.backends.cuda.bigint.numbers import Numbers
from teleflop_worker.backends.interface import Array
from teleflop_worker.backends.recorder import Unrecordable

Places = NDArray[np.int64]
"""Positions in a batch, in host memory."""

ALL = slice(None)


@dataclass(eq=False, slots=True)
class DeviceBigInts:
    """One big integer (shape `()`) or a batch (shape `(n,)`), each as long as the longest."""

    shape: Shape
    numbers: Numbers
    home: Radix
    """The radix that it is downloaded in: that of the larger operand that it came from."""
    measured: int
    """The most bits that were seen, rather than bounded, in it or in what it came from."""
    shortest: int | None = None
    """The digits of the shortest magnitude, once that has been measured."""
    converted: Numbers | None = None
    """The same values in the other radix, once an operation has needed them."""
    is_uneven: bool = False
    """Whether measuring has shown that it is mostly padding."""
    reducer: Reducer | None = None
    """What products need of it as a long modulus, once there has been one."""

    @property
    def bits(self) -> int:
        """No number is longer."""
        return digits_in(2, self.numbers.digits, of=self.numbers.radix)

    @property
    def area(self) -> int:
        """Its words."""
        return self.numbers.count * self.numbers.size

    @property
    def nbytes(self) -> int:
        forms = sum(4 * x.count * x.stride for x in (self.numbers, self.converted) if x)
        return forms + (self.reducer.nbytes if self.reducer else 0)

    # What a replayed loop needs of its state: see runtime/kinds.py.

    @property
    def words(self) -> Array:
        return self.numbers.words

    @property
    def form(self) -> tuple[int, ...]:
        x = self.numbers
        return x.count, x.size, x.radix, x.digits, x.signed, self.home

    def holding(self, words: Array) -> "DeviceBigInts":
        x = self.numbers
        numbers = replace(x, memory=x.gpu.memory_of(words), stride=x.size)
        return DeviceBigInts(self.shape, numbers, self.home, self.measured)


@dataclass(eq=False)
class Ragged:
    """A batch of unequal lengths, as two or more groups of like length. None of them is empty."""

    groups: list[DeviceBigInts]
    places: list[Places]
    """For each group, where its numbers are in the batch, in ascending order."""
    home: Radix

    @cached_property
    def shape(self) -> Shape:
        return (sum(map(len, self.places)),)

    @cached_property
    def _directory(self) -> tuple[NDArray[np.uint8], Places]:
        labels, rows = np.empty(self.shape, np.uint8), np.empty(self.shape, np.int64)
        for label, places in enumerate(self.places):
            labels[places], rows[places] = label, np.arange(len(places))
        return labels, rows

    def locate(self, places: Places | slice) -> tuple[NDArray[np.uint8], Places]:
        """The group of each of these numbers, and its row there."""
        labels, rows = self._directory
        return labels[places], rows[places]

    @property
    def area(self) -> int:
        return sum(group.area for group in self.groups)

    @property
    def nbytes(self) -> int:
        return sum(group.nbytes for group in self.groups)

    @property
    def words(self) -> NoReturn:
        raise Unrecordable("The host arranges a batch of unequal lengths.")

    form = words


Batch = DeviceBigInts | Ragged
