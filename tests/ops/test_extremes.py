import math

import numpy as np
import pytest
from support import assert_agrees, check, leaf

import tinygrad_edu as T


def test_max_over_all_elements_shares_the_gradient_between_ties():
    x = leaf([7.0, 1.0, 7.0, 7.0, 7.0])
    x.max().backward()
    check(x.grad, [0.25, 0, 0.25, 0.25, 0.25])


def test_constant_powers_have_finite_gradients_at_zero_and_at_negative_bases():
    for exponent, expected in [(0, [0, 0]), (1, [1, 1]), (2, [0, -6]), (3, [0, 27])]:
        x = leaf([0.0, -3.0])
        (x**exponent).sum().backward()
        check(x.grad, expected)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_sigmoid_saturates_quietly_with_zero_gradient():
    x = leaf([-800.0, 0.0, 800.0])
    y = T.sigmoid(x)
    y.sum().backward()
    check(y, [0, 0.5, 1])
    check(x.grad, [0, 0.25, 0])


EXTREMES = [
    0.0,
    -0.0,
    1e-45,
    -1e-30,
    1.0,
    -1.0,
    100.0,
    -100.0,
    3e38,
    -3e38,
    math.inf,
    -math.inf,
    math.nan,
]


@pytest.mark.parametrize(
    "source",
    [
        "x.exp()",
        "x.log()",
        "x.sqrt()",
        "x.tanh()",
        "x.sigmoid()",
        "x.relu()",
        "x.abs()",
        "x.sin()",
        "x**2",
        "x**3",
        "x**0.5",
        "x**-1",
        "1/x",
        "x/0",
        "x*1e30",
        "x.sum()",
        "x.mean()",
        "x.max()",
        "x.max(0)[0]",
        "x[:-1].min()",
        "x.clamp(-1,1)",
        "x.relu().sqrt()",
        "F.where(x>0,x,0).log()",
        "F.maximum(x,x*0)",
        "x.half()",
        "2**x",
    ],
)
def test_extreme_inputs_give_what_pytorch_gives_and_no_warning(torch, source):
    def program(F):
        x = F.tensor(EXTREMES, requires_grad=True)
        y = eval(source, dict(F=F, x=x))
        y.sum().backward()
        return y, x.grad

    assert_agrees(torch, program)


def test_relu_stops_even_an_infinite_gradient():
    x = leaf([-1.0, 4.0])
    x.relu().sqrt().sum().backward()
    check(x.grad, [0, 0.25])


def test_long_float32_sums_keep_their_digits():
    x = T.full((1_000_000, 3), 0.1)
    for mean in [x.mean(0), x.T.mean(1), x.view(2, -1, 3).mean(1)[0], x[:, :2].mean(0), x.mean()]:
        np.testing.assert_allclose(mean.numpy(), 0.1, rtol=2e-5)
