"""A large job of every op, from fresh random data, and how near two backends' answers must be."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import coo_array, diags_array, eye_array, issparse

from teleflop.ops import CATALOGUE

MAKERS = {}


@dataclass
class Job:
    fields: dict[str, Any]
    epsilons: float = 0
    """What any element may be off by, relative to the output's largest. 0 means the same bits."""
    comparable: Callable[[dict], dict] = dict
    """Takes out of the outputs what the backends are free to choose."""


class Data:
    """Random operands of one dtype. A large one has about `size` elements."""

    def __init__(self, seed, op, size):
        self.rng, self.dice = np.random.default_rng(seed), random.Random(str(seed))
        dtypes = [dtype.value for dtype in CATALOGUE[op].dtypes]
        self.dtype = self.dice.choice(dtypes)
        self.size = self.dice.randrange(size, 2 * size)
        self.side = math.isqrt(self.size)

    def __call__(self, *shape, dtype=None):
        dtype = np.dtype(dtype or self.dtype)
        if dtype.kind == "c":
            values = self.rng.standard_normal((*shape, 2), dtype.char.lower()).view(dtype)[..., 0]
        elif dtype.kind == "f":
            values = self.rng.standard_normal(shape, "d" if dtype.itemsize == 8 else "f")
        else:
            low = 0 if dtype.kind == "u" else -(2**30)  # Wrapped, their sum would overflow.
            values = self.rng.integers(low, 2**30, shape) >> 30 * (dtype.kind == "b")
        return np.array(values, dtype, order=self.pick("C", "F"))

    def pick(self, *choices):
        return self.dice.choice(choices)

    def dominant(self, *shape):
        """Well conditioned, in each triangle and as a whole."""
        n = shape[-1]
        return self(*shape) / (4 * n) + np.eye(n, dtype=self.dtype)

    def sparse(self, m, n):
        """Of `size` entries, which may be crowded into the first rows."""
        rows = (m * self.rng.random(self.size) ** self.pick(1, 3)).astype(int)
        return coo_array((self(self.size), (rows, self.rng.integers(0, n, self.size))), (m, n))

    def integers(self, count):
        """A batch of big integers, signed or not, of `size` words in all."""
        is_signed, bits = self.pick(False, True), 64 * self.size // count
        draw = self.dice.getrandbits
        lengths = (self.dice.randrange(bits // 2, bits) for _ in range(count))
        return [(draw(n) | 1) * (-1 if is_signed and draw(1) else 1) for n in lengths]


def makes(names):
    return lambda maker: MAKERS.update(dict.fromkeys(names.split(), maker))


def options(op, data):
    """A choice for each of BLAS's options that the op has."""
    every = {"uplo": ("upper", "lower"), "side": ("left", "right"), "conjugate": (False, True)}
    every |= {"alpha": (1, -0.75), "beta": (1, 0.5), "trans": ("none", "transpose")}
    fields = CATALOGUE[op].model_fields
    chosen = {name: data.pick(*each) for name, each in every.items() if name in fields}
    if op.startswith("her") and chosen.get("trans") == "transpose":
        chosen["trans"] = "conjugate"
    return chosen


@makes("iamax iamin asum nrm2 copy scal axpy dot swap rot rotm")
def level1(op, data):
    x = data(data.size)
    fields = {"x": x, "y": x + data(data.size), "c": 0.6, "s": -0.8, "param": [-1, 1, 2, 3, 4]}
    fields = {name: each for name, each in fields.items() if name in CATALOGUE[op].model_fields}
    is_sum = op in ("asum", "nrm2", "dot")  # The CPU's adds from first to last.
    if op == "dot":
        fields["conjugate"] = True
    return Job(options(op, data) | fields, 10 * data.side if is_sum else 4)


@makes("rotg rotmg")
def rotations(op, data):
    return Job({name: 1 + abs(data()) for name in CATALOGUE[op].model_fields}, 16)


@makes("gemv symv hemv trmv trsv ger syr her syr2 her2 symm hemm trmm trsm syrk herk syr2k her2k")
def dense(op, data):
    n, fields = data.side, CATALOGUE[op].model_fields
    shapes = {"b": (n, n), "c": (n, n), "x": (n,), "y": (n,)}
    operands = {name: data(*shape) for name, shape in shapes.items() if name in fields}
    a = data.dominant(n, n) if op in ("trsv", "trsm") else data(n, n)
    return Job(options(op, data) | operands | {"a": a}, 100)


@makes("gbmv sbmv hbmv tbmv tbsv spmv hpmv tpmv tpsv spr hpr spr2 hpr2")
def banded_and_packed(op, data):
    is_banded, fields = op[1] == "b", CATALOGUE[op].model_fields
    n = data.side * (8 if op == "tbsv" else data.side // 4 if is_banded else 1)
    a = data(5, n) if is_banded else data(n * (n + 1) // 2)
    more = {"kl": 1, "ku": 3, "unit_diagonal": op[0] == "t", "x": data(n), "y": data(n)}
    more = {name: each for name, each in more.items() if name in fields}
    return Job(options(op, data) | more | {"a": a / n if op.endswith("sv") else a}, 100)


@makes("gemm")
def gemm(op, data):
    batch, n = data.pick(((), data.side), ((4,), data.side // 2))
    k = 8 if data.dtype == "float16" else n // 2
    return Job({"a": data(*batch, n, k), "b": data(*batch, k, n), "c": data(n, n)}, 50)


@makes("matmul")
def matmul(op, data):
    batch, n = data.pick(((), data.side), ((4,), data.side // 2))
    k = 8 if data.dtype in ("float16", "bool") else n // 2
    return Job({"a": data(*batch, n, k), "b": data(k, n)}, 50 * (np.dtype(data.dtype).kind in "fc"))


@makes("solve lu inv slogdet lu_solve")
def elimination(op, data):
    batch, n = data.pick(((), data.side), ((data.size // 1024,), 32))
    a = data.dominant(*batch, n, n)
    if op == "lu_solve":
        pivots = np.broadcast_to(np.minimum(np.arange(n) + 1, n - 1), (*batch, n)).astype("int32")
        return Job({"lu": a, "pivots": pivots, "b": data(*batch, n, n)}, 100)
    fields = {"a": (2 * a)[..., data.rng.permutation(n), :]}
    if op == "solve":
        fields["b"] = data(*batch, n, n)

    def comparable(out):  # These two are estimates.
        assert np.all(out.pop("rcond", 1) > 0.01)
        assert np.all(out.pop("residual", 0) < 100 * np.finfo(data.dtype).eps)
        return out

    return Job(fields, 400, comparable)


@makes("cholesky cholesky_solve lstsq")
def other_solvers(op, data):
    n = data.side
    if op == "lstsq":
        return Job({"a": data(4 * n, n // 4), "b": data(4 * n, n // 4)}, 200)
    batch, n = data.pick(((), n), ((data.size // 64,), 8))
    a = data.dominant(*batch, n, n)
    fields = {"a": a} if op == "cholesky" else {"factor": a, "b": data(*batch, n, n)}
    return Job(fields | options(op, data), 100)


@makes("qr svd eigh svdvals eigvalsh")
def orthogonal(op, data):
    """The signs are free, so the factors are compared through their products."""
    batch, n = data.pick(((), data.side // 2), ((data.size // 256,), 8))

    def comparable(out):
        left = next(out[name] for name in ("q", "u", "vectors") if name in out)
        scales = out.get("s", out.get("values", np.ones(1, data.dtype)))
        right = out.get("r", out.get("vh", left.conj().mT))
        made = left * scales[..., None, :] @ right
        return {"a": made, "identity": left.conj().mT @ left, "scales": scales}

    shape = (n, n) if "eig" in op else data.pick((n, n), (6 * n, n), (n, 3 * n))
    return Job(
        {"a": data(*batch, *shape)}, 100 * math.sqrt(n), dict if "vals" in op else comparable
    )


@makes("eig eigvals")
def general_eigenproblems(op, data):
    """The eigenvalues lie near 1 to n, which gives them an order. The phases are free."""
    batch, n = data.pick(((), data.side // 4), ((data.size // 256,), 8))

    def comparable(out):
        values = out.get("values", out.get("result"))
        found = {"values": np.sort(values)}
        if "vectors" in out:
            found["a"] = out["vectors"] * values[..., None, :] @ np.linalg.inv(out["vectors"])
        return found

    a = data.dominant(*batch, n, n) + np.diag(np.arange(n, dtype=data.dtype))
    return Job({"a": a}, 100 * math.sqrt(n), comparable)


@makes("expm")
def exponential(op, data):
    batch, n = data.pick(((), data.side // 2), ((data.size // 256,), 8))
    return Job({"a": data(*batch, n, n) * (data.pick(0.1, 8) / math.sqrt(n))}, 400)


@makes("cg minres bicgstab gmres lsmr")
def iterative(op, data):
    """A few passes on a band that is Hermitian and dominant."""
    n, reach = data.size // 4, data.dice.randrange(2, data.side // 4)
    band = diags_array([data(n - 1) / 20, data(n - reach) / 20], offsets=[1, reach])
    fields = {"a": band + band.T.conj() + eye_array(n, dtype=data.dtype), "b": data(n)}
    if op != "lsmr":
        fields["preconditioner"] = data.pick("none", "jacobi")
    return Job(fields | {"rtol": 0, "maxiter": 4}, 100, lambda out: {"result": out["result"]})


@makes("fft ifft rfft irfft convolve")
def fourier(op, data):
    shape, axes = data.pick(
        ((data.size,), [0]), ((data.side,) * 2, [0, 1]), ((7, data.size // 7), [1])
    )
    more = {"kernel": data(*(min(n, 9) for n in shape))} if op == "convolve" else {}
    return Job({"x": data(*shape), "axes": axes} | more, 100)


@makes("random random_streams")
def draws(op, data):
    fields = {"shape": [data.size // 500, 500], "seed": data.dice.getrandbits(64)}
    fields |= {"generator": data.pick("philox", "xorwow", "mrg32k3a"), "dtype": data.dtype}
    if op == "random" and (data.dtype == "uint64" or data.pick(False, False, True)):
        words = 64 if data.dtype.endswith("64") else 32
        fields |= {"generator": f"scrambled_sobol{words}", "seed": None}
    fields["offset"] = data.dice.randrange(1000)
    law = data.pick("uniform", "normal") if data.dtype.startswith("float") else "bits"
    return Job(fields | {"distribution": law}, 800 * (law == "normal"))


@makes("float_inspect float_round compare")
def floats(op, data):
    x = data(data.size)
    if op == "compare":
        return Job({"actual": x, "expected": np.where(x.real > 1, 2 * x, x)}, 16)
    return Job({"x": x} | ({"exponent_bits": 4, "mantissa_bits": 5} if op == "float_round" else {}))


@makes("bigint_bit_length")
def big_integer(op, data):
    return Job({"a": data.integers(data.pick(4, 64, data.size // 256))})


@makes(
    "bigint_mul bigint_add bigint_sub bigint_divmod bigint_compare "
    "bigint_and bigint_or bigint_xor bigint_shift"
)
def big_integers(op, data):
    count = data.pick(4, 64, data.size // 256)
    if op == "bigint_shift":
        return Job({"a": data.integers(count), "bits": data.dice.randrange(-999, 999)})
    b = data.integers(count)
    b = [each >> each.bit_length() // 8 for each in b] if op == "bigint_divmod" else b
    return Job({"a": data.integers(count), "b": b})


@makes("bigint_mulmod bigint_powmod bigint_gcd")
def residues(op, data):
    bits = data.pick(200, 1024, 3000)
    count, draw = max(data.size // (16 * bits), 2), data.dice.getrandbits
    fields = {name: [draw(bits) + 1 for _ in range(count)] for name in CATALOGUE[op].model_fields}
    return Job(fields | ({"exponent": draw(64)} if op == "bigint_powmod" else {}))


@makes("bigint_pow bigint_isqrt bigint_sum bigint_prod bigint_radix")
def powers_and_trees(op, data):
    a = data.integers(data.pick(1, 5, 64, data.size // 256))
    if op == "bigint_pow":
        return Job({"a": a, "exponent": [data.dice.randrange(5) for _ in a]})
    more = {"radix": data.pick(2, 10)} if op == "bigint_radix" else {}
    return Job({"a": list(map(abs, a)) if op == "bigint_isqrt" else a} | more)


@makes("poly_mul ntt intt")
def modular(op, data):
    if op == "poly_mul":
        return Job({name: data(data.size // 8, dtype="int64") for name in "ab"})
    n = 2 ** data.dice.randrange(6, data.size.bit_length())
    return Job({"x": data.rng.integers(0, 2**63, (data.size // n, n), np.uint64)})


@makes("sum mean var std norm min max argmin argmax cumsum sort")
def along_an_axis(op, data):
    shape = data.pick((data.size // 2, 2), (2, data.size // 2), (data.side, data.side))
    x, axis = data(*shape), data.pick(0, 1)
    if "axis" in CATALOGUE[op].model_fields:
        return Job(
            {"x": x, "axis": axis},
            2000 * (op == "cumsum" and x.real.itemsize == 8) + 2 * (op == "cumsum"),
        )
    fields = {"x": x, "axes": [axis]}
    if op == "sum" and shape[0] == shape[1]:
        return Job(fields | {"method": data.pick("exact", "sequential", "sorted")})
    return Job(fields, 0 if op in ("min", "max") else 4 if x.real.itemsize < 8 else data.side)


@makes("elementwise cast reshape transpose slice take concatenate pad frame view assign")
def rearrangements(op, data):
    n, axis = data.side, data.pick(0, 1)
    if op == "cast":
        x = (
            data(data.size // 16, dtype="int32")
            if data.dtype == "bigint"
            else data(n, n, dtype="int8")
        )
        return Job({"x": x, "dtype": data.dtype})
    x = data(n, n)
    if op == "elementwise":
        return Job({"expr": "where(x != y, x + y, x)", "args": {"x": x, "y": data(n)}})
    if op == "concatenate":
        return Job({"arrays": [x, data(n, n)], "axis": axis})
    region = {"shape": [n // 2, n], "axes": [1, 0], "start": [n - 1, 1], "step": [-1, 2]}
    more = {
        "view": region,
        "assign": region | {"value": data(n)},
        "reshape": {"shape": [-1]},
        "transpose": {},
        "slice": {"axis": axis, "start": n - 2, "step": -1},
        "take": {"axis": axis, "indices": data.rng.integers(-n, n, n)},
        "pad": {"before": 3, "after": [1, 9], "mode": data.pick("constant", "reflect", "wrap")},
        "frame": {"length": 8, "hop": 5, "axis": axis},
    }
    return Job({"x": x} | more[op])


@makes("gather scatter")
def indexed(op, data):
    n, count = data.pick(3, data.side), data.size // 4
    indices = [data.rng.integers(-n, n, count) for _ in range(2)]
    if op == "gather":
        return Job({"x": data(n, n, 4), "indices": indices})
    mode = data.pick("set", "add", "add" if data.dtype.startswith("complex") else "maximum")
    fields = {"x": data(n, n, 4), "indices": indices, "values": data(count, 4), "mode": mode}
    return Job(fields, (mode == "add") * (data.side if fields["x"].real.itemsize == 8 else 2))


@makes("nonzero searchsorted argsort")
def searches(op, data):
    x = data(data.side, data.side)
    if op == "searchsorted":
        return Job({"x": np.sort(data(data.size)), "values": x, "side": data.pick("left", "right")})
    if op == "nonzero":
        return Job({"x": x * (data(*x.shape, dtype="int8") > 0), "count": x.size // 2})
    return Job({"x": x, "axis": data.pick(0, 1), "descending": data.pick(False, True)})


@makes("prod scan")
def products(op, data):
    x, axis = data(data.side, data.side), data.pick(0, 1)
    x = 1 + x / 256 if x.dtype.kind in "fc" else x | (x.dtype.kind != "b")
    function = data.pick("multiply", "multiply" if x.dtype.kind == "c" else "minimum")
    fields = {"axes": [axis]} if op == "prod" else {"axis": axis, "function": function}
    return Job({"x": x} | fields, data.side if x.real.itemsize == 8 else 2)


@makes("full arange eye")
def creations(op, data):
    if op == "full":
        return Job({"shape": [data.size], "value": data()})
    if op == "eye":
        return Job({"n": data.side, "m": data.side + 3, "dtype": data.dtype})
    start, dtype = data.dice.randrange(1000), data.pick("int32", "int64", "float32", "float64")
    return Job({"start": start, "stop": start + data.size, "dtype": dtype})


@makes("sparse_matmul sparse_add sparse_transpose sparse_diagonal sparse_to_dense sparse_from_coo")
def sparse_matrices(op, data):
    n = 2 * data.side if op == "sparse_to_dense" else data.size // 4
    fields = {"a": (a := data.sparse(n, n))}
    if op == "sparse_from_coo":
        fields = {"rows": a.row, "columns": a.col, "values": a.data, "shape": a.shape}
    elif op == "sparse_add":
        fields["b"] = data.sparse(n, n)
    elif op == "sparse_matmul":
        fields["b"] = data.pick(data(n), data(n, 3), data.sparse(n, n))

    def comparable(out):
        if not issparse(result := out["result"]):
            return out
        return {"data": result.data, "indices": result.indices, "indptr": result.indptr}

    return Job(
        fields | options(op, data), 100 * (op in ("sparse_matmul", "sparse_add")), comparable
    )


@makes("eigsh svds")
def eigensolvers(op, data):
    """The signs are free, and a large diagonal keeps the wanted values apart."""
    n = data.size // 16
    a = data.sparse(n, n) / data.size + diags_array(1 / np.arange(1, n + 1))

    def comparable(out):
        assert out.pop("residuals").max() < 1e-5
        return {name: abs(x) for name, x in out.items()}

    return Job({"a": (a + a.conj().T).astype(data.dtype), "k": 4}, 1000, comparable)


def doomed(data):
    """An op and fields that fail on the worker, after it has done large work."""
    n = data.side
    a = np.eye(n) + data(n, n, dtype="float64") / n
    a[:, -1] = 0
    return data.pick(
        ("solve", {"a": a, "b": a}),
        ("cholesky", {"a": a}),
        ("trsm", {"a": a, "b": a}),
        ("svd", {"a": np.where(a == 0, np.nan, a)}),
        ("take", {"x": a, "indices": np.arange(n + 1)}),
        ("cumsum", {"x": np.full(data.size, 2**62)}),
        ("bigint_divmod", {"a": data.integers(2), "b": [-3, 0]}),
    )
