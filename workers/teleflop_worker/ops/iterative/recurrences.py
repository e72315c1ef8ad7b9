"""How each Krylov method starts, and one pass of it, as in the textbooks.

Each solves a @ x = r from x = 0, where `size`, the norm of r, is near 1 and so is the largest
entry of `scale` * a. A pass updates `size` by its recurrence, and sets `until` when that is down
to `goal`, or when the method cannot go on. Then it says why, in `is_indefinite` or `is_stuck`.
"""

from typing import cast

import numpy as np

from teleflop_worker.ops.iterative.tracing import (
    State,
    Value,
    dot,
    formula,
    hypot,
    maximum,
    norm,
    ratio,
    sqrt,
    where,
)

_NOISE = 8  # times `eps`, the epsilon of the vectors' dtype


def cg_start(s: State) -> None:
    s.x = 0 * s.r
    s.p = _preconditioned(s, s.r)
    s.rho = dot(s.r, s.p).real
    s.curvature = 0.0


def cg_pass(s: State) -> None:
    """Hestenes and Stiefel's. A negative definite matrix will do: only a change of sign is bad."""
    q = _product(s, s.p)
    curvature = dot(s.p, q).real
    is_definite = _same_sign(curvature, s.curvature)
    alpha = where(is_definite, s.rho / curvature, 0)
    s.r -= alpha * q
    z = _preconditioned(s, s.r)
    rho = dot(s.r, z).real
    s.size = sqrt(rho) if z is s.r else norm(s.r)
    beta = ratio(rho, s.rho)
    s.x += alpha * s.p
    s.p = z + beta * s.p
    s.is_indefinite = ~is_definite | (beta <= 0) & (s.goal < s.size)
    s.rho, s.curvature = rho, curvature
    s.until = _has_ended(s) | s.is_indefinite


def minres_start(s: State) -> None:
    s.x = s.u_old = s.w = s.w_old = 0 * s.r
    s.is_indefinite, s.phibar, s.u, s.v = _normalised(s, s.r)
    s.cosine = -1.0
    s.sine = s.beta = s.dbar = s.epsilon = s.extent = s.ww = s.ww_both = s.ww_old = 0.0


def minres_pass(s: State) -> None:
    """Paige and Saunders's. Since phibar is in the preconditioner's norm, r follows as in Choi."""
    p = _product(s, s.v) - s.beta * s.u_old
    alpha = dot(s.v, p).real
    is_indefinite, beta, u, v = _normalised(s, p - alpha * s.u)

    delta = s.cosine * s.dbar + s.sine * alpha
    gbar = s.sine * s.dbar - s.cosine * alpha
    epsilon, s.epsilon, s.dbar = s.epsilon, s.sine * beta, -s.cosine * beta
    gamma = hypot(gbar, beta)

    # The length of the next w, times that of the Lanczos matrix, bounds its condition from below.
    along, across = epsilon * s.ww_old + delta * s.ww_both, epsilon * s.ww_both + delta * s.ww
    ww = (1 + epsilon * along + delta * across) / (gamma * gamma)
    s.ww_old, s.ww_both, s.ww = s.ww, -across / gamma, ww
    s.extent = maximum(s.extent, hypot(alpha, beta))
    s.is_stuck = ~(_NOISE * s.eps * s.extent * sqrt(abs(ww)) < 1)
    s.is_indefinite |= is_indefinite

    inverse = where(s.is_stuck | s.is_indefinite, 0, ratio(1, gamma))
    s.cosine, s.sine = gbar * inverse, beta * inverse
    phi, s.phibar = s.cosine * s.phibar, s.sine * s.phibar

    s.w_old, s.w = s.w, (s.v - epsilon * s.w_old - delta * s.w) * inverse
    s.x += phi * s.w
    s.r = s.sine * s.sine * s.r - s.phibar * s.cosine * u
    s.u_old, s.u, s.v, s.beta = s.u, u, v, beta
    s.size = norm(s.r)
    s.until = _has_ended(s) | s.is_stuck | s.is_indefinite


def _normalised(s: State, u: Value) -> tuple[Value, Value, Value, Value]:
    """Whether the preconditioner has shown itself indefinite, u's length in its norm, and over that
    length u and the preconditioned u."""
    v = _preconditioned(s, u, definite=True)
    square = dot(u, v).real
    length = sqrt(maximum(square, 0))
    inverse = _inverse(length, u)
    return square < 0, length, inverse * u, inverse * v


def bicgstab_start(s: State) -> None:
    s.x = 0 * s.r
    s.p = s.shadow = s.r
    s.rho = dot(s.r, s.r)


def bicgstab_pass(s: State) -> None:
    """Van der Vorst's, preconditioned on the right."""
    y = _preconditioned(s, s.p)
    v = _product(s, y)
    sigma = dot(s.shadow, v)
    alpha = ratio(s.rho, sigma)
    half = s.r - alpha * v
    z = _preconditioned(s, half)
    t = _product(s, z)
    omega = ratio(dot(t, half), dot(t, t).real)
    s.x += alpha * y + omega * z
    s.r = half - omega * t
    s.size, s.rho = norm(s.r), dot(s.shadow, s.r)
    s.p = s.r + ratio(s.rho, sigma * omega) * (s.p - omega * v)
    is_orthogonal = abs(s.rho) <= s.eps * s.eps * s.size
    s.until = _has_ended(s) | is_orthogonal | (abs(sigma * omega) <= 0)
    s.is_stuck = s.until & (s.goal < s.size)


def gmres_start(s: State) -> None:
    s.v = ratio(1, s.size) * s.r
    s.left, s.count = where(s.places <= 0, 1, 0 * s.places).astype(s.r.dtype), 0.0


def gmres_pass(s: State) -> None:
    """Saad and Schultz's, preconditioned on the right, with classical Gram-Schmidt done twice.

    The columns of `basis` that are yet to come are 0. A pass gives its next column `v`, and that of
    the Hessenberg matrix as `h` and `below`. The unit vector `left` is orthogonal to all of those:
    it is the last row of the Givens rotations' product, and all that `size` needs of them.
    """
    w = _product(s, _preconditioned(s, s.v))
    h = s.basis_adjoint @ w
    w -= s.basis @ h
    again = s.basis_adjoint @ w
    w -= s.basis @ again
    s.h, s.below = h + again, norm(w)
    noise = _NOISE * s.eps * norm(s.h)
    is_invariant = s.below <= noise
    s.v = where(is_invariant, 0, ratio(1, s.below)) * w

    pivot = dot(s.left, s.h)
    length = hypot(abs(pivot), s.below)
    inverse = ratio(1, length)
    s.count += 1
    is_new = abs(s.places - s.count) <= 0
    s.left = where(is_new, pivot.conj() * inverse, -(s.below * inverse) * s.left)
    s.size *= s.below * inverse
    s.is_stuck = length <= noise  # The Hessenberg matrix is singular.
    s.until = _has_ended(s) | is_invariant


def gmres_end(s: State) -> None:
    s.x = _preconditioned(s, s.basis @ s.y)


def lsmr_start(s: State) -> None:
    inverse = ratio(1, s.size)
    s.u, s.u_below = inverse * s.r, inverse * s.r_below
    s.alpha, s.v = _right_vector(s, 0 * s.r_below)
    s.x = s.hbar = 0 * s.v
    s.h, s.alphabar, s.zetabar, s.betadd = s.v, s.alpha, s.alpha * s.size, s.size
    s.rho = s.rhobar = s.cbar = s.rhod = 1.0
    s.sbar = s.zeta = s.betad = s.tautilde = s.thetatilde = 0.0


def lsmr_pass(s: State) -> None:
    """Fong and Saunders's, on a with `damp` times the identity below it.

    Then it can start from any residual. `extent` is a lower bound on the norm of that matrix.
    """
    u, u_below = _product(s, s.v) - s.alpha * s.u, s.damp * s.v - s.alpha * s.u_below
    beta = hypot(norm(u), norm(u_below))
    inverse = _inverse(beta, u)
    s.u, s.u_below, s.extent = (
        inverse * u,
        inverse * u_below,
        maximum(s.extent, hypot(s.alpha, beta)),
    )
    s.alpha, v = _right_vector(s, beta * s.v)

    cosine, sine, rho = _rotation(s.alphabar, beta)
    theta, s.alphabar, thetabar = sine * s.alpha, cosine * s.alpha, s.sbar * rho
    s.cbar, s.sbar, rhobar = _rotation(s.cbar * rho, theta)
    zeta, s.zetabar = s.cbar * s.zetabar, -s.sbar * s.zetabar

    s.hbar = s.h - ratio(thetabar * rho, s.rho * s.rhobar) * s.hbar
    s.x += ratio(zeta, rho * rhobar) * s.hbar
    s.h, s.v = v - ratio(theta, rho) * s.h, v

    ctilde, stilde, rhotilde = _rotation(s.rhod, thetabar)
    s.tautilde = ratio(s.zeta - s.thetatilde * s.tautilde, rhotilde)
    s.thetatilde, s.rhod = stilde * rhobar, ctilde * rhobar
    s.betad, s.betadd = ctilde * cosine * s.betadd - stilde * s.betad, -sine * s.betadd
    s.size = hypot(s.betad - ratio(zeta - s.thetatilde * s.tautilde, s.rhod), s.betadd)
    s.rho, s.rhobar, s.zeta = rho, rhobar, zeta
    s.until = _has_ended(s) | (abs(s.zetabar) <= s.rtol * s.extent * s.size)


def _right_vector(s: State, last: Value) -> tuple[Value, Value]:
    """The next alpha and v of the Golub-Kahan bidiagonalisation."""
    v = s.scale * (s.adjoint @ s.u) + s.damp * s.u_below - last
    alpha = norm(v)
    return alpha, _inverse(alpha, v) * v


def _inverse(length: Value, x: Value) -> Value:
    """What normalises x. It is 0 where it would overflow in the precision of x."""
    return where(length < float(np.finfo(x.dtype.numpy).tiny), 0, ratio(1, length))


def _rotation(a: Value, b: Value) -> tuple[Value, Value, Value]:
    length = hypot(a, b)
    return ratio(a, length), ratio(b, length), length


def _product(s: State, x: Value) -> Value:
    return cast(Value, s.scale * (s.a @ x))


def _preconditioned(s: State, r: Value, *, definite: bool = False) -> Value:
    if hasattr(s, "diagonal"):
        r = r / (s.scale * (abs(s.diagonal) if definite else s.diagonal))
    elif hasattr(s, "factors"):
        r = ratio(1, s.scale) * (s.factors @ r)
    return r


def _same_sign(x: Value, last: Value) -> Value:
    """As the last value had, which is 0 at first. Neither 0 nor NaN has a sign."""
    return formula("(a > 0) & (b >= 0) | (a < 0) & (b <= 0)", x, last)


def _has_ended(s: State) -> Value:
    """At the goal, or so far above the start that no digit could be regained, or at NaN."""
    return formula("~((a < b) & (b * c < 1))", s.goal, s.size, s.eps)
