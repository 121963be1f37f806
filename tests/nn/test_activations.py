import copy
import math
import pickle

import numpy as np
import pytest
from support import assert_agrees, check, const, leaf

import tinygrad_edu as T
from tinygrad_edu import nn
from tinygrad_edu.nn import functional as F

KINKS = [-30, -6, -3, -1, -0.5, -0.1, 0, 0.1, 0.5, 1, 3, 6, 20, 30]

IN_PLACE = """
ReLU(; LeakyReLU(; LeakyReLU(0.2,; LeakyReLU(2,; RReLU(; RReLU(0.1, 0.9,; ReLU6(; ELU(; ELU(0.3,
CELU(; CELU(2,; SELU(; SiLU(; Mish(; Hardtanh(; Hardtanh(-3, 0.5,; Hardsigmoid(; Hardswish(
Threshold(0.5, -2,
"""
OTHERS = """
LeakyReLU(-0.5); LeakyReLU(0); PReLU(); PReLU(2, 0.1); PReLU(3); RReLU().eval(); GELU()
GELU('tanh'); GELU('fast'); Softplus(); Softplus(2, 1); Softplus(-0.5); Softsign(); LogSigmoid()
Hardshrink(); Hardshrink(1); Softshrink(); Softshrink(0); Softshrink(-1); Tanhshrink(); GLU(1)
GLU(); Softmax(1); Softmin(-1); LogSoftmax(-1); Softmax2d(); Hardtanh(1, 0); CELU(0); RReLU(1, 0)
"""


def listed(text):
    return [source.strip() for source in text.replace("\n", ";").split(";") if source]


LAYERS = listed(OTHERS) + [f"{s}{end}" for s in listed(IN_PLACE) for end in (")", "inplace=True)")]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("source", LAYERS)
def test_layers_match_pytorch_at_their_kinks(torch, source, dtype):
    if "Hardsigmoid" in source and dtype == "float64":
        pytest.skip("PyTorch's gradient is 1/6 rounded to float32")

    def program(F):
        layer = eval(source, vars(F.nn).copy()).to(getattr(F, dtype))
        x = F.tensor(KINKS, dtype=getattr(F, dtype), requires_grad=True)
        given = (x * 1).view(1, 2, 7).clone()
        y = layer(given)
        y.backward(F.rand(y.shape))
        grads = [x.grad, *[p.grad for p in layer.parameters()]]
        return repr(layer), y, y is given, given, y.grad_fn.name(), grads

    assert_agrees(torch, program)


FUNCTIONS = """
N.gumbel_softmax(x); N.gumbel_softmax(x, 0.5, True); N.gumbel_softmax(x, hard=True, dim=0)
N.softmax(x, 0, dtype=F.float64); N.log_softmax(input=x, dim=-1); N.leaky_relu_(x * 1, 0.3)
N.elu_(x * 1); N.celu_(x * 1, 2.0); N.selu_(x * 1); N.hardtanh_(x * 1); N.threshold_(x * 1, 0, 1)
N.rrelu_(x * 1, training=True); N.elu(x, inplace=True); N.gelu(x.half()); N.gelu(x.T); N.gelu(x[:0])
N.gelu(x[0, 0]); N.elu(x[0, 0]); N.softplus(x[0, 0]); N.leaky_relu(x[0, 0]); N.hardswish(x[0, 0])
N.prelu(x[0, 0], x[1, :1]); N.prelu(x[0], x[1, 0]); N.prelu(x, x[1]); N.relu6((9 * x).long())
N.threshold((9 * x).long(), 0, 5); N.gelu(x.long()); N.silu(x.long()); N.gelu([1.0]); N.glu(x[0, 0])
N.leaky_relu((x * 1)[1:], 0.2, True); N.rrelu(x[0, 0], training=True); N.silu(x.half())
"""


@pytest.mark.parametrize("source", listed(FUNCTIONS))
def test_functions_match_pytorch(torch, source):
    def program(F):
        x = F.randn(3, 4, requires_grad=True)
        y = eval(source, dict(F=F, N=F.nn.functional, x=x))
        if y.requires_grad and y.dtype != F.float16:
            y.backward(F.rand(y.shape))
        return y, x.grad

    assert_agrees(torch, program)


@pytest.mark.parametrize(("ndim", "dim"), [(1, 0), (2, 1), (3, 0), (4, 1)])
def test_softmax_without_a_dim_guesses_and_warns(ndim, dim):
    x = T.linspace(-1, 1, 2**ndim).view([2] * ndim)
    with pytest.warns(UserWarning, match=f"dim={dim} is assumed") as caught:
        check(F.softmax(x), x.softmax(dim).numpy())
    assert caught[0].filename == __file__


def test_softmax_gives_masked_positions_zero_weight_and_zero_gradient():
    x = leaf([0.0, 9.0, math.log(3)])
    p = F.softmax(x.masked_fill(T.tensor([False, True, False]), -math.inf), dim=-1)
    check(p, [0.25, 0, 0.75])
    p[0].backward()
    check(x.grad, [0.1875, 0, -0.1875])


def test_gelu_is_as_exact_as_float32_allows():
    x = T.linspace(-12, 12, 70_001)
    exact = [value * math.erfc(-value / math.sqrt(2)) / 2 for value in x.tolist()]
    check(F.gelu(x), exact, rtol=3e-7, atol=5e-7)


@pytest.mark.parametrize(
    "layer",
    [nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.Mish(), nn.Softplus(), nn.Hardswish()],
    ids=repr,
)
def test_smooth_relus_do_not_overflow(layer):
    x = leaf([-1e38, -1e20, -200, 200, 1e20, 1e38])
    y = layer(x)
    y.sum().backward()
    check(y, [0, 0, 0, 200, 1e20, 1e38])
    check(x.grad, [0, 0, 0, 1, 1, 1])


def test_exponential_activations_do_not_overflow():
    x = leaf([-1e38, 1e38])
    (F.elu(x) + F.logsigmoid(x) * 2).sum().backward()
    check(F.elu(x), [-1, 1e38])
    check(F.logsigmoid(x), [-1e38, 0])
    check(x.grad, [2, 1])


@pytest.mark.parametrize(
    "name", ["leaky_relu", "elu", "gelu", "relu6", "softplus", "hardshrink", "softshrink"]
)
def test_nan_is_passed_on(name):
    assert np.isnan(getattr(F, name)(const([math.nan])).item())


def test_options_can_be_changed_and_survive_copying():
    layer = nn.LeakyReLU()
    layer.negative_slope = 0.5
    for twin in layer, copy.deepcopy(layer), pickle.loads(pickle.dumps(layer)):
        check(twin(const([-2.0, 2.0])), [-1, 2])
