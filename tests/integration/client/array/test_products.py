"""Products of Arrays equal NumPy's, in values, shapes, dtypes and refusals."""

import random

import numpy as np
import pytest

from support.beside_numpy import agree, refuse_alike, sample
from teleflop.client.array.stretches import steps_of

DTYPES = ["bool", "int8", "uint32", "int64", "float16", "float32", "float64", "complex64"]

CALLS = [
    (np.matmul, [(4,), (3, 4), (2, 3, 4), (5, 1, 3, 4), (0, 4)], [(4,), (4, 2), (2, 4, 3)]),
    (lambda a, b: a.mT @ b.mT, [(4, 3), (2, 4, 3), (4, 1)], [(5, 4), (2, 5, 4)]),
    (lambda a, b: a[::2, ::-1].T @ b, [(7, 3)], [(4,), (4, 2)]),
    (np.matmul, [(0,), (3, 0)], [(0,), (0, 2)]),
    (np.dot, [(), (4,), (2, 3, 4)], [(), (4,), (4, 2), (3, 4, 2)]),
    (np.inner, [(), (4,), (2, 3, 4)], [(4,), (5, 4)]),
    (np.vdot, [(6,), (2, 3)], [(3, 2)]),
    (np.outer, [(), (2, 3)], [(4,), (0,)]),
    (np.kron, [(), (3,), (2, 3)], [(2,), (2, 1, 2)]),
    (np.vecdot, [(4,), (3, 1, 4)], [(4,), (2, 4)]),
    (lambda a, b: np.linalg.vecdot(a, b, axis=-2), [(4, 3)], [(2, 4, 1)]),
    (np.tensordot, [(3, 4), (2, 3, 4)], [(3, 4), (3, 4, 5)]),
    (lambda a, b: np.tensordot(a, b, ([2, 0], [0, -1])), [(3, 2, 4)], [(4, 3), (4, 5, 3)]),
    (lambda a, b: np.linalg.tensordot(a, b, axes=0), [(2, 3), ()], [(4,)]),
]


@pytest.mark.parametrize(("function", "lefts", "rights"), CALLS)
def test_a_product_equals_numpys(client, function, lefts, rights):
    rng = np.random.default_rng(1)
    for left in lefts:
        for right in rights:
            first, other = rng.choice(DTYPES, 2)
            for second in (first, other):
                agree(client, function, sample(rng, left, first), sample(rng, right, second))


@pytest.mark.parametrize("dtype", ["int8", "float32", "complex128"])
def test_the_other_products_equal_numpys(client, dtype):
    rng = np.random.default_rng(2)
    a, b, v = (sample(rng, shape, dtype) for shape in ((3, 4, 3), (4, 3), (3,)))
    agree(client, np.cross, a, b)
    agree(client, lambda a, b: np.cross(a, b, axisa=0, axisc=1), a.transpose(0, 2, 1), b)
    agree(client, lambda a, b: np.linalg.cross(a, b.T, axis=-2), a.mT, b)
    agree(client, np.linalg.outer, v, v)
    agree(client, lambda a: (np.trace(a), a.trace(1, 2, 0), np.linalg.trace(a, offset=-1)), a)
    agree(client, lambda b, v: np.linalg.multi_dot([v, b.T, b, b.T]), b, v)
    agree(client, lambda b: b @ np.arange(3) + [[1, 2, 3, 4]] @ b @ b.T, b)
    if hasattr(np, "matvec"):
        agree(client, lambda a, b, v: (np.matvec(a, v), np.vecmat(b.T, a)), a, b, v)


def random_einsum(dice):
    lengths = {label: dice.choice([1, 2, 3, 3, 4]) for label in "abcdE"}
    batch = dice.choice([None, None, (2, 3)])
    parts, shapes = [], []
    for _ in range(dice.randint(1, 5)):
        labels = dice.choices("abcdE", k=dice.randint(0, 3))
        own = {label: dice.choice([n] * 7 + [1]) for label, n in lengths.items()}
        shape = [own[label] for label in labels]
        if batch and dice.random() < 0.7:
            place = dice.randint(0, len(labels))
            labels.insert(place, "...")
            shape[place:place] = [dice.choice([n, n, 1]) for n in batch[dice.randint(0, 2) :]]
        parts.append("".join(labels))
        shapes.append(shape)
    used = sorted(set("".join(parts)) - {"."})
    output = dice.sample(used, dice.randint(0, len(used))) + ["..."] * bool(batch)
    dice.shuffle(output)
    return ",".join(parts) + dice.choice(["", *[f"->{''.join(output)}"] * 2]), shapes


def test_random_einsums_equal_numpys(client):
    dice, rng = random.Random(3), np.random.default_rng(3)
    for _ in range(150):
        subscripts, shapes = random_einsum(dice)
        dtype = dice.choice(["bool", "int16", "uint64", "float64", "float64", "complex128"])
        operands = [sample(rng, shape, dtype) for shape in shapes]
        agree(client, lambda *x, text=subscripts: np.einsum(text, *x), *operands, note=subscripts)


def test_einsum_takes_lists_a_dtype_a_path_and_out(client):
    a = sample(np.random.default_rng(4), (3, 3), "int8")
    path = ["einsum_path", (1, 2), (0, 1)]
    agree(client, lambda a: np.einsum(a, [0, 30], a, [..., 30], [..., 0]), a)
    agree(client, lambda a: np.einsum(a, [27, 1]), a)
    agree(client, lambda a: np.einsum("ij,jk", a, a, dtype="float32"), a)
    agree(client, lambda a: np.einsum("ij,jk,kl", a, a, a, optimize=path), a)
    agree(client, lambda a: np.einsum("ij,kj", a, a, out=a.copy()), a)


@pytest.mark.parametrize(
    "function",
    [
        lambda a: a @ a,
        lambda a: a @ 2,
        lambda a: np.dot(a, a[:, 0]),
        lambda a: np.vdot(a, a[0]),
        lambda a: np.vecdot(a, a[:, :1]),
        lambda a: np.tensordot(a, a.T),
        lambda a: np.linalg.outer(a, a),
        lambda a: np.linalg.cross(a.T, a.T),
        lambda a: np.linalg.multi_dot([a, a[0], a.T]),
        *(
            lambda a, text=text: np.einsum(text, a)
            for text in ("ii", "i", "ijk", "ij->k", "ij->ii", "i,j", "i.", "...->", "i1")
        ),
        lambda a: np.einsum("ij,jk", a, a),
    ],
)
def test_what_numpy_refuses_is_refused_on_its_line(client, function):
    refuse_alike(client, function, np.ones((2, 3)))


@pytest.mark.parametrize(
    ("shape", "function"),
    [
        ((9, 4), lambda x: x.T @ x),
        ((9, 4), lambda x: x.dot(x.T)),
        ((9, 4), lambda x: np.einsum("ki,kj->ij", x, x)),
        ((9, 4), lambda x: np.einsum("ik,kj", x.T, x)),
        ((9, 4), lambda x: np.inner(x, x)),
        ((2, 9, 4), lambda x: x.mT @ x),
        ((2, 9, 4), lambda x: np.einsum("bki,bkj->bij", x, x)),
        ((2, 9, 4), lambda x: np.tensordot(x, x, ([1, 0], [1, 0]))),
    ],
)
def test_a_transposed_operand_reaches_gemm_without_a_copy(client, shape, function):
    x = client.asarray(np.ones(shape)) + 1
    ops = [step.op for step in steps_of([function(x)._value])]
    assert [op for op in ops if op != "reshape"] == ["elementwise", "gemm"]


@pytest.mark.parametrize(
    "function",
    [lambda *x: np.einsum("ij,jk,kl,lm", *x), lambda *x: np.linalg.multi_dot(x)],
)
def test_a_chain_of_products_is_taken_in_a_good_order(client, function):
    tall = client.asarray(np.ones((500, 2)))
    steps = steps_of([function(tall, tall.T, tall, tall.T[:, :3])._value])
    assert max(value.nbytes for step in steps for value in step.inputs) == tall.nbytes
