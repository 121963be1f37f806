import copy
import math

import numpy as np
import pytest
from support import assert_agrees, check, const, leaf

import tinygrad_edu as T
from tinygrad_edu import nn


def test_sgd_nesterov_momentum_includes_weight_decay():
    w = leaf([2.0])
    opt = T.optim.SGD([w], lr=0.1, momentum=0.5, weight_decay=0.25, nesterov=True)
    value, velocity = 2.0, 0.0
    for _ in range(4):
        opt.zero_grad()
        (w * w).sum().backward()
        opt.step()
        g = 2 * value + 0.25 * value
        velocity = 0.5 * velocity + g
        value -= 0.1 * (g + 0.5 * velocity)
        check(w, [value])


def test_frozen_and_unused_parameters_escape_weight_decay():
    used, frozen, unused = (nn.Parameter(const([2.0])) for _ in range(3))
    frozen.requires_grad = False
    opt = T.optim.SGD([used, frozen, unused], lr=0.1, weight_decay=0.5)
    (used * frozen).sum().backward()
    opt.step()
    check(used, [1.7])
    check(frozen, [2])
    check(unused, [2])
    assert frozen.grad is None and unused.grad is None


@pytest.mark.parametrize("set_to_none", [True, False])
@pytest.mark.parametrize(
    "options",
    [
        {},
        dict(momentum=0.9),
        dict(momentum=0.9, dampening=0.3, weight_decay=0.1),
        dict(momentum=0.5, nesterov=True, maximize=True),
        dict(nesterov=True),
        dict(momentum=-1),
    ],
)
def test_training_matches_pytorch(torch, options, set_to_none):
    def program(F):
        model, scale = F.nn.Linear(3, 2), F.tensor(1.0, dtype=F.float64, requires_grad=True)
        groups = [{"params": model.weight, "lr": np.float64(0.05)}, {"params": [model.bias, scale]}]
        optimizer, x = F.optim.SGD(groups, lr=0.1, **options), F.randn(5, 3)

        def closure():
            optimizer.zero_grad(set_to_none)
            loss = (model(x).tanh() * scale).pow(2).mean()
            loss.backward()
            return loss

        losses = [optimizer.step(closure) for _ in range(3)]
        saved = copy.deepcopy(optimizer.state_dict())
        optimizer = F.optim.SGD([{"params": group["params"]} for group in groups], lr=9)
        optimizer.load_state_dict(copy.deepcopy(saved))
        optimizer.param_groups[1]["lr"] /= 2
        losses += [optimizer.step(closure) for _ in range(3)]
        state = [s["momentum_buffer"].float() for s in saved["state"].values()]
        return losses, model.state_dict(), state, repr(optimizer)

    assert_agrees(torch, program)


@pytest.mark.parametrize(
    ("params", "error", "advice"),
    [
        (lambda: leaf(1.0), TypeError, r"model.parameters\(\)"),
        (lambda: nn.Linear(1, 1).parameters, TypeError, r"model.parameters\(\)"),
        (lambda: [], ValueError, "plain list"),
        (lambda: [leaf(1.0) * 2], ValueError, "requires_grad_"),
        (lambda: [{"params": [x]} for x in [leaf(1.0)] * 2], ValueError, "more than one group"),
    ],
)
def test_bad_parameters_are_explained(params, error, advice):
    with pytest.raises(error, match=advice):
        T.optim.SGD(params(), lr=0.1)


def test_a_parameter_listed_twice_is_stepped_once():
    w = leaf(1.0)
    w.backward()
    T.optim.SGD([w, w], lr=0.25).step()
    check(w, 0.75)


def test_a_step_that_overflows_is_quiet():
    w = leaf(3e38)
    (w * -3e38).backward()
    T.optim.SGD([w], lr=10).step()
    assert w.item() == math.inf
