import copy
import pickle

import numpy as np
import pytest
from support import assert_agrees, assert_same, check, const, leaf

import tinygrad_edu as T

SETTINGS = [
    ("Adam", {}),
    ("Adam", dict(lr=0.05, betas=[0.5, 0.9], amsgrad=True, weight_decay=0.1, maximize=True)),
    ("AdamW", dict(lr=0.05, eps=1e-3, foreach=False)),
    ("Adamax", dict(weight_decay=0.1)),
    ("NAdam", dict(weight_decay=0.1, decoupled_weight_decay=True)),
    ("RAdam", dict(lr=0.05, weight_decay=0.1, eps=1e-3)),
    ("RMSprop", {}),
    ("RMSprop", dict(centered=True, momentum=0.5, weight_decay=0.1)),
    ("Adagrad", dict(lr=0.1, lr_decay=0.1, initial_accumulator_value=0.5)),
    ("Adadelta", dict(rho=0.8, weight_decay=0.1)),
    ("Rprop", {}),
    ("ASGD", dict(lambd=0.1, t0=3)),
    ("SGD", dict(lr=0.1, momentum=0.9, foreach=True)),
    ("LBFGS", dict(lr=0.1, max_iter=2, history_size=3)),
    ("LBFGS", dict(max_iter=1, max_eval=4, line_search_fn="strong_wolfe")),
]


class Problem:
    """A matrix, a scalar, and a vector that has a gradient only now and then."""

    def __init__(self, F, name, options, dtype="float64"):
        F.manual_seed(0)
        shapes, dtype = [(3, 4), (), (4,)], getattr(F, dtype)
        self.params = [F.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]
        self.x = F.randn(8, 3, dtype=dtype)
        self.optimizer = getattr(F.optim, name)(self.params, **options)

    def train(self, steps):
        def closure():
            self.optimizer.zero_grad()
            w, scale, b = self.params
            loss = ((self.x @ w).tanh() * scale - self.x[:, :1]).pow(2).mean()
            loss = loss + b.pow(4).mean() if step % 3 else loss
            loss.backward()
            return loss

        losses = []
        for step in range(steps):  # noqa: B007
            losses.append(self.optimizer.step(closure))
        return losses


def converted(F, x):
    if isinstance(x, dict):
        return {name: converted(F, value) for name, value in x.items()}
    if isinstance(x, list):
        return [converted(F, value) for value in x]
    return F.tensor(x.detach().numpy()) if hasattr(x, "numpy") else x


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "options"), SETTINGS)
def test_training_matches_pytorch(torch, name, options, dtype):
    def program(F):
        problem = Problem(F, name, options, dtype)
        # LBFGS amplifies rounding errors, so its long runs are compared in the test of its visits.
        losses = problem.train(40 if dtype == "float64" and name != "LBFGS" else 5)
        saved = problem.optimizer.state_dict()
        if name == "LBFGS":  # The rest is scratch space and differences of near-equal numbers.
            saved["state"] = [saved["state"][0][key] for key in ("func_evals", "n_iter")]
        if name == "NAdam":  # Its product of momentums is float32.
            return [loss.float() for loss in losses], repr(problem.optimizer)
        return losses, problem.params, saved, repr(problem.optimizer)

    assert_agrees(torch, program)


@pytest.mark.parametrize(("name", "options"), SETTINGS)
def test_either_framework_resumes_from_the_others_state(torch, name, options):
    for first, second in (T, torch), (torch, T):
        before, after = Problem(first, name, options), Problem(second, name, {})
        before.train(4)
        for old, new in zip(before.params, after.params, strict=True):
            new.data = converted(second, old)
        after.optimizer.load_state_dict(converted(second, before.optimizer.state_dict()))
        losses = [[loss.item() for loss in problem.train(5)] for problem in (before, after)]
        np.testing.assert_allclose(*losses, rtol=1e-7)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize(("name", "options"), SETTINGS)
def test_a_copy_carries_on_alike(name, options, duplicate):
    problem = Problem(T, name, options)
    problem.train(3)
    twin = duplicate(problem)
    assert_same(twin.train(3), problem.train(3))


@pytest.mark.parametrize("search", [None, "strong_wolfe"])
@pytest.mark.parametrize("lr", [1e-3, 0.5, 1, 30])
def test_lbfgs_visits_the_points_that_pytorch_does(torch, search, lr):
    def visits(F):
        x, seen = F.tensor([-1.2, 1.0, 0.3], dtype=F.float64, requires_grad=True), []
        optimizer = F.optim.LBFGS([x], lr if search else lr / 100, 8, line_search_fn=search)

        def closure():
            optimizer.zero_grad()
            seen.append(x.tolist())
            loss = (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()
            loss.backward()
            return loss

        for _ in range(4):
            optimizer.step(closure)
        return seen

    np.testing.assert_allclose(visits(T), visits(torch), rtol=1e-6, atol=1e-8)


def test_adam_bias_correction_makes_a_steady_gradient_move_by_the_learning_rate():
    w = leaf([1.0, 1.0])
    optimizer = T.optim.Adam([w], lr=0.1)
    for step in range(1, 4):
        optimizer.zero_grad()
        (w * const([100.0, -0.01])).sum().backward()
        optimizer.step()
        check(w, [1 - 0.1 * step, 1 + 0.1 * step])


@pytest.mark.parametrize(("name", "options"), SETTINGS)
def test_state_of_the_wrong_shape_is_refused_whole(name, options):
    problem = Problem(T, name, options)
    problem.train(2)
    other = getattr(T.optim, name)([leaf(np.ones((3, 4))), leaf(1.0), leaf([1.0])], lr=7)
    before = copy.deepcopy(other.state_dict())
    with pytest.raises(ValueError, match="as it was when"):
        other.load_state_dict(problem.optimizer.state_dict())
    assert_same(other.state_dict(), before)


@pytest.mark.parametrize("name", ["SGD", "RMSprop", "Adamax"])
def test_another_kind_of_state_is_refused(name):
    problem = Problem(T, name, {})
    problem.train(1)
    with pytest.raises(ValueError, match="kind of optimizer"):
        T.optim.Adam(problem.params).load_state_dict(problem.optimizer.state_dict())


@pytest.mark.parametrize(
    ("name", "options", "error"),
    [
        ("Adam", dict(lr=-1), ValueError),
        ("Adam", dict(betas=(0.9, 1.0)), ValueError),
        ("Adadelta", dict(rho=2), ValueError),
        ("AdamW", dict(capturable=True), NotImplementedError),
        ("SGD", dict(differentiable=True), NotImplementedError),
    ],
)
def test_bad_options_are_named(name, options, error):
    with pytest.raises(error, match=next(iter(options))):
        getattr(T.optim, name)([leaf(1.0)], **options)


def test_an_optimizer_written_in_pytorchs_manner():
    from tinygrad_edu.optim.optimizer import required

    class Signs(T.optim.Optimizer):
        def __init__(self, params, lr=required):
            super().__init__(params, dict(lr=lr))

        def __setstate__(self, state):
            super().__setstate__(state)
            for group in self.param_groups:
                group.setdefault("loaded", True)

        @T.no_grad()
        def step(self):
            for group in self.param_groups:
                for p in group["params"]:
                    self.state[p]["total"] = self.state[p].get("total", 0) + p.grad.sum()
                    p.add_(p.grad.sign(), alpha=-group["lr"])

    w = leaf([1.0, -2.0])
    with pytest.raises(ValueError, match="value for lr"):
        Signs([w])
    optimizer = Signs([{"params": w, "lr": 0.5}])
    (w * w).sum().backward()
    optimizer.step()
    optimizer.load_state_dict(optimizer.state_dict())
    check(w, [0.5, -1.5])
    check(optimizer.state[w]["total"], -2)
    assert optimizer.param_groups[0]["loaded"]
