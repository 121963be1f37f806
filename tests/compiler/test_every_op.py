"""Each op, and its derivative, gives under `compile` what it gives eagerly."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from op_cases import CASES
from op_cases.strategies import LAYOUTS, laid_out

import tinygrad_edu as T
from tinygrad_edu.compiler import CompileError

# What a program cannot do: the cases that meet one of these may refuse to compile.
DEPENDS_ON_VALUES = "shape of a result depends|looks at a tensor's values"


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
    try:
        run(compiled, 0.97)
    except CompileError as error:
        assert pytest.ExceptionInfo.from_exception(error).match(DEPENDS_ON_VALUES)
        return
    calls = compiled.traces_made
    for ours, expected in zip(run(compiled, 1), run(step, 1), strict=True):
        assert (ours.shape, ours.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(ours.numpy() * 1, expected.numpy() * 1, rtol=1e-10, atol=1e-12)
    assert compiled.traces_made == calls == 1
