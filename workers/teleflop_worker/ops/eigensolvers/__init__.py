"""A few eigenvalues or singular values of a large matrix, from its products with vectors."""
