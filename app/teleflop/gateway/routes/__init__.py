"""The routes, a file for each kind of thing that they serve."""
