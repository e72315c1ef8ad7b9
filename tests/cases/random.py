import numpy as np
from scipy import stats

from cases import Case, cases

COUNT = 20_001
LAWS = {
    "uniform": ({"low": -3, "high": 5}, stats.uniform(-3, 8)),
    "normal": ({"mean": 2, "stddev": 0.5}, stats.norm(2, 0.5)),
    "lognormal": ({"mean": 1, "stddev": 0.25}, stats.lognorm(0.25, scale=np.e)),
}


def follows(law, shape):
    def check(outputs):
        assert outputs["result"].shape == shape
        assert stats.kstest(outputs["result"].ravel().astype(float), law.cdf).pvalue > 1e-4

    return check


def has_shape(shape):
    def check(outputs):
        assert outputs["result"].shape == shape
        assert np.all((outputs["result"] > 0) & (outputs["result"] <= 1))
        assert outputs["seed"] == 2**64 - 1

    return check


@cases("random_streams")
def random_streams(name, dtype, rng):
    for generator in ("philox", "xorwow", "mrg32k3a"):
        fields = {"shape": [37, 541], "generator": generator, "seed": 5, "subsequence": 2**40}
        if dtype == "uint32":
            yield Case(
                fields | {"distribution": "bits"}, follows(stats.uniform(0, 2.0**32), (37, 541))
            )
            continue
        for distribution, (parameters, law) in LAWS.items():
            chosen = {"distribution": distribution, "dtype": dtype, **parameters}
            yield Case(fields | chosen, follows(law, (37, 541)))
        for shape in ((0, 3), (3, 0), (1, 1)):
            yield Case(
                fields | {"shape": shape, "dtype": dtype, "seed": 2**64 - 1}, has_shape(shape)
            )


@cases("random")
def random(name, dtype, rng):
    if dtype == "uint64":
        fields = {"shape": [COUNT, 1], "generator": "scrambled_sobol64", "distribution": "bits"}
        yield Case(fields, follows(stats.uniform(0, 2.0**64), (COUNT, 1)))
    elif dtype == "uint32":
        fields = {"shape": [COUNT], "distribution": "bits", "seed": 5}
        yield Case(fields, follows(stats.uniform(0, 2.0**32), (COUNT,)))
    else:
        for distribution, (parameters, law) in LAWS.items():
            fields = {"shape": [3, COUNT], "distribution": distribution, "dtype": dtype, "seed": 5}
            yield Case(fields | parameters, follows(law, (3, COUNT)))
        for shape in ((), (0,), (1,), (2, 0, 3), (3, 5)):
            yield Case({"shape": shape, "dtype": dtype, "seed": 2**64 - 1}, has_shape(shape))
