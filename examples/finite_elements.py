"""Solves -Δu = f on a disc, with u = 0 on its rim, by linear elements on triangles."""

import numpy as np
from scipy import sparse, spatial

from teleflop import Client


def disc(rings):
    """The points, the triangles between them, and how many of the points lie inside."""
    turns = [
        k / rings * np.exp(2j * np.pi * np.arange(6 * k) / (6 * k)) for k in range(1, rings + 1)
    ]
    points = np.concatenate([[0], *turns]).view(float).reshape(-1, 2)
    return points, spatial.Delaunay(points).simplices, len(points) - 6 * rings


def assemble(points, triangles, f):
    """The stiffness matrix and the load. Entries at one place add."""
    corners = points[triangles]
    edges = np.roll(corners, 1, axis=1) - np.roll(corners, -1, axis=1)
    areas = abs(np.linalg.det(edges[:, :2])) / 2
    elements = edges @ edges.mT / (4 * areas[:, None, None])
    places = np.repeat(triangles, 3, axis=1).ravel(), np.tile(triangles, 3).ravel()
    load = np.bincount(triangles.ravel(), np.repeat(areas / 3, 3)) * f(*points.T)
    return sparse.csr_array((elements.ravel(), places)), load


def solve_on_disc(gpu, f, rings):
    """The points inside, and u at each of them."""
    points, triangles, inside = disc(rings)
    stiffness, load = assemble(points, triangles, f)
    solved = gpu.cg(a=stiffness[:inside, :inside], b=load[:inside], preconditioner="jacobi")
    return points[:inside], solved.result


if __name__ == "__main__":
    points, u = solve_on_disc(Client(), lambda x, y: 4, rings=400)
    error = abs(u - (1 - (points**2).sum(axis=1))).max()
    print(f"{len(u)} unknowns, at most {error:.1e} from 1 - x² - y²")
