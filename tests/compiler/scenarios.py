"""Running a scenario twice, eagerly and compiled, and comparing all that it shows."""

import dataclasses
import linecache
import textwrap
import types
import warnings

import numpy as np
import pytest

import tinygrad_edu as T
from tinygrad_edu import nn, optim
from tinygrad_edu.nn import functional as F

BACKENDS = ["numpy", "native"]


def snapshot(x):
    """A copy of something's structure and numbers, as nested lists."""
    if isinstance(x, T.Tensor):
        kind = type(x).__name__, str(x.dtype), x.requires_grad, x.is_leaf
        return [*kind, np.array(x.detach().tolist(), float).reshape(x.shape)]
    if isinstance(x, nn.Module):
        return snapshot([x.state_dict(), [p.grad for p in x.parameters()], x.training])
    if isinstance(x, optim.Optimizer):
        return snapshot(x.state_dict())
    if isinstance(x, dict):
        return [type(x).__name__, *map(snapshot, x.items())]
    if isinstance(x, (tuple, list)):
        return [type(x).__name__, *map(snapshot, x)]
    if dataclasses.is_dataclass(x):
        return snapshot({f.name: getattr(x, f.name) for f in dataclasses.fields(x)})
    return snapshot(vars(x)) if isinstance(x, types.SimpleNamespace) else x


def assert_alike(ours, eager):
    if isinstance(eager, list):
        assert len(ours) == len(eager)
        for a, b in zip(ours, eager, strict=True):
            assert_alike(a, b)
    elif isinstance(eager, (np.ndarray, float)):
        assert type(ours) is type(eager)
        np.testing.assert_allclose(ours, eager, rtol=1e-4, atol=1e-5, strict=True)
    else:
        assert type(ours) is type(eager) and ours == eager


def shown(scenario, compile):
    """What a scenario yields, as it was then and as it is at the end, and the random stream."""
    T.manual_seed(0)
    np.random.seed(0)
    kept = [(x, snapshot(x)) for x in scenario(compile)]
    return [[then for _, then in kept], [snapshot(x) for x, _ in kept], T.rand(1).item()]


def compare(scenario, backend="numpy", fullgraph=True):
    """`scenario(compile)` shows the same either way. Gives the things that it compiled."""
    if backend == "native":
        pytest.importorskip("llvmlite")
    made = []

    def compile(function):
        made.append(T.compile(function, backend=backend, fullgraph=fullgraph))
        return made[-1]

    expected = shown(scenario, lambda function: function)
    with warnings.catch_warnings(record=not fullgraph) as caught:
        warnings.simplefilter("error" if fullgraph else "always", T.compiler.CompileWarning)
        assert_alike(shown(scenario, compile), expected)
    return made if fullgraph else [str(x.message) for x in caught]


def like_eager(traces=None, backends=BACKENDS):
    """Makes a test of a scenario, whose first compiled function must really be replayed."""

    def decorate(scenario):
        @pytest.mark.parametrize("backend", backends)
        def test(backend):
            step = compare(scenario, backend)[0]
            assert step.replays and traces in (None, step.traces_made)

        return test

    return decorate


def script(text, **names):
    """The globals of a user's file with this text."""
    text = textwrap.dedent(text)
    linecache.cache["script.py"] = len(text), None, text.splitlines(True), "script.py"
    names |= {"T": T, "nn": nn, "optim": optim, "F": F, "np": np, "__name__": "script"}
    exec(compile(text, "script.py", "exec"), names)
    return names


def network():
    return nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2))


def batch(size=5):
    return T.randn(size, 3), T.randn(size, 2)


def training_step(model, optimizer):
    def step(x, y):
        optimizer.zero_grad()
        loss = F.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    return step
