import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, strategies as st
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
    lambda F, n, dtype: F.rand(30 * n, dtype=dtype),
    lambda F, n, dtype: F.randn(30 * n, dtype=dtype).shape,
    lambda F, n, dtype: F.randn_like(F.empty(n, 2, dtype=dtype).T),
    lambda F, n, dtype: F.rand_like(F.empty(n, 2, dtype=dtype).T),
    lambda F, n, dtype: F.randint_like(F.empty(n, 2, dtype=dtype).T, 3, 9),
    lambda F, n, dtype: F.empty(n, 30, dtype=dtype).bernoulli_(0.3),
    lambda F, n, dtype: F.empty_like(F.empty(n, 3).T, dtype=F.bool).bernoulli_(0.3),
    lambda F, n, dtype: F.empty(3, n).T.bernoulli_(F.rand(3, dtype=dtype)),
    lambda F, n, dtype: F.bernoulli(F.rand(n, 2, dtype=dtype).T),
    lambda F, n, dtype: F.empty(n, dtype=dtype).exponential_(3),
    lambda F, n, dtype: F.empty(n, dtype=dtype).geometric_(0.2),
    lambda F, n, dtype: F.empty(n, dtype=dtype).cauchy_(1, 2),
    lambda F, n, dtype: F.empty(n, dtype=dtype).log_normal_(0, 0.5),
    lambda F, n, dtype: F.empty(n, dtype=dtype).random_(),
    lambda F, n, dtype: F.empty(n, dtype=dtype).random_(7),
    lambda F, n, dtype: F.empty(n, dtype=dtype).random_(-2, to=7),
    lambda F, n, dtype: F.empty(n, dtype=dtype).random_(5, None),
    lambda F, n, dtype: [F.empty(n, dtype=d).random_() for d in (F.long, F.int, F.int8, F.bool)],
    lambda F, n, dtype: F.empty(n, dtype=F.long).random_(-(2**63), None),
    lambda F, n, dtype: F.normal(9, 2, (n,), dtype=dtype),
    lambda F, n, dtype: F.normal(F.rand(n) + 9, F.rand(2, 1)),
    lambda F, n, dtype: F.normal(9.0, F.rand(n)),
    lambda F, n, dtype: F.multinomial(F.rand(n + 1), 1),
    lambda F, n, dtype: F.multinomial(F.rand(3, n + 1), n // 2 + 1),
    lambda F, n, dtype: F.multinomial(F.rand(n + 1).double(), 9, True),
    lambda F, n, dtype: F.rand(3, n + 1).triu().add(F.eye(1, n + 1)).multinomial(n + 1, True),
    lambda F, n, dtype: F.poisson(F.arange(n) * 1.5),
    lambda F, n, dtype: F.poisson(F.ones(9 * n) * (n % 12)),
    lambda F, n, dtype: F.distributions.Gamma(F.rand(9 * n + 1) * 3 + 0.1, 1).sample(),
    lambda F, n, dtype: F.binomial(F.arange(n) * 5.0, F.rand(n)),
    lambda F, n, dtype: F.set_rng_state(F.get_rng_state()),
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


def test_a_state_goes_to_pytorch_and_back(torch):
    for F in T, torch:
        F.manual_seed(3)
    assert T.get_rng_state().tolist() == torch.get_rng_state().tolist()
    T.randn(701), T.randn(1)  # This leaves a spare normal number.
    torch.set_rng_state(torch.tensor(T.get_rng_state().numpy()))
    assert torch.randn(3).tolist() == T.randn(3).tolist()
    torch.rand(5)
    T.set_rng_state(T.tensor(torch.get_rng_state().numpy()))
    assert torch.rand(3).tolist() == T.rand(3).tolist()


def test_a_copy_of_a_generator_goes_on_alike_and_alone():
    source = T.Generator().manual_seed(4)
    T.randn(3, generator=source)
    twins = [copy.copy(source), copy.deepcopy(source), pickle.loads(pickle.dumps(source))]
    expected = T.randn(5, generator=source).tolist()
    assert [T.randn(5, generator=twin).tolist() for twin in twins] == [expected] * 3


def test_fork_rng_leaves_the_stream_where_it_was():
    with T.random.fork_rng():
        inside = T.rand(3).tolist()
        T.random.manual_seed(1)
    assert T.rand(3).tolist() == inside


def test_other_bytes_are_not_a_state():
    for wrong in T.zeros(5056, dtype=T.uint8), T.get_rng_state()[:-1]:
        with pytest.raises(RuntimeError, match="not a generator's state"):
            T.set_rng_state(wrong)


def test_multinomial_never_draws_what_has_no_weight():
    weights = T.tensor([[0.0, 1, 0, 2, 0]] * 2)
    assert set(T.multinomial(weights, 500, True).flatten().tolist()) == {1, 3}
    with pytest.raises(RuntimeError, match="fewer than 3 weights"):
        T.multinomial(weights, 3)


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
