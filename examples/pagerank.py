"""Ranks the pages of a web by solving a sparse linear system, in fewer passes than by powers."""

import numpy as np
from scipy import sparse

from teleflop import Client


def pagerank(gpu, sources, targets, pages, damping=0.85):
    """The share of the time that a random surfer spends on each page.

    With the chance `damping` the surfer follows a link, and otherwise jumps to any page, as from a
    page without links. Jumps reach all pages alike, so they only set the scale of the answer.
    """
    chances = damping / np.bincount(sources, minlength=pages)[sources]
    following = sparse.csr_array((chances, (targets, sources)), (pages, pages))
    visits = gpu.bicgstab(
        a=sparse.eye_array(pages) - following, b=np.ones(pages), rtol=1e-10
    ).result
    return visits / visits.sum()


def random_web(pages, links):
    """Its first pages are linked to far more often than its last."""
    rng = np.random.default_rng(1)
    return rng.integers(pages, size=links), (pages * rng.random(links) ** 3).astype(int)


if __name__ == "__main__":
    ranks = pagerank(Client(), *random_web(10**6, 10**7), 10**6)
    for page in np.argsort(-ranks)[:5]:
        print(f"page {page}: {ranks[page]:.3%}")
