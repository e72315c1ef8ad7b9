"""SciPy and scikit-learn run on Arrays as they are, under `no_downloads`, to NumPy's results."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

from support import libraries

MIXTURE = "GaussianMixture(3, init_params='random', random_state=0, tol=0, max_iter={})"
REMOTE = f"""
PCA(3).fit_transform(X)
PCA(3, svd_solver='full').fit(X).transform(X)
PCA(3, svd_solver='randomized', power_iteration_normalizer='QR', random_state=0).fit_transform(X)
Ridge().fit(X, y).predict(X)
RidgeCV().fit(X, y).predict(X)
LinearDiscriminantAnalysis().fit(X, labels).predict_proba(X)
{MIXTURE.format(5)}.fit(X).predict_proba(X)
GaussianNB().fit(X, labels).predict_proba(X)
Nystroem(n_components=20, random_state=0).fit_transform(X)
StandardScaler().fit_transform(X)
[each().fit_transform(X) for each in (MinMaxScaler, MaxAbsScaler, Normalizer, PolynomialFeatures)]
LabelEncoder().fit_transform(labels)
make_pipeline(StandardScaler(), PCA(3), Ridge()).fit(X, y).score(X, y)
train_test_split(X, y, random_state=0)
GridSearchCV(Ridge(), {{'alpha': [1, 1e4]}}, cv=2).fit(X, y).best_score_
rbf_kernel(X, X[:50])
[each(X, X[:50] + 1) for each in (cosine_similarity, euclidean_distances, polynomial_kernel)]
accuracy_score(labels, flags), r2_score(y, p), mean_squared_error(y, p), mean_absolute_error(y, p)
fft.rfft(y), fft.irfft(y), fft.fftn(X), fft.fftshift(y)
signal.fftconvolve(y, p[:100])
signal.oaconvolve(y, p[:100])
signal.convolve(y, p, method='fft'), signal.correlate(y, p, method='fft')
signal.hilbert(y), signal.resample(y, 500)
stats.zscore(X)
stats.describe(X)
stats.skew(X), stats.kurtosis(X), stats.sem(X), stats.gmean(p), stats.entropy(p), stats.iqr(y)
stats.rankdata(y), stats.mode(labels), stats.quantile(y, 0.3), stats.trim_mean(y, 0.1)
stats.pearsonr(y, p), stats.ttest_ind(y, p)
special.logsumexp(X, axis=1), special.softmax(X, axis=1), special.log_softmax(X, axis=1)
special.erf(X), special.expit(X), special.gammaln(p), special.psi(p), special.betaln(p, 2)
integrate.trapezoid(y), integrate.cumulative_trapezoid(y)
"""
AT_HOME = """
Lasso().fit(X, y).coef_
RidgeClassifier().fit(X, labels).coef_
f1_score(labels, flags, average='macro')
log_loss(flags, p)
fft.dct(y)
signal.welch(y)
signal.lfilter(p[:2], p[:1], y)
signal.convolve(y, p)
ndimage.gaussian_filter(X, 1)
linalg.solve(X.T @ X, X[0])
stats.norm.pdf(y)
special.gammainc(p, p)
"""


@pytest.fixture(scope="module")
def both(service):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("SCIPY_ARRAY_API", "1")
            process.submit(int).result()
        yield lambda expression: process.submit(libraries.both, service.url, expression).result()


def assert_equal(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9, strict=True)


@pytest.mark.parametrize("expression", REMOTE.strip().splitlines())
def test_a_call_runs_remotely_to_numpys_result(both, expression):
    expected, found, jobs, exports = both(expression)
    assert_equal(found, expected)
    assert jobs
    assert sum(exports) <= 64  # such as a list of the classes


@pytest.mark.parametrize(("target", "coefficients"), [("flags", 9), ("labels", 27)])
def test_logistic_regression_downloads_only_its_gradient(both, target, coefficients):
    expected, found, _, exports = both(f"LogisticRegression().fit(X, {target}).predict_proba(X)")
    assert_equal(found, expected)
    assert 0 < max(exports) <= 8 * coefficients


def test_a_pass_of_a_mixture_is_a_few_jobs(both):
    """Its 24 writes to diagonals are joined, and its 6 factorisations are not jobs of their own."""
    few, more = (both(f"{MIXTURE.format(n)}.fit(X).means_")[2] for n in (2, 12))
    assert len(more) - len(few) <= 10
    assert sum(more) - sum(few) <= 10 * 150


@pytest.mark.parametrize("expression", AT_HOME.strip().splitlines())
def test_a_call_that_comes_home_is_refused(both, expression):
    with pytest.raises(RuntimeError, match="refused within no_downloads"):
        both(expression)
