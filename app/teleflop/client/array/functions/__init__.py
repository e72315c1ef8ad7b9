"""NumPy's functions on Arrays. Importing a module registers its functions."""

from teleflop.client.array.functions import (  # noqa: F401
    creation,
    data_types,
    einsum,
    elementwise,
    fft,
    indexing,
    linalg,
    manipulation,
    norms,
    products,
    searching,
    sets,
    shapes,
    sorting,
    statistical,
    utility,
)
