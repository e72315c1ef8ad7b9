"""BLAS level 1: vectors and plane rotations."""

from teleflop.arrays import DType, Spec
from teleflop.errors import ShapeMismatch
from teleflop.ops.blas.options import Routine
from teleflop.ops.checks import REAL, require_length, vector
from teleflop.ops.op import Signature
from teleflop.ops.operand import Operand, Scalar, default


class OneVector(Routine):
    x: Operand
    """A vector."""

    def check(self) -> Signature:
        return self.giving((vector(self.x),))


class TwoVectors(OneVector):
    y: Operand
    """A vector as long as x."""

    def check(self) -> Signature:
        require_length(self.y, vector(self.x), f"x has {self.x.shape[0]}")
        return super().check()


class Iamax(OneVector):
    """The first index at which |re(x)| + |im(x)| is largest."""

    name = "iamax"
    index_outputs = ("result",)
    example, answer = {"x": [1, -5, 5]}, {"result": 1}

    def check(self) -> Signature:
        if vector(self.x) == 0:
            raise ShapeMismatch("x is empty, so no index can be given.", field="x")
        return self.giving((), result=Spec(DType.INT64, ()))


class Iamin(Iamax):
    """The first index at which |re(x)| + |im(x)| is smallest."""

    name = "iamin"
    example, answer = {"x": [3, -5, 2]}, {"result": 2}


class Asum(OneVector):
    """The sum of |re(x)| + |im(x)|."""

    name = "asum"
    example, answer = {"x": [1, -2, 3]}, {"result": 6}

    def check(self) -> Signature:
        return self.giving((), result=Spec(super().check().dtype.real, ()))


class Nrm2(Asum):
    """The Euclidean norm of x, without overflow or underflow on the way."""

    name = "nrm2"
    example, answer = {"x": [3, -4]}, {"result": 5}


class Copy(OneVector):
    """A copy of x."""

    name = "copy"
    example, answer = {"x": [1, 2]}, {"result": [1, 2]}


class Scal(OneVector):
    """alpha * x."""

    name = "scal"
    example, answer = {"alpha": 3, "x": [1, 2]}, {"result": [3, 6]}

    alpha: Scalar = default(1)


class Axpy(TwoVectors):
    """alpha * x + y."""

    name = "axpy"
    example, answer = {"alpha": 3, "x": [1, 2], "y": [10, 20]}, {"result": [13, 26]}

    alpha: Scalar = default(1)


class Dot(TwoVectors):
    """The sum of x * y, or of conj(x) * y."""

    name = "dot"
    example, answer = {"x": [1, 2], "y": [3, 4]}, {"result": 11}

    conjugate: bool = False
    """Whether x is conjugated. With `index_base=1` it is by default."""

    def check(self) -> Signature:
        super().check()
        return self.giving(())


class Swap(TwoVectors):
    """x and y, exchanged."""

    name = "swap"
    outputs = ("x", "y")
    example, answer = {"x": [1, 2], "y": [3, 4]}, {"x": [3, 4], "y": [1, 2]}


class Rot(TwoVectors):
    """A plane rotation: x becomes c * x + s * y, and y becomes c * y - conj(s) * x."""

    name = "rot"
    real_scalars, why_real = ("c",), "a rotation's cosine is real"
    outputs = ("x", "y")
    example, answer = {"x": [3], "y": [4], "c": 0.6, "s": 0.8}, {"x": [5], "y": [0]}

    c: Scalar
    """The cosine, which is real."""
    s: Scalar
    """The sine."""


class Rotm(TwoVectors):
    """A modified Givens transformation: each pair (x[i], y[i]) is multiplied by H."""

    name = "rotm"
    dtypes = REAL
    outputs = ("x", "y")
    pure = False
    example, answer = {"x": [1], "y": [1], "param": [-1, 1, 2, 3, 4]}, {"x": [4], "y": [6]}

    param: Operand
    """[flag, h11, h21, h12, h22]. Flag -1 reads all of H, 0 implies ones on its diagonal,
    1 implies h12 = 1 and h21 = -1, and -2 is the identity."""

    def check(self) -> Signature:
        require_length(self.param, 5, "it must be [flag, h11, h21, h12, h22]")
        return super().check()


class Rotg(Routine):
    """The rotation (c, s) that takes (a, b) to (r, 0).

    For real numbers z is BLAS's encoding of both c and s. For complex ones it is 0.
    """

    name = "rotg"
    outputs = ("r", "z", "c", "s")
    example, answer = {"a": 4, "b": 3}, {"r": 5, "z": 0.6, "c": 0.8, "s": 0.6}

    a: Scalar
    b: Scalar

    def check(self) -> Signature:
        return self.giving((), c=Spec(self.common_dtype().real, ()))


class Rotmg(Routine):
    """The modified Givens transformation that zeroes y1 in (sqrt(d1) * x1, sqrt(d2) * y1).

    It gives the new weights and x1, and the `param` for rotm.
    """

    name = "rotmg"
    dtypes = REAL
    outputs = ("d1", "d2", "x1", "param")
    example = {"d1": 1, "d2": 1, "x1": 2, "y1": 1}
    answer = {"d1": 0.8, "d2": 0.8, "x1": 2.5, "param": [0, 0, -0.5, 0.5, 0]}

    d1: Scalar
    d2: Scalar
    x1: Scalar
    y1: Scalar

    def check(self) -> Signature:
        return self.giving((), param=Spec(self.common_dtype(), (5,)))
