"""Every op's first and second derivatives, against finite differences."""

import contextlib

import numpy as np
import pytest
from hypothesis import Phase, given, settings, strategies as st
from op_cases import CASES, values
from op_cases.strategies import LAYOUTS, laid_out

import tinygrad_edu as T
from tinygrad_edu.autograd import GradcheckError, gradcheck, gradgradcheck
from tinygrad_edu.core.op import OPS, observers

TIGHT = dict(atol=1e-6, rtol=1e-5)


@contextlib.contextmanager
def watching(watch):
    observers.append(watch)
    try:
        yield
    finally:
        observers.remove(watch)


def check_op(name, data):
    function, arrays = data.draw(CASES[name])
    inputs = [laid_out(array, data.draw(LAYOUTS)) for array in arrays]
    for i in data.draw(st.sets(st.sampled_from(range(len(inputs))), min_size=1)):
        inputs[i].requires_grad_()

    calls = []
    with watching(lambda op, args, result: op.name == name and calls.append((args, result))):
        function(*inputs)
    assert calls, f"the case for {name} does not reach it"
    op, (args, result) = OPS[name], calls[-1]
    if not (op.undo or op.in_place):  # The engine counts on each result having its own memory.
        tensors = [x for x in args if isinstance(x, T.Tensor)]
        assert not any(np.shares_memory(result._array, x._array) for x in tensors)
    if not op.rules:
        assert not result.requires_grad
        assert not result.is_floating_point(), "an op that gives floats needs a derivative"
        return
    assert gradcheck(function, inputs, **TIGHT)
    assert gradgradcheck(function, inputs, **TIGHT)


def test_every_op_has_a_case():
    assert set(CASES) == set(OPS)


@pytest.mark.parametrize("name", OPS)
@given(data=st.data())
def test_op(name, data):
    check_op(name, data)


def forgets_the_square(grad, out):
    return grad * (1 - out)


def forgets_the_chain_rule(grad, out):
    return 1 - out * out


def right_only_to_first_order(grad, out):
    out = out.detach() if isinstance(out, T.Tensor) else out
    return grad * (1 - out * out)


@pytest.mark.parametrize(
    "rule", [forgets_the_square, forgets_the_chain_rule, right_only_to_first_order]
)
def test_a_wrong_rule_is_caught(rule, monkeypatch):
    monkeypatch.setitem(T.tanh.rules, "x", rule)
    monkeypatch.setattr(T.tanh, "apply", T.tanh.run)
    T.tanh.plan.cache_clear()
    search = settings(phases=[Phase.generate], report_multiple_bugs=False)
    try:
        with pytest.raises(GradcheckError):
            search(given(st.data())(lambda data: check_op("tanh", data)))()
    finally:
        T.tanh.plan.cache_clear()


def written(x, y):
    x = x.clone()
    x[0] = y[1] * x[1].clone()
    x.T[1] += y[0]
    return x


STEPS = [
    lambda x, y: x + y,
    lambda x, y: x - y,
    lambda x, y: x * y,
    lambda x, y: x / (1 + y * y),
    lambda x, y: (x @ y).tanh(),
    lambda x, y: x.T,
    lambda x, y: x.sigmoid() * y.sum(),
    lambda x, y: x + y.mean(0),
    lambda x, y: x[[1, 1]] + y[0],
    lambda x, y: T.cat([x[1:], y[:1]]),
    lambda x, y: T.stack([x[:, 0], y[1]]).reshape(4).reshape(2, 2),
    lambda x, y: x.clone().mul_(y).tanh_(),
    written,
]


@st.composite
def graphs(draw):
    """A program in which each step reads any two earlier values, so that most are reused."""
    count = draw(st.integers(1, 8))
    earlier = [st.integers(0, 1 + i) for i in range(count)]
    program = [(draw(st.sampled_from(STEPS)), draw(i), draw(i)) for i in earlier]

    def run(*results):
        for step, i, j in program:
            results += (step(results[i], results[j]),)
        return results[-1] + results[-2].sin()

    return run, [values(draw, (2, 2), -1, 1) for _ in range(2)]


@given(graphs())
def test_random_graphs_that_reuse_values(graph):
    function, arrays = graph
    inputs = [T.tensor(array, requires_grad=True) for array in arrays]
    assert gradcheck(function, inputs, **TIGHT)
    assert gradgradcheck(function, inputs, **TIGHT)
    recorded = T.autograd.grad(
        function(*inputs).sum(), inputs, create_graph=True, allow_unused=True
    )
    function(*inputs).sum().backward()
    for x, expected in zip(inputs, recorded, strict=True):
        assert x.grad is expected is None or T.allclose(x.grad, expected, rtol=1e-12, atol=1e-12)
