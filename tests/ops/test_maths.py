"""The computing ops against known answers, NumPy and the standard library."""

import copy
import math
import pickle
import statistics

import numpy as np
import pytest
from support import check, const, leaf

import tinygrad_edu as T
from tinygrad_edu import linalg, special


def random(*shape):
    return np.random.default_rng(0).standard_normal(shape)


def test_norm_of_a_zero_vector_has_zero_gradient():
    x = leaf([0.0, 0.0, 0.0, 0.0])
    x.norm().backward()
    check(x.grad, [0, 0, 0, 0])


def test_prod_with_one_zero_gives_that_entry_the_product_of_the_rest():
    x = leaf([4.0, 0.0, -2.5])
    x.prod().backward()
    check(x.grad, [0, -10, 0])


def test_constant_data_has_no_spread_and_no_gradient():
    x = leaf([0.1] * 1000)
    x.std().backward()
    assert x.std().item() == 0
    check(x.grad, np.zeros(1000))


def test_variance_keeps_its_digits_far_from_zero():
    x = const(random(100_000, 2) + 1e4)
    check(x.var(0), x.numpy().astype(float).var(0, ddof=1))


def test_variance_of_one_value_warns():
    with pytest.warns(UserWarning, match="correction=0"):
        assert T.ones(1).var().isnan()


@pytest.mark.parametrize("shape", [(3, 5), (200, 5), (100, 64), (2, 3000)])
def test_softmax_is_the_same_for_every_shape(shape):
    scores = random(*shape) * 5
    scores[:, 1] = -np.inf
    expected = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
    check(T.tensor(scores + 1e3).softmax(1), expected, rtol=1e-10, atol=0)
    check(T.tensor(scores.T).log_softmax(0).exp(), expected.T, rtol=1e-10, atol=0)


@pytest.mark.parametrize(
    ("function", "exact", "points"),
    [
        (T.erf, math.erf, np.linspace(-7, 7, 3001)),
        (T.erfc, math.erfc, np.linspace(-7, 25, 3001)),
        (T.lgamma, math.lgamma, np.geomspace(2.5, 1e30, 500)),
        (special.ndtri, statistics.NormalDist().inv_cdf, np.geomspace(1e-300, 0.9999, 3001)),
    ],
)
@pytest.mark.parametrize(("dtype", "rtol"), [(np.float64, 3e-13), (np.float32, 5e-7)])
def test_special_functions_are_exact(function, exact, points, dtype, rtol):
    x = points.astype(dtype)
    x = x[x != 0]
    check(function(T.tensor(x)), [exact(p) for p in x.tolist()], rtol, np.finfo(dtype).tiny)


def test_erfinv_undoes_erf():
    x = T.tensor(np.concatenate([np.linspace(-2.5, 2.5, 999), np.geomspace(1e-200, 1, 99)]))
    check(x.erf().erfinv(), x.numpy(), rtol=1e-12, atol=0)


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("decimals", [0, 9])
def test_topk_is_the_start_of_a_stable_sort(largest, decimals):
    x = random(300, 6).round(decimals)
    expected = (-x if largest else x).argsort(0, stable=True)
    for k in 1, 5, 300:
        check(T.tensor(x).topk(k, 0, largest).indices, expected[:k])
        check(T.tensor(-x if largest else x).kthvalue(k, 0).indices, expected[k - 1])


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhid,bhjd->bhij", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("i...i,...j->j...", [(3, 2, 3), (4, 1, 5)]),
        ("iij,jkk,Z", [(2, 2, 3), (3, 4, 4), (2,)]),
        ("ab,cd,bc,->da", [(2, 3), (4, 5), (3, 4), ()]),
        ("ijk->ki", [(2, 3, 4)]),
    ],
)
def test_einsum_agrees_with_numpy(equation, shapes):
    arrays = [random(*shape) for shape in shapes]
    check(T.einsum(equation, *map(T.tensor, arrays)), np.einsum(equation, *arrays), rtol=1e-12)


def test_einsum_avoids_a_huge_intermediate():
    v = T.ones(1_000_000)
    check(T.einsum("i,j,j->i", v, v, v)[0], 1_000_000)


@pytest.mark.parametrize("shape", [(4, 2), (2, 4), (2, 3, 3)])
def test_factors_multiply_back(shape):
    a = T.tensor(random(*shape))
    u, s, vh = linalg.svd(a)
    k = s.shape[-1]
    check(u[..., :k] * s[..., None, :] @ vh[..., :k, :], a.numpy())
    for q in u, vh, linalg.qr(a, "complete").Q:
        check(q @ q.mT, np.broadcast_to(np.eye(q.shape[-1]), q.shape))
    check(T.matmul(*linalg.qr(a)), a.numpy())


def test_equal_singular_values_still_give_a_gradient():
    a = leaf(np.eye(3))
    (linalg.svdvals(a).sum() + linalg.eigvalsh(a).sum() + linalg.pinv(a).sum()).backward()
    check(a.grad, 2 * np.eye(3) - 1)


def test_a_singular_matrix_has_a_determinant_gradient():
    a = leaf([[1, 2], [2, 4]])
    a.det().backward()
    check(a.grad, [[4, -2], [-2, 1]])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: T.einsum("ij,jk->ik", x, x), RuntimeError, "'j' .* size 3 .* size 2"),
        (lambda x: T.einsum("ijk", x), RuntimeError, r"operand 0, of shape \(2, 3\)"),
        (lambda x: T.tensordot(x, x, 1), RuntimeError, r"\(size 3\) cannot pair .* \(size 2\)"),
        (lambda x: x.topk(4), RuntimeError, "allows only 0 to 3"),
        (lambda x: x.quantile(90), RuntimeError, "percentages"),
        (lambda x: linalg.inv(x @ x.T), linalg.LinAlgError, "singular"),
        (lambda x: linalg.cholesky(-x @ x.T), linalg.LinAlgError, "positive-definite"),
        (lambda x: linalg.svd(x / 0), linalg.LinAlgError, "NaN or inf"),
        (lambda x: linalg.qr(x.T.requires_grad_(), "complete"), RuntimeError, "no gradient"),
        (lambda x: linalg.eig(x), NotImplementedError, "eigh"),
    ],
)
def test_errors_name_the_mistake(call, error, words):
    with pytest.raises(error, match=words):
        call(T.ones(2, 3))


def test_named_results_survive_pickle_and_copy():
    result = linalg.eigh(T.eye(2))
    for twin in pickle.loads(pickle.dumps(result)), copy.deepcopy(result):
        assert repr(twin) == repr(result)
        check(twin.eigenvalues, [1, 1])
