"""The two experiments give the tutorials' figures under `compile`."""

import functools

import concrete
import pytest
import xor
from compiler.scenarios import BACKENDS

import tinygrad_edu as T


@pytest.fixture(params=BACKENDS)
def backend(request, monkeypatch):
    if request.param == "native":
        pytest.importorskip("llvmlite")
    whole = functools.partial(T.compile, backend=request.param, fullgraph=True)
    monkeypatch.setattr(T, "compile", whole)
    monkeypatch.setattr(xor.OPTIONS, "compile", True)
    return request.param


def test_xor(backend):
    runs = {("tanh", "tutorial's", 0): "0.004734", ("tanh", "true", 1): "0.69314"}
    if backend == "native":  # These take 100,000 steps.
        runs |= {("sigmoid", "tutorial's", 1): "0.00213923", ("sigmoid", "true", 0): "0.0027987"}
    assert {run: f"{xor.run_seed(*run).loss:.6g}" for run in runs} == runs


def test_concrete(backend):
    result = concrete.numpy_recipe("narrow", compile=True)
    found = result.losses[0], result.losses[-1], result.test_loss
    expected = 449.28494351731797, 0.36886347980442996, 0.3282892756137662
    assert found == pytest.approx(expected, rel=1e-8)
    losses = concrete.pytorch_recipe("narrow", compile=True).losses
    assert f"{losses[0]:.4f}" == "1.1702" and losses[-1] == pytest.approx(0.1, abs=0.04)
