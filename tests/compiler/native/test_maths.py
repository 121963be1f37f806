"""Vectorised functions against NumPy's in higher precision, over the whole range of floats."""

import numpy as np
import pytest

import tinygrad_edu as T

SPECIAL = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan]


def natively(function, *arrays):
    compiled = T.compile(function, "native", fullgraph=True)
    compiled(*[T.ones_like(T.tensor(x)) for x in arrays])
    result = compiled(*map(T.tensor, arrays)).numpy()
    assert compiled.traces_made == 1
    assert "np." not in compiled.source
    return result


def all_kinds_of_floats(dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    any_bits = rng.integers(0, 256, 50_000 * info.bits // 8, np.uint8).view(dtype)
    edges = np.log([info.max, info.smallest_normal, info.smallest_subnormal])
    near = [rng.uniform(x - 1, x + 1, 5000) for x in [*edges, 1, -1, 0]]
    usual = rng.uniform(-1, 1, 50_000) * rng.choice([3, 50, 800], 50_000)
    extremes = [info.max, -info.max, info.smallest_subnormal, info.smallest_normal]
    made = np.concatenate([*near, usual, SPECIAL, extremes]).astype(dtype)
    return np.concatenate([any_bits, made])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("name", "ulps"), [("exp", 2), ("expm1", 3), ("log", 2), ("log1p", 2), ("tanh", 4)]
)
def test_accuracy(target, name, ulps, dtype):
    x = all_kinds_of_floats(dtype)
    ours = natively(getattr(T, name), x)
    with np.errstate(all="ignore"):
        exact = getattr(np, name)(x.astype(np.longdouble))
        rounded = exact.astype(dtype)
        finite = np.isfinite(rounded)
        errors = np.abs(ours - exact)[finite] / np.spacing(np.abs(rounded[finite]) / 2) / 2
    np.testing.assert_array_equal(ours[~finite], rounded[~finite])
    assert np.max(errors) <= ulps


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: T.maximum(x, y) + T.minimum(x, y).relu(),
        lambda x, y: T.stack([x / y, x * y, x - y, x.sqrt(), x.sign(), x.abs(), x.clamp(-1, 1)]),
        lambda x, y: T.stack([x < y, x >= y, x == y, x != y, x.isnan(), x.isinf(), x.bool()]),
        lambda x, y: T.stack([x, y]).amax(0) + T.stack([x, y], 1).amin(1),
        lambda x, y: T.stack([x, y], 1).argmax(1),
        lambda x, y: T.stack([x, y, y], 1).softmax(1),
        lambda x, y: T.stack([x, y, x], 1) @ T.stack([y, x, x]),
        lambda x, y: (T.ones(7, 19) * x[::7, None]).contiguous().sum(1),
        lambda x, y: x.sigmoid() * T.nn.functional.gelu(y),
    ],
)
def test_nan_and_infinity_spread_as_they_do_eagerly(target, function):
    x, y = (np.float32(z).ravel() for z in np.meshgrid(SPECIAL, SPECIAL))
    expected = function(T.tensor(x), T.tensor(y)).numpy()
    np.testing.assert_allclose(natively(function, x, y) * 1, expected * 1, rtol=1e-6)


@pytest.mark.parametrize("shape", [(3_000_000,), (300_000, 16)])
def test_long_sums_keep_their_digits(shape):
    x = np.full(shape, 0.1, np.float32)
    np.testing.assert_allclose(natively(lambda x: x.mean(0), x), 0.1, rtol=1e-6)
