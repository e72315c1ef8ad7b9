"""NumPy's functions on Arrays. Importing a module registers its functions."""

from teleflop.client.array.functions import operators, shapes

__all__ = ["operators", "shapes"]
