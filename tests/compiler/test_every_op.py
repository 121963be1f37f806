"""Each op, and its derivative, gives under `compile` what it gives eagerly."""

import inspect

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from op_cases import CASES
from op_cases.strategies import LAYOUTS, laid_out

import tinygrad_edu as T
from tinygrad_edu.compiler import CompileError


def has_a_shape_that_varies(name, function):
    """These cases must refuse to compile, and no other may."""
    if name in ("take", "put"):  # The gradient of `x[mask] = value` is `grad[mask]`.
        key = inspect.getclosurevars(function).nonlocals["key"]
        return any(T.is_tensor(k) and k.dtype is T.bool for k in key)
    return name in ("nonzero", "runs", "one_hot")  # The last is not told how many classes.


def value_and_gradients(function):
    def step(*inputs):
        result = function(*inputs)
        if not result.requires_grad:
            return [result]
        weights = T.arange(result.numel(), dtype=result.dtype).view(result.shape).cos()
        gradients = T.autograd.grad(result, inputs, weights, allow_unused=True)
        return [result.detach(), *[x for x in gradients if x is not None]]

    return step


@pytest.mark.parametrize("backend", ["numpy", "native"])
@pytest.mark.parametrize("name", CASES)
@settings(max_examples=settings().max_examples // 8)
@given(data=st.data())
def test_op(name, backend, data):
    function, arrays = data.draw(CASES[name])
    layouts = [data.draw(LAYOUTS) for _ in arrays]

    def run(step, scale):
        T.manual_seed(0)
        pairs = zip(arrays, layouts, strict=True)
        return step(*[laid_out(x * scale, layout).requires_grad_() for x, layout in pairs])

    step = value_and_gradients(function)
    compiled = T.compile(step, backend, fullgraph=True)
    if has_a_shape_that_varies(name, function):
        with pytest.raises(CompileError, match="shape of a result depends"):
            run(compiled, 1)
        return
    run(compiled, 0.97)
    for ours, expected in zip(run(compiled, 1), run(step, 1), strict=True):
        assert (ours.shape, ours.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(ours.numpy() * 1, expected.numpy() * 1, rtol=1e-10, atol=1e-12)
    assert compiled.traces_made == compiled.replays == 1
