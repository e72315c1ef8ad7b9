"""What each optimising pass does to a plan. tests/integration/graph checks the values."""

import pytest

from support.interpreter import calc, loop, step
from teleflop.arrays import DType, Spec
from teleflop.graph import Pipeline, Plan, make_plan

N = 8192
STORED = {
    "arr_x": Spec(DType.FLOAT32, (10**6,)),
    "arr_y": Spec(DType.FLOAT32, (10**6,)),
    "arr_a": Spec(DType.FLOAT32, (1000, 1000)),
    "arr_v": Spec(DType.FLOAT32, (1000,)),
    "arr_column": Spec(DType.FLOAT32, (1000, 1)),
    "arr_s": Spec(DType.FLOAT64, ()),
    "arr_i": Spec(DType.INT64, (10,)),
    "arr_r": Spec(DType.FLOAT32, (N, 3)),
}
VECTOR = STORED["arr_x"].nbytes
LAST = step("last", "fft", x="arr_v")


def plan(*steps, outputs=None, optimize=True):
    pipeline = Pipeline.parse({"steps": list(steps), "outputs": outputs}, 1000)
    return make_plan(pipeline, STORED, optimize=optimize).plan


def calls(*steps, **options):
    """The steps of each kernel or library call, with spaces between."""
    return [" ".join(call["steps"]) for call in plan(*steps, **options).schedule()]


def loops_of(*steps, **options):
    """The loop in which each step ends up."""
    schedule = plan(*steps, **options).schedule()
    return {name: call["loop"] for call in schedule for name in call["steps"]}


def test_without_optimising_every_step_runs_by_itself():
    steps = [calc(name, "x + 1", x="arr_x") for name in ("dead", "a", "b")]
    steps.append(calc("c", "a * b", a="a", b="b"))
    assert calls(*steps, optimize=False) == ["dead", "a", "b", "c"]
    assert calls(*steps) == ["a b c"]


def test_a_dead_step_goes_with_all_that_only_it_read():
    steps = [step("f", "fft", x="arr_x"), calc("dead", "abs(f)", f="f"), LAST]
    assert calls(*steps) == ["last"]
    assert len(plan(*steps).inputs) == 1


@pytest.mark.parametrize(
    "unread",
    [
        step("unread", "inv", a="arr_a"),
        step("unread", "cholesky", a="arr_a"),
        step("unread", "eigh", a="arr_a"),
        step("unread", "trsv", a="arr_a", x="arr_v"),
        step("unread", "take", x="arr_x", indices="arr_i"),
        step("unread", "cast", x="arr_x", dtype="int8"),
        step("unread", "sum", x="arr_i"),
        step("unread", "compare", actual="arr_x", expected="arr_y", atol="arr_s"),
        step("unread", "bigint_divmod", a=1, b="arr_i"),
        calc("unread", "i * i", i={"ref": "arr_i", "dtype": "int64", "checked": True}),
        step("unread", "fft", x="arr_column"),  # which warns of its default axis
    ],
    ids=lambda each: list(each)[1],
)
def test_a_step_that_can_fail_or_warn_runs_though_nothing_reads_it(unread):
    assert calls(unread, LAST) == ["unread", "last"]


def test_a_comparison_whose_tolerances_are_written_out_can_be_dead():
    assert calls(step("dead", "compare", actual="arr_x", expected="arr_y"), LAST) == ["last"]


def test_a_step_that_can_fail_keeps_what_it_reads_and_its_loop():
    body = [calc("shifted", "a + i", a="arr_a", i="index"), step("unread", "inv", a="shifted")]
    assert calls(loop("l", body, times=3), LAST) == ["l/shifted", "l/unread", "last"]


COUNTING = {
    "steps": [calc("more", "x + 1", x="x"), calc("less", "y - 1", y="y")],
    "times": 3,
    "state": {"x": "arr_x", "y": "arr_v"},
    "next": {"x": "more", "y": "less"},
    "collect": ["less"],
}


def test_a_loop_loses_the_state_and_the_collections_that_nothing_needs():
    assert calls(loop("l", **COUNTING), outputs=["l.x"]) == ["l/more"]
    assert calls(loop("l", **COUNTING), outputs=["l.less"]) == ["l/less"]
    assert calls(loop("l", **COUNTING), LAST) == ["last"]


def test_a_loop_that_may_not_converge_runs_though_nothing_reads_it():
    fields = COUNTING | {"steps": [*COUNTING["steps"], step("done", "max", x="less")]}
    assert calls(loop("l", until="done", **fields), LAST) == ["l/less l/done", "last"]


def test_equal_steps_run_once_and_so_do_equal_steps_on_them():
    twins = [
        each
        for n in "12"
        for each in (step(f"f{n}", "fft", x="arr_x"), step(f"g{n}", "ifft", x=f"f{n}"))
    ]
    assert calls(*twins, outputs=["g1", "g2"]) == ["f1 f2", "g1 g2"]


@pytest.mark.parametrize(
    ("first", "second", "count"), [(2.5, 2.5, 1), (2.5, 3.5, 2), (0.0, -0.0, 2)]
)
def test_steps_are_equal_only_if_their_scalars_are(first, second, count):
    steps = [step(n, "scal", x="arr_x", alpha=k) for n, k in [("a", first), ("b", second)]]
    assert len(calls(*steps, outputs=["a", "b"])) == count


def test_steps_that_differ_in_an_option_or_an_inline_array_stay_apart():
    along = [step(f"f{axis}", "fft", x="arr_a", axes=[axis]) for axis in (0, 1)]
    assert calls(*along, outputs=["f0", "f1"]) == ["f0", "f1"]
    # A kept plan serves other values of these arrays.
    inline = {"dtype": "float32", "shape": [2], "data": [1, 2]}
    assert calls(*(step(n, "fft", x=inline) for n in "ab"), outputs=["a", "b"]) == ["a", "b"]


def test_two_draws_without_a_seed_stay_apart():
    draws = [step(name, "random", shape=[4]) for name in "ab"]
    assert calls(*draws, outputs=["a", "b"]) == ["a", "b"]


def test_taking_a_known_index_fuses_but_a_computed_one_does_not():
    def row(index):
        return step("row", "take", x="arr_a", indices=index, axis=0), calc("y", "r + 1", r="row")

    assert calls(*row(-1)) == ["row y"]
    assert calls(*row("arr_i")) == ["row", "y"]


def test_a_constant_array_is_never_stored():
    steps = [
        step("twos", "full", shape=[10**6], value=2, dtype="float32"),
        step("ramp", "arange", stop=10**6, dtype="float32"),
        calc("y", "t * r", t="twos", r="ramp"),
    ]
    assert calls(*steps) == ["twos ramp y"]
    assert plan(*steps).peak_bytes < 1.01 * VECTOR


def iterating(*body, times=5, **state):
    new = calc("new", "x + abs(y)", x="x", y=body[-1]["id"])
    return loop("l", [*body, new], times=times, state={"x": "arr_x", **state}, next={"x": "new"})


def test_what_is_the_same_in_every_pass_runs_before_the_loop():
    body = [calc("e", "exp(y)", y="arr_y"), step("f", "fft", x="e")]
    assert loops_of(iterating(*body)) == {"l/e": None, "l/f": None, "l/new": "l"}


def test_a_state_that_is_never_replaced_is_the_same_in_every_pass():
    assert loops_of(iterating(step("f", "fft", x="fixed"), fixed="arr_y"))["l/f"] is None


@pytest.mark.parametrize(
    "changing",
    [
        step("s", "random", shape=[10**6], dtype="float32", seed=1),
        step("s", "cast", x="index", dtype="float32"),
        step("s", "fft", x="x"),
    ],
    ids=["a draw", "the index", "the state"],
)
def test_what_changes_stays_in_the_loop(changing):
    assert loops_of(iterating(changing))["l/s"] == "l"


def test_nothing_leaves_a_loop_that_has_no_passes():
    unread = step("unread", "inv", a="arr_a")
    assert loops_of(iterating(unread, step("f", "fft", x="arr_y"), times=0))["l/unread"] == "l"


def test_a_step_leaves_only_the_loops_that_it_does_not_depend_on():
    body = [step("f", "fft", x="arr_y"), step("g", "fft", x="w"), calc("h", "f * g", f="f", g="g")]
    inner = iterating(*body)
    outer = loop("o", [inner], times=2, state={"w": "arr_x"}, next={"w": "l.x"})
    assert loops_of(outer) == {"o/l/f": None, "o/l/g": "o", "o/l/h": "o", "o/l/new": "o/l"}


VIEWS = {
    "slice": [step("v", "slice", x="arr_a", axis=0, step=-1)],
    "transpose": [step("v", "transpose", x="arr_a")],
    "new axis": [step("v", "reshape", x="arr_a", shape=[1000, 1, 1000])],
    "constant pad": [step("v", "pad", x="arr_a", before=[1], after=[1])],
    "reflecting pad": [step("v", "pad", x="arr_a", before=[1], after=[1], mode="reflect")],
    "concatenate": [step("v", "concatenate", arrays=["arr_a", "arr_column"], axis=1)],
    "roll": [
        step("tail", "slice", x="arr_a", start=1),
        step("head", "slice", x="arr_a", stop=1),
        step("v", "concatenate", arrays=["tail", "head"], axis=1),
    ],
}


@pytest.mark.parametrize("name", VIEWS)
def test_a_view_is_read_in_place(name):
    steps = [*VIEWS[name], calc("y", "2 * v", v="v"), step("largest", "max", x="y")]
    assert calls(*steps) == [" ".join(each["id"] for each in steps)]
    assert plan(*steps).peak_bytes < 1.01 * VECTOR < plan(*steps, optimize=False).peak_bytes


def test_a_stencil_is_one_kernel_for_each_pass():
    body = [
        step("left", "slice", x="u", stop=-2),
        step("right", "slice", x="u", start=2),
        calc("inner", "(l + r) / 2", l="left", r="right"),
        step("first", "slice", x="u", stop=1),
        step("final", "slice", x="u", start=-1),
        step("new", "concatenate", arrays=["first", "inner", "final"]),
    ]
    stencil = loop("l", body, times=9, state={"u": "arr_x"}, next={"u": "new"})
    assert calls(stencil) == [" ".join(f"l/{each['id']}" for each in body)]


@pytest.mark.parametrize("op", ["sum", "mean", "norm", "min", "max", "argmin", "argmax"])
def test_a_chain_fuses_into_the_reduction_that_follows_it(op):
    steps = [calc("d", "x - y", x="arr_x", y="arr_y"), calc("e", "exp(d)", d="d")]
    steps.append(step("total", op, x="e"))
    assert calls(*steps) == ["d e total"]
    assert plan(*steps).peak_bytes < 2.01 * VECTOR


@pytest.mark.parametrize("method", ["sequential", "sorted", "exact"])
def test_a_sum_in_a_stated_order_runs_by_itself(method):
    steps = [calc("e", "exp(x)", x="arr_x"), step("total", "sum", x="e", method=method)]
    assert calls(*steps) == ["e", "total"]


def test_a_library_call_divides_a_chain():
    steps = [calc("a", "v + 1", v="arr_v"), calc("b", "2 * a", a="a")]
    steps += [step("c", "gemv", a="arr_a", x="b"), calc("d", "c + 1", c="c")]
    assert calls(*steps, calc("e", "2 * d", d="d")) == ["a b", "c", "d e"]


def test_one_kernel_gives_several_outputs_of_one_reading():
    steps = [calc("e", "exp(x)", x="arr_x"), calc("s", "sin(x)", x="arr_x")]
    steps += [step("total", "sum", x="e"), step("largest", "max", x="s")]
    (node,) = plan(*steps, outputs=["e", "s", "total", "largest"]).nodes
    assert len(node.outputs) == 4


def test_what_needs_a_finished_reduction_is_a_later_kernel():
    steps = [step("m", "mean", x="arr_x"), calc("centred", "x - m", x="arr_x", m="m")]
    assert calls(*steps) == ["m", "centred"]


def test_a_long_chain_is_cut_into_kernels_that_compile_quickly():
    chain = [calc(f"s{n}", "sin(x) * 2 + 1", x=f"s{n - 1}" if n else "arr_x") for n in range(500)]
    nodes = plan(*chain).nodes
    assert len(nodes) < 25
    assert max(len(node.fusion.terms) for node in nodes if node.fusion) < 500


def bodies(softening=0.01, rate=1e-8):
    return loop(
        "l",
        [
            step("rows", "reshape", x="r", shape=[N, 1, 3]),
            calc("d", "a - b", a="rows", b="r"),
            calc("squares", "d * d", d="d"),
            step("distance", "sum", x="squares", axes=[2], keepdims=True),
            calc("pull", "d / (s + e) ** 1.5", d="d", s="distance", e=softening),
            step("force", "sum", x="pull", axes=[1]),
            calc("new", f"r - {rate} * f", r="r", f="force"),
        ],
        times=100,
        state={"r": "arr_r"},
        next={"r": "new"},
    )


def test_the_forces_between_bodies_need_no_memory_for_their_pairs():
    positions = STORED["arr_r"].nbytes
    assert plan(bodies()).peak_bytes <= 5 * positions
    assert plan(bodies(), optimize=False).peak_bytes > N * positions


def test_new_scalar_values_give_the_same_kernels():
    """Even where two of them happen to be equal."""
    first, *others = (
        plan(bodies(*scalars)).nodes[0].loop.nodes for scalars in [(), (0.5, 0.25), (1.5, 1.5)]
    )
    assert all(node.fusion for node in first)
    for nodes in others:
        assert [node.fusion for node in nodes] == [node.fusion for node in first]
        assert [node.options for node in nodes] != [node.options for node in first]


def test_an_optimised_plan_reaches_a_worker_whole():
    sent = plan(bodies())
    received = Plan.from_json(sent.json)
    assert received.schedule() == sent.schedule()
    assert received.nodes[0].loop.nodes[0].fusion == sent.nodes[0].loop.nodes[0].fusion


def part(id, x, shape, start, by, axes=(0, 1), **value):
    """A view, or with a value an assignment."""
    fields = {"shape": shape, "axes": list(axes), "start": start, "step": by}
    return step(id, "assign" if value else "view", x=x, **fields, **value)


def column(id, x, k, **value):
    return part(id, x, [1000], [0, k], [1, 0], **value)


@pytest.mark.parametrize("by", [1, 2])
def test_a_stencil_that_is_assigned_is_one_kernel(by):
    n, starts = 998 // by, {"a": [0, 1], "b": [2, 1], "c": [1, 0], "d": [1, 2]}
    steps = [part(name, "arr_a", [n, n], start, [by, by]) for name, start in starts.items()]
    steps.append(calc("mean", "0.25 * (a + b + c + d)", **{name: name for name in starts}))
    steps.append(part("u", "arr_a", [n, n], [1, 1], [by, by], value="mean"))
    assert calls(*steps) == ["a b c d mean u"]


def test_each_pass_of_a_stencil_that_is_written_out_is_one_kernel():
    steps, u = [], "arr_a"
    for k in range(12):
        starts = {f"a{k}": [0, 1], f"b{k}": [2, 1], f"c{k}": [1, 0], f"d{k}": [1, 2]}
        steps += [part(name, u, [998, 998], start, [1, 1]) for name, start in starts.items()]
        steps.append(calc(f"sum{k}", "a + b + c + d", **dict(zip("abcd", starts, strict=True))))
        steps.append(part(f"u{k}", u, [998, 998], [1, 1], [1, 1], value=f"sum{k}"))
        u = f"u{k}"
    assert len(calls(*steps)) == 12


@pytest.mark.parametrize("back", [0, 1])
def test_columns_that_are_made_of_columns_cost_no_copy_each(back):
    steps = [calc("m0", "a + 1", a="arr_a")]
    for k in range(1, 31):
        steps += [column(f"old{k}", f"m{k - 1}", k - back), calc(f"new{k}", "sin(x)", x=f"old{k}")]
        steps.append(column(f"m{k}", f"m{k - 1}", k, value=f"new{k}"))
    made = [spec.size for node in plan(*steps).nodes for spec in node.outputs.values()]
    assert made.count(10**6) <= 2


def written_in_place(*steps, **options):
    return [node.id for node in plan(*steps, **options).nodes if node.options.get("in_place")]


def test_an_array_that_is_read_between_small_assignments_is_written_in_place():
    steps = [column("m0", "arr_a", 0, value=1)]
    for k in range(1, 5):
        row = part(f"row{k}", f"m{k - 1}", [1000], [k, 0], [0, 1], (0, 0))
        steps += [row, step(f"new{k}", "sort", x=f"row{k}")]
        steps.append(column(f"m{k}", f"m{k - 1}", k, value=f"new{k}"))
    assert written_in_place(*steps) == ["m1", "m2", "m3", "m4"]
    assert written_in_place(*steps, outputs=["m1", "m4"]) == ["m1", "m3", "m4"]
    alias = step("alias", "transpose", x="m2")
    assert written_in_place(*steps, alias, outputs=["alias", "m4"]) == ["m1", "m2", "m4"]


def test_a_view_that_only_transposes_copies_nothing():
    steps = [part("t", "arr_a", [1000, 1000], [0, 0], [1, 1], (1, 0)), step("f", "fft", x="t")]
    assert [call["op"] for call in plan(*steps).schedule()] == ["transpose", "fft"]


def test_a_chain_fuses_with_what_follows_its_reshape():
    steps = [calc("e", "abs(a)", a="arr_a"), step("flat", "reshape", x="e", shape=[-1])]
    assert calls(*steps, step("best", "argmax", x="flat")) == ["flat", "e flat best"]


def test_rows_are_read_in_place_once_their_indices_are_checked():
    indices = step("i", "arange", start=999, stop=0, step=-1, dtype="int64")
    steps = [indices, step("rows", "gather", x="arr_a", indices=["i"]), step("s", "sum", x="rows")]
    assert calls(*steps) == ["i", "rows", "rows s"]
    assert plan(*steps).peak_bytes < 1.1 * VECTOR


def test_a_variance_stores_nothing_of_the_chain_before_it():
    steps = [calc("d", "x - y", x="arr_x", y="arr_y"), step("s", "std", x="d")]
    assert calls(*steps) == ["d s", "d s", "s"]
    assert plan(*steps).peak_bytes < 2.1 * VECTOR


@pytest.mark.parametrize(
    "steps",
    [
        [
            calc("e", "abs(a)", a="a"),
            step("f", "reshape", x="e", shape=[-1]),
            step("s", "max", x="f"),
        ],
        [
            step("i", "argmax", x="a"),
            step("r", "gather", x="a", indices=["i"]),
            step("s", "sum", x="r"),
        ],
        [calc("d", "a * a", a="a"), step("s", "std", x="d")],
        [calc("d", "a * a", a="a"), step("s", "scatter", x="d", indices=["arr_i"], values=0)],
    ],
    ids=["reshape", "rows", "variance", "in place"],
)
def test_steps_are_optimised_inside_a_loop_as_they_are_outside(steps):
    def work(nodes):
        return [(len(node.steps), "in_place" in node.options) for node in nodes]

    outside = plan(step("a", "sort", x="arr_a"), *steps).nodes[1:]
    fields = {"times": 3, "state": {"a": "arr_a"}, "next": {"a": "a"}, "collect": ["s"]}
    [inside] = plan(loop("l", steps, **fields), outputs=["l.s"]).nodes
    assert work(inside.loop.nodes) == work(outside)


@pytest.mark.parametrize("reader", ["collect", "next", "an inner loop"])
def test_a_loop_does_not_write_into_what_outlasts_the_update(reader):
    steps = [calc("d", "a * a", a="a"), step("s", "scatter", x="d", indices=["arr_i"], values=0)]
    fields = {"times": 3, "state": {"a": "arr_a"}, "next": {"a": "d" if reader == "next" else "s"}}
    fields["collect"] = ["d" if reader == "collect" else "s"]
    if reader == "an inner loop":  # whose state is the very memory of d
        steps.insert(
            1,
            loop("in", [step("t", "transpose", x="b")], times=2, state={"b": "d"}, next={"b": "t"}),
        )
        steps.append(calc("both", "s + b", s="s", b="in.b"))
        fields["next"] = {"a": "both"}
    [node] = plan(loop("l", steps, **fields)).nodes
    assert not any("in_place" in inner.options for inner in node.loop.nodes)
