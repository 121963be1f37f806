"""Random views and in-place writes, done side by side with PyTorch."""

import numpy as np
from hypothesis import settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from op_cases import basic_key

import tinygrad_edu as T

which = st.integers(0, 30)

VIEWS = {
    "transpose": lambda x: x.transpose(0, -1),
    "reshape": lambda x: x.reshape(-1),
    "view": lambda x: x.view(-1),
    "unsqueeze": lambda x: x.unsqueeze(0),
    "squeeze": lambda x: x.squeeze(),
    "expand": lambda x: x.expand(1, *x.shape),
    "contiguous": lambda x: x.contiguous(),
    "clone": lambda x: x.clone(),
    "compute": lambda x: x + 0.5,
}

WRITES = {
    "add_": lambda x, value: x.add_(value, alpha=2),
    "mul_": lambda x, value: x.mul_(value),
    "copy_": lambda x, value: x.copy_(value),
    "zero_": lambda x, value: x.zero_(),
    "neg_": lambda x, value: x.neg_(),
    "mask": lambda x, value: x.__setitem__(x > 1, value.sum()),
    "list": lambda x, value: x.__setitem__([0], value.sum()) if x.ndim and len(x) else None,
}


class ViewsAndWrites(RuleBasedStateMachine):
    def __init__(self, torch):
        super().__init__()
        start = np.arange(1.0, 13).reshape(2, 3, 2) / 8
        self.leaves = [
            [F.tensor(start + i, requires_grad=True) for F in (T, torch)] for i in (0, 1)
        ]
        self.pairs = [
            [x + 0 for x in self.leaves[0]],
            [F.tensor(start[0]) for F in (T, torch)],  # No gradient, until one is written in.
            self.leaves[1],
        ]
        self.frameworks = T, torch

    def pair(self, i):
        return self.pairs[-1 - i % len(self.pairs)]

    def both(self, function, *pairs):
        """The two results, or None if PyTorch refuses, in which case we must too."""
        results = []
        for args in zip(*pairs, strict=True):
            try:
                results.append(function(*args))
            except RuntimeError as error:
                results.append(error)
        refused = [isinstance(result, RuntimeError) for result in results]
        assert refused[0] == refused[1], results
        return None if refused[0] else results

    def source(self, j, shape):
        return [
            x.sum() / 16 + self.frameworks[k].ones(shape).double()
            for k, x in enumerate(self.pair(j))
        ]

    @rule(i=which, name=st.sampled_from(list(VIEWS)))
    def view(self, i, name):
        if self.pair(i)[0].numel() and (pair := self.both(VIEWS[name], self.pair(i))):
            self.pairs.append(pair)

    @rule(i=which, data=st.data())
    def index(self, i, data):
        key = basic_key(data.draw, tuple(self.pair(i)[0].shape))
        self.pairs.append(self.both(lambda x: x[key], self.pair(i)))

    @rule(i=which, j=which, name=st.sampled_from(list(WRITES)))
    def write(self, i, j, name):
        self.both(WRITES[name], self.pair(i), self.source(j, self.pair(i)[0].shape))

    @rule(i=which, j=which, data=st.data())
    def assign(self, i, j, data):
        key = basic_key(data.draw, tuple(self.pair(i)[0].shape))
        self.both(lambda x, value: x.__setitem__(key, value), self.pair(i), self.source(j, ()))

    @rule(i=which, through_data=st.booleans())
    def write_unrecorded(self, i, through_data):
        for F, x in zip(self.frameworks, self.pair(i), strict=True):
            with F.no_grad():
                (x.data if through_data else x).mul_(0.5)

    @invariant()
    def values_and_gradients_agree(self):
        for pair in self.pairs:
            ours, theirs = pair
            np.testing.assert_allclose(ours.tolist(), theirs.tolist(), rtol=1e-12)
            assert (ours.shape, ours.requires_grad) == (theirs.shape, theirs.requires_grad)
            if ours.requires_grad:
                np.testing.assert_allclose(*map(self.gradient, (0, 1), pair), rtol=1e-9, atol=1e-12)

    def gradient(self, side, x):
        F, leaves = self.frameworks[side], [pair[side] for pair in self.leaves]
        weights = F.tensor(np.cos(np.arange(x.numel())).reshape(x.shape))
        grads = F.autograd.grad(x, leaves, weights, retain_graph=True, materialize_grads=True)
        return [grad.tolist() for grad in grads]


def test_views_and_writes_match_pytorch(torch):
    more = settings(max_examples=2 * settings().max_examples, stateful_step_count=15)
    run_state_machine_as_test(lambda: ViewsAndWrites(torch), settings=more)
