"""`teleflop.Array`: NumPy's arrays, computed lazily by the service.

    core.py        the class, its operators, and how one is made
    base.py        its state; methods.py and exports.py have its other methods
    integers.py    the Array of big integers
    ops.py         applies an op of the catalogue
    values.py      the graph behind it, whose values never change
    views.py       how a view reads and writes its base; runs.py joins writes of single elements
    indexing.py    what goes between brackets; flat.py has `x.flat`
    ufuncs.py      elementwise functions, with NumPy's promotion
    session.py     sends the graph as jobs; lineage.py recomputes what is lost; leases.py frees it
    sparse.py      the Array of a sparse matrix
    resident.py    lets an op's method or a pipeline read one where it is
    random.py      `Client.rng`
    functions/     NumPy's other functions, composed from those

A function takes NumPy's arguments, and is registered with `@implements(np.name)`.
`@implements((np.add, "reduce"))` registers a ufunc's method, and `@implements("erfc")` any ufunc of
that name. It is written with:

    arrays(a, b, ...)                its array-like arguments as Arrays, on one device
    asarray(x, dtype, device=...)    and full(...), where there is no Array to begin from
    apply("sum", x=x, axes=[0])      any op of the catalogue; `apply_all` gives all its outputs
    elementwise("where", c, a, b)    any function of ops/arrays/functions.py
    np.anything(x), x[...], x.T      whatever else is registered
    int(x), compute(x, y)            where a shape or an error depends on values

`out=` is dealt with for all of them. A function must never download an array.
"""
