"""What an op may ask of a device. Ops are written once against this, so CI runs the GPU's logic."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from enum import Enum
from functools import cached_property, partial
from types import ModuleType
from typing import Any, Protocol, TypeVar

from numpy.typing import NDArray

from teleflop.arrays import BigInts, DType, Shape, Spec
from teleflop.arrays.bigints import Radix
from teleflop.graph.fusion import Fusion
from teleflop.jobs import Device
from teleflop_worker.backends.csr import DeviceCsr
from teleflop_worker.backends.curand import Curand, Sampler
from teleflop_worker.backends.lines import Lines
from teleflop_worker.backends.random_source import RandomSource
from teleflop_worker.backends.recorder import Recorder

T = TypeVar("T")

Array = Any
"""A NumPy array on the CPU backend, and a CuPy array on the CUDA backend."""

Scalar = Any
"""An Array of shape (), or a NumPy array of shape () on either backend."""

Progress = Callable[[float], None]
"""A long step tells it the fraction that is queued, every few milliseconds of the device's time.
Other jobs may run in it, and it raises if the job is cancelled."""


class Flag(Enum):
    """A BLAS option, as Fortran and as cuBLAS write it."""

    NO_TRANS = (b"N", 0)
    TRANS = (b"T", 1)
    CONJ_TRANS = (b"C", 2)
    LOWER = (b"Lower", 0)
    UPPER = (b"Upper", 1)
    NON_UNIT = (b"Non-unit", 0)
    UNIT = (b"Unit diagonal", 1)
    LEFT = (b"Left", 0)
    RIGHT = (b"Right", 1)

    def __init__(self, fortran: bytes, cublas: int) -> None:
        self.fortran = fortran
        self.cublas = cublas


class Part(Enum):
    """What a product reads of a matrix, once that is transposed as asked."""

    WHOLE = 0
    UPPER = 1
    UNIT_LOWER = 2


_PRECISIONS = {"f": "s", "d": "d", "F": "c", "D": "z"}
_REAL_RESULTS = {"f": "s", "d": "d", "F": "sc", "D": "dz"}


def routine_name(routine: str, dtype: Any) -> str:
    """The name of a BLAS or LAPACK routine in a NumPy dtype: dgemv, izamax, scnrm2."""
    if routine in ("iamax", "iamin"):
        return f"i{_PRECISIONS[dtype.char]}{routine[1:]}"
    return (_REAL_RESULTS if routine in ("asum", "nrm2") else _PRECISIONS)[dtype.char] + routine


class Blas(Protocol):
    """Column-major BLAS on the memory of contiguous arrays."""

    def call(self, routine: str, dtype: Any, *args: Flag | int | Array | Scalar) -> None:
        """A routine, with Fortran's arguments. A function's value goes into one more, the last."""

    def gemm(
        self,
        trans: tuple[Flag, Flag],
        sizes: tuple[int, int, int],
        alpha: Scalar,
        a: tuple[Array, int, int],
        b: tuple[Array, int, int],
        beta: Scalar,
        c: Array,
        batch: int,
        *,
        tf32: bool,
    ) -> None:
        """`sizes` are m, n and k. `a` and `b` come with a leading dimension and a batch stride."""


class Lapack(Protocol):
    """A stack of column-major matrices is a C-ordered array [batch, columns, rows], never empty."""

    def getrf(self, stack: Array, pivots: Array) -> Array:
        """Factor in place. The pivots, and each item's first zero pivot or 0, count from 1."""

    def getrs(self, stack: Array, pivots: Array, sides: Array, trans: Flag) -> None:
        """Overwrite a stack of right-hand sides with the solutions."""

    def potrf(self, stack: Array, uplo: Flag) -> Array:
        """Factor in place. Gives for each item the order of the block that fails, or 0."""

    def potrs(self, stack: Array, sides: Array, uplo: Flag) -> None:
        """As getrs, from the factors of potrf."""

    # The rest take matrices as NumPy does, in any memory order, and leave them as they are.

    def qr(self, a: Array, *, complete: bool) -> Sequence[Array]:
        """Of one matrix."""

    def svd(self, a: Array, *, robust: bool, vectors: bool = True) -> Sequence[Array]:
        """Of a matrix, or of several along one axis: u, s and vh, reduced, or s alone.

        `robust` asks for another algorithm, which is slower and fails in other cases.
        """

    @property
    def polar_svd(self) -> Callable[[Array], tuple[Array, Array, Array, float]] | None:
        """As svd, of one matrix that is not wide, and how much the method had to perturb that."""

    def eigh(self, a: Array, *, robust: bool, vectors: bool = True) -> Sequence[Array]:
        """The same for the values and the vectors of whole Hermitian matrices."""

    def eig(self, a: Array, *, vectors: bool) -> Sequence[Array]:
        """Of one matrix. They are complex, whatever it is."""


class Fourier(Protocol):
    def transform(self, kind: str, x: Array, lengths: Sequence[int], scale: float) -> Array:
        """`scale` times the plain sums over the last 1 to 3 axes of a C-contiguous array.

        `kind` is "fft", "ifft", "rfft" or "irfft". No length is 1, and `x` is left as it was.
        """


class Sparse(Protocol):
    """Sparse matrices. Operands have one dtype and are left as they are, and results are new.

    Each gives the same bits on every run. Only those that say so can be recorded.
    """

    def product(self, a: DeviceCsr, x: Array, trans: Flag = Flag.NO_TRANS) -> Array:
        """op(a) @ x, contiguous, for a dense vector or matrix with any strides.

        The first for each `a` and `trans` prepares `a`, and waits. Later ones can be recorded, in
        a conditional node too. A transposed one keeps a transposed copy in `a.derived`.
        """

    def multiply(self, a: DeviceCsr, b: DeviceCsr) -> DeviceCsr:
        """a @ b, of matrices that have entries and 32-bit indices. Zeros may be stored."""

    def transpose(self, a: DeviceCsr, trans: Flag = Flag.TRANS) -> DeviceCsr: ...

    def diagonal(self, a: DeviceCsr) -> Array:
        """With 0 where there is no entry. This can be recorded."""

    def ilu0(self, a: DeviceCsr, *, definite: bool = False) -> Callable[[Array], Array]:
        """Factor a square matrix as L U within its own pattern, and wait. Raises BadPivot.

        The function gives U^-1 L^-1 x for a contiguous vector, and can be recorded. It holds the
        factors, which take as much memory as `a`, and as much again for the library.

        `definite` makes it ic0: the pivots must be positive, and for a Hermitian matrix L U is
        then the incomplete Cholesky product L D L^H. Stored zeros are no part of its pattern.
        """


class Integers(Protocol):
    """Big integers, in a form of the backend's own, with the meanings that Python gives them."""

    def upload(self, numbers: BigInts) -> Any: ...
    def download(self, numbers: Any) -> BigInts: ...
    def from_integers(self, values: Array) -> Any: ...
    def multiply(self, a: Any, b: Any) -> Any: ...
    def add(self, a: Any, b: Any) -> Any: ...
    def subtract(self, a: Any, b: Any) -> Any: ...
    def divmod(self, a: Any, b: Any) -> tuple[Any, Any]: ...
    def shift(self, a: Any, bits: int) -> Any: ...
    def bitwise_and(self, a: Any, b: Any) -> Any: ...
    def bitwise_or(self, a: Any, b: Any) -> Any: ...
    def bitwise_xor(self, a: Any, b: Any) -> Any: ...
    def bit_length(self, a: Any) -> Array: ...
    def where(self, condition: Any, a: Any, b: Any) -> Any: ...
    def concatenate(self, batches: Sequence[Any]) -> Any: ...
    def compare(self, a: Any, b: Any) -> Array: ...
    def mulmod(self, a: Any, b: Any, modulus: Any) -> Any: ...
    def powmod(self, a: Any, exponent: Any, modulus: Any, progress: Progress) -> Any: ...
    def gcd(self, a: Any, b: Any, progress: Progress) -> Any: ...
    def poly_mul(self, a: Any, b: Any) -> Any: ...
    def ntt(self, x: Array, *, inverse: bool) -> Array: ...

    def isqrt(self, a: Any, progress: Progress) -> Any: ...
    def sum(self, a: Any) -> Any: ...
    def product(self, a: Any, progress: Progress) -> Any: ...
    def in_radix(self, a: Any, radix: Radix, progress: Progress) -> Any: ...

    def log2(self, a: Any) -> Array:
        """Of each magnitude, as float64. It is exactly 0 for one, and negative for zero."""

    def power(
        self, a: Any, exponents: NDArray[Any], logarithms: NDArray[Any], progress: Progress
    ) -> Any:
        """With an exponent for each result, and the `log2` of a, both on the host."""

    def take(self, numbers: Any, rows: range | Array, shape: Shape, /) -> Any:
        """Those at a range of rows or a vector of int64, none negative or out of range."""

    def spec(self, numbers: Any) -> Spec:
        """With a bound on their bits, which `measure` makes tight. This never waits."""

    def measure(self, numbers: Any) -> None:
        """Learn their lengths and signs, where the host knows only bounds. This may wait."""

    def verify(self) -> None:
        """Raise what the device's checks have found in the work done through this object."""


class Fused(Protocol):
    """The kernel of a Fusion. Its outputs are new and contiguous, whatever the inputs' strides.

    `into` has, by position, contiguous vectors to use for outputs instead. One may be an input, if
    each of its elements is read only where that element is written.
    """

    def __call__(
        self,
        inputs: Sequence[Scalar],
        constants: str,
        flag: Array | None = None,
        into: Mapping[int, Array] = {},
    ) -> list[Array]: ...


class Arrays(Protocol):
    """The kernels of the array operations. They keep subnormals, and set a `flag` on a fault."""

    def compile(self, fusion: Fusion) -> Fused: ...

    def reduce(self, kind: str, x: Array, lines: Lines, overflow: Array | None = None) -> Array:
        """`kind` is "sum", "prod", "mean", "norm", "min", "max", "argmin" or "argmax"."""

    def spread(self, kind: str, x: Array, lines: Lines, divisor: int) -> Array:
        """`kind` is "var" or "std"."""

    def thin_product(
        self, a: Array, x: Array, *, trans: Flag = Flag.NO_TRANS, part: Part = Part.WHOLE
    ) -> Array:
        """a @ x for up to 4 C-ordered columns, which are in double precision, as the result is.

        `a` is a matrix or a C-ordered stack, never empty. This takes one pass over its memory.
        """

    def sequential_sum(self, x: Array, lines: Lines) -> Array: ...
    def exact_sum(self, x: Array, lines: Lines) -> Array: ...
    def take(self, x: Array, lines: Lines, indices: Array, outside: Array | None) -> Array: ...

    def scan(self, kind: str, x: Array, lines: Lines, overflow: Array | None = None) -> Array:
        """`kind` is "sum", "prod", "min" or "max"."""

    def scatter(
        self, mode: str, x: Array, lines: Lines, places: Array, values: Array, outside: Array
    ) -> None:
        """Update a C-ordered `x` in place, with a vector that is [outer, places, inner].

        The places are unsigned, and never none. This may wait for the device.
        """

    def searchsorted(self, x: Array, values: Array, side: str) -> Array:
        """Of two contiguous vectors of one dtype."""


class Backend(ABC):
    device: Device
    name: str
    memory_bytes: int

    xp: ModuleType
    """NumPy or CuPy, to allocate, view and copy with. CuPy's arithmetic flushes subnormals."""

    blas: Blas
    lapack: Lapack
    fft: Fourier
    sparse: Sparse
    arrays: Arrays
    curand: Curand
    recorder: Recorder | None = None

    @cached_property
    def random(self) -> RandomSource:
        return RandomSource(self.curand, self.xp, self.address)

    @abstractmethod
    def integers(self) -> Integers:
        """Big-integer arithmetic for one job. Its numbers can be used with any other."""

    @abstractmethod
    def upload(self, array: NDArray[Any]) -> Array: ...

    @abstractmethod
    def download(self, array: Array | Scalar) -> NDArray[Any]: ...

    def on_device(self, value: Array | Scalar) -> Array:
        return value if isinstance(value, self.xp.ndarray) else self.upload(value)

    def upload_all(self, arrays: Sequence[NDArray[Any]]) -> list[Array]:
        """A job's small operands, which may then share memory. Synchronise before anything else."""
        return [self.upload(array) for array in arrays]

    def download_later(self, scalar: Scalar) -> Callable[[], NDArray[Any]]:
        """A download that will not wait for what is queued after this call. Call it once."""
        return partial(self.download, scalar)

    @abstractmethod
    def fill(self, raw: Array, start: int, stop: int, read: Callable[[memoryview], object]) -> None:
        """Have `read` fill a part of a vector of bytes. Threads may call this side by side."""

    @abstractmethod
    def drain(self, raw: Array, start: int, stop: int, write: Callable[[memoryview], T]) -> T:
        """Hand a part of a vector of bytes to `write`. Threads may call this side by side."""

    @abstractmethod
    def copy(self, target: Array, source: Array) -> None:
        """Queue a copy between two vectors of bytes, of which one is in host memory.

        The host's must not be touched, or freed, until the device has come that far.
        """

    def staged(self, vector: NDArray[Any]) -> NDArray[Any]:
        """A copy on the host that is quick to upload. Keep it until the device has come so far."""
        return vector.copy()

    def pin(self, memory: NDArray[Any]) -> None:  # noqa: B027
        """Make copies to and from this host memory quick, for good. None may cross its ends."""

    @abstractmethod
    def address(self, array: Array) -> int: ...

    @abstractmethod
    def cast(self, array: Array, dtype: DType) -> Array:
        """A copy in another dtype, with subnormals kept."""

    @abstractmethod
    def mirror(self, a: Array, *, upper: bool, conjugate: bool) -> None:
        """Make a matrix, or a C-ordered stack, symmetric or Hermitian from a triangle, in place."""

    def draw(self, sampler: Sampler, shape: Sequence[int], seed: int, offset: int) -> Array:
        """A stretch, never empty, of a pseudo-random stream of cuRAND's host API, unstretched."""
        return self.random.pseudo(sampler, seed, offset, math.prod(shape)).reshape(shape)

    @abstractmethod
    def draw_streams(
        self, sampler: Sampler, shape: Sequence[int], seed: int, first: int, offset: int
    ) -> Array:
        """Row i is what cuRAND's device API draws on subsequence `first` + i, unstretched."""

    @abstractmethod
    def stretch(self, uniforms: Array, low: float, high: float) -> None:
        """Map (0, 1] onto (low, high] in place, to the same bits on every backend."""

    # A device that does its work at once, as the CPU does, needs none of these four.

    def wake(self) -> None:  # noqa: B027
        """Have the device turn to this process, while the host goes on getting a job ready."""

    def reserve(self, nbytes: int) -> None:  # noqa: B027
        """Have this much memory at hand, so that a step does not stop to ask the driver for it."""

    def fence(self) -> Callable[[], None]:
        """The function that waits for the work that is queued now, and for none that follows."""
        return lambda: None

    def synchronize(self) -> None:  # noqa: B027
        """Wait for all work on the device, on any stream. Raises if it has failed for good."""

    @abstractmethod
    def library_errors(self) -> AbstractContextManager[None]:
        """Within this, a library's status is raised as MemoryError or LibraryFailed."""

    @abstractmethod
    def drop_caches(self) -> None:
        """Give back all the memory that is only kept for speed."""

    def contiguous(self, array: Array) -> Array:
        """The array itself if it is in C or in Fortran order, else a copy that is."""
        flags = array.flags
        return array if flags.c_contiguous or flags.f_contiguous else array.copy(order="C")
