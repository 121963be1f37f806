import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_agrees

import tinygrad_edu as T

DRAWS = [
    lambda F, n, dtype: F.rand(n, dtype=dtype),
    lambda F, n, dtype: F.randn(n, dtype=dtype),
    lambda F, n, dtype: F.randint(-3, 1000, (n,)),
    lambda F, n, dtype: F.randint(2**28, (n,)),
    lambda F, n, dtype: F.randint(2**28 - 1, (n,)),
    lambda F, n, dtype: F.randint(-(2**62), 2**62, (n,)),
    lambda F, n, dtype: F.randperm(n),
    lambda F, n, dtype: F.empty(n, dtype=dtype).uniform_(-0.3, 2),
    lambda F, n, dtype: F.empty(n, dtype=dtype).normal_(1, 0.2),
    lambda F, n, dtype: F.empty(n, 2, dtype=dtype).T.uniform_(),
    lambda F, n, dtype: F.empty(n, 2, dtype=dtype).T.normal_(),
    lambda F, n, dtype: F.zeros(n, 2, dtype=dtype)[:, 0].normal_(),
    lambda F, n, dtype: F.rand(n, generator=F.Generator()),
    lambda F, n, dtype: F.randn(n, generator=F.Generator().manual_seed(n)),
]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@given(
    st.integers(-(2**63), 2**64 - 1),
    st.lists(st.tuples(st.sampled_from(DRAWS), st.integers(0, 40)), min_size=3),
)
def test_any_run_of_draws_matches_pytorch(torch, dtype, seed, draws):
    def program(F):
        F.manual_seed(seed)
        return [draw(F, n, getattr(F, dtype)) for draw, n in draws], F.rand(2), F.initial_seed()

    assert_agrees(torch, program)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_uniform_draws_are_the_same_to_the_last_bit(torch, dtype):
    def program(F):
        F.manual_seed(1)
        return F.rand(500, dtype=getattr(F, dtype)).tolist(), F.nn.Linear(37, 29).weight.tolist()

    assert program(T) == program(torch)


def test_a_seed_gives_the_numbers_that_tutorials_show():
    T.manual_seed(42)
    assert repr(T.rand(3)) == "tensor([0.8823, 0.9150, 0.3829])"
    T.manual_seed(0)
    assert repr(T.randn(3)) == "tensor([ 1.5410, -0.2934, -2.1788])"


def test_numpy_keeps_its_own_stream():
    np.random.seed(0)
    T.manual_seed(5)
    T.randn(100)
    assert np.random.rand() == np.random.RandomState(0).rand()


@pytest.mark.parametrize("shape", [(3, 5), (8, 4, 3)])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("uniform_", dict(a=-1, b=3)),
        ("normal_", dict(std=0.02)),
        ("constant_", dict(val=0.5)),
        ("eye_", {}),
        ("orthogonal_", dict(gain=2)),
        ("xavier_uniform_", dict(gain=1.5)),
        ("xavier_normal_", {}),
        ("kaiming_uniform_", dict(a=5**0.5)),
        ("kaiming_normal_", dict(mode="fan_out", nonlinearity="tanh")),
        ("kaiming_normal_", dict(nonlinearity="gelu")),
    ],
)
def test_initialisers_match_pytorch(torch, name, options, shape):
    assert_agrees(
        torch, lambda F: getattr(F.nn.init, name)(F.nn.Parameter(F.empty(shape)), **options)
    )
