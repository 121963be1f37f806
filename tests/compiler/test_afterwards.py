"""What is done later to a compiled function's results, ops or module works as it does eagerly."""

import copy

import numpy as np
import pytest
from compiler.scenarios import compare, like_eager

import tinygrad_edu as T
from tinygrad_edu import nn
from tinygrad_edu.core.graph import Array
from tinygrad_edu.core.op import OPS, op
from tinygrad_edu.nn.utils import parametrize

RELATIVES = {
    "a view": lambda h: (h, h[1]),
    "its base": lambda h: (h.T[1:][0], h),
    "overlapping views": lambda h: (h[:2], h.T[1:]),
    "a copy": lambda h: (h, h.T.reshape(-1)),
}


@pytest.mark.parametrize("tracked", [True, False])
@pytest.mark.parametrize("relative", RELATIVES)
def test_a_write_to_one_result_rewires_its_relatives(relative, tracked):
    def scenario(compile):
        step = compile(lambda x: RELATIVES[relative](x * 2))
        for _ in range(3):
            x, w = T.randn(3, 3, requires_grad=tracked), T.randn((), requires_grad=True)
            written, other = step(x)
            written.mul_(w)
            (other.square().sum() + w).backward()
            yield other, x.grad, w.grad

    assert compare(scenario)[0].replays == 2


RULES = {
    "array methods": lambda grad, x: grad * (x > 0).astype(x.dtype),
    "NumPy functions": lambda grad, x: np.where(x > 0, grad, np.exp(x)),
    "another meaning": lambda grad, x: grad * x.std() / x.size,
    "ops": lambda grad, x: grad * T.sigmoid(x),
    "the gradient itself": lambda grad: grad,
}


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("rule", RULES)
def test_a_users_rule_is_given_arrays(rule, backend):
    @op()
    def own(x: Array) -> Array:
        return x * 2

    del OPS["own"]
    own.derivative("x")(RULES[rule])

    def scenario(compile):
        inside = compile(lambda x: own(x).square().sum().backward())
        outside = compile(lambda x: own(x).square().sum())
        for _ in range(3):
            x = T.randn(4, requires_grad=True)
            inside(x), outside(x).backward()
            yield x.grad

    assert [step.replays for step in compare(scenario, backend)] == [2, 2]


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("changed", [0, 1])
def test_parametrizing_reaches_a_module_and_its_twin(changed, first):
    def scenario(compile):
        layer, x = nn.Linear(2, 2), T.randn(3, 2)
        if first:
            parametrize.register_parametrization(layer, "bias", nn.Tanh())
        both = layer, compile(layer)
        for name in ["weight"] if first else ["weight", "bias"]:
            parametrize.register_parametrization(both[changed], name, nn.Tanh())
            yield [(m(x), m(x), m.weight, m.bias, repr(m), copy.deepcopy(m)(x)) for m in both]
        for name in "weight", "bias":
            parametrize.remove_parametrizations(both[changed], name)
            yield [(m(x), m(x), m.weight, m.bias, repr(m)) for m in both]
        assert type(layer) is nn.Linear

    assert compare(scenario)[0].replays


@like_eager(backends=["numpy"])
def test_a_bare_lazy_layer(compile):
    layer, x = nn.LazyConv1d(2, 3), T.randn(1, 4, 5)
    twin = compile(layer)
    yield [twin(x) for _ in range(3)], twin.forward(x), repr(twin)
    twin.reset_parameters()
    yield twin(x), isinstance(twin, nn.LazyConv1d), twin.__class__ is nn.Conv1d


@like_eager(backends=["numpy"])
def test_a_compiled_module_inside_another(compile):
    holder, x = nn.Sequential(), T.randn(2, 3)
    outer = compile(holder)
    holder.append(compile(compile(nn.Linear(3, 3))))
    again = compile(outer)
    step = compile(lambda: again(x).sum().backward())
    for _ in range(3):
        yield outer(x), again(x), step(), holder
        holder[0].bias = nn.Parameter(T.randn(3))
