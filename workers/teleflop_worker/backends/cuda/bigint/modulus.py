"""The moduli of a batch, and remainders by them."""

from dataclasses import dataclass

from teleflop_worker.backends.cuda.bigint.division import divide
from teleflop_worker.backends.cuda.bigint.numbers import Binary, Numbers


@dataclass(frozen=True)
class Modulus:
    """One positive binary number, or one for each row of a batch."""

    numbers: Numbers
    shortest: int
    """None has fewer bits."""
    multiply: Binary
    product: Binary
    """a * b mod m through transforms, by what is kept with these very moduli."""

    def reduce(self, a: Numbers) -> Numbers:
        """a mod m, from 0 to m - 1."""
        return divide(self.multiply, a, self.numbers, self.shortest)[1]
