import numpy as np
import pytest
from hypothesis import given, strategies as st
from op_cases import advanced_key, indexable

import tinygrad_edu as T
from tinygrad_edu import kernels

rng = np.random.default_rng(0)
sizes = st.sampled_from([0, 1, 3, 17, 130, 700, 9000])


def matrix(rows, columns, transposed):
    return (
        rng.standard_normal((columns, rows)).T
        if transposed
        else rng.standard_normal((rows, columns))
    )


@pytest.mark.parametrize("rows", [0, 1, 130, 9000])
@given(st.sampled_from([0, 1, 5, 90]), st.sampled_from([0, 1, 7, 600]), st.booleans())
def test_affine(rows, inputs, outputs, transposed):
    x, weight, bias = (
        matrix(rows, inputs, transposed),
        matrix(outputs, inputs, False),
        rng.random(outputs),
    )
    result = kernels.affine(x, weight, bias)
    assert result.flags.c_contiguous and np.allclose(
        result, x @ weight.T + bias, rtol=0, atol=1e-11
    )


@given(sizes, st.sampled_from([1, 3, 40]), st.booleans())
def test_elementwise_kernels_and_reductions(rows, columns, transposed):
    x = matrix(rows, columns, transposed)
    np.testing.assert_array_equal(kernels.positive_part(x), np.maximum(x, 0))
    np.testing.assert_array_equal(kernels.masked_by_positive(x, np.maximum(x, 0)), np.maximum(x, 0))
    np.testing.assert_array_equal(
        kernels.reduce(np.maximum, x, (1,), True), x.max(1, keepdims=True)
    )
    np.testing.assert_allclose(kernels.inner(x, x), (x * x).sum())


@given(st.permutations([1, 2, 5, 1100]), st.sets(st.integers(0, 3)), st.permutations(range(4)))
def test_sum_to(shape, dims, order):
    for x in rng.random(shape), rng.random(shape).transpose(order):
        expected = x.sum(tuple(dims), keepdims=True)
        np.testing.assert_allclose(kernels.sum_to(x, expected.shape), expected, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(indexable, st.data())
def test_add_at(dtype, shape, data):
    key = tuple(
        k.numpy() if T.is_tensor(k) else slice(None) for k in advanced_key(data.draw, shape)
    )
    ours, expected = np.zeros(shape, dtype), np.zeros(shape, dtype)
    values = rng.random(ours[key].shape, dtype)
    kernels.add_at(ours, key, values)
    np.add.at(expected, key, values)
    np.testing.assert_allclose(ours, expected)


@pytest.mark.parametrize(
    "shapes", [[(2, 1), (1, 1)], [(1, 1), (1, 2)], [(2, 1), (1, 2)], [(2, 2), (2, 1)]]
)
def test_zero_times_nan_is_nan(shapes):
    for a, b in (0.0, np.nan), (np.nan, 0.0):
        assert np.isnan(kernels.product(np.full(shapes[0], a), np.full(shapes[1], b))).all()


@pytest.mark.parametrize("index", [2, -3])
def test_add_at_never_spills_into_another_row(index):
    with pytest.raises(IndexError, match=f"index {index}"):
        kernels.add_at(np.zeros((3, 2)), (np.array([1]), np.array([index])), np.ones(1))
