"""How fast anything built on NumPy could be on small inputs, in microseconds.

Beside each case stand the bare NumPy calls that give its result, with no tensors, checks or graph.
Where they take over half of PyTorch's whole time, no such package can be twice as fast. Python adds
to that: the first row is the least that a tensor class costs, still with no checks.
"""

import numpy as np
import operations
import torch
from features import best_time, print_rows, with_backward

import tinygrad_edu
from tinygrad_edu.kernels import QUIET

# The case, the calls for its result, and those for its gradients, given `g`.
CASES = [
    ("x + y", "x + y", "g.copy(); g.copy()"),
    ("x * y", "x * y", "g * y; g * x"),
    ("x * 2.0", "x * 2.0", "g * 2.0"),
    ("torch.tanh(x)", "t = np.tanh(x)", "g * (one - t * t)"),
    ("x @ w", "x.dot(w)", "g.dot(w.T); x.T.dot(g)"),
    ("x.view(-1)", "x.reshape(-1)", "g.reshape(n, d).copy()"),
    ("x.sum()", "x.ravel().dot(ones)", "np.empty((n, d), 'f').fill(g)"),
    ("x.clamp(-1, 1)", "t = np.minimum(np.maximum(x, minus_one), one)", "g * (t == x)"),
    (
        "x.var(1)",
        "t = x - x.dot(shares)[:, None]; (t * t).dot(shares)",
        "t * (g * one)[:, None]",
    ),
    ("torch.cat([x, y])", "np.concatenate([x, y])", "g[:n].copy(); g[n:].copy()"),
    ("torch.rand(n, d)", "(words(n * d) & low_bits).astype('f') * one", None),
]


class Least:
    """An array and a record of its inputs, with NumPy's warnings silenced."""

    __slots__ = ("array", "node")

    def __init__(self, array, node=None):
        self.array, self.node = array, node

    def __add__(self, other):
        array = QUIET.copy().run(np.add, self.array, other.array)
        return Least(array, ("add", self.node, other.node))


def bare_names():
    names = operations.tensors(tinygrad_edu, 0)
    n, d = names["n"], names["d"]
    names = {name: names[name].detach().numpy() for name in ("x", "y", "w")}
    names |= {"one": np.array(1, "f"), "minus_one": np.array(-1, "f")}
    names |= {"ones": np.ones(n * d, "f"), "shares": np.full(d, 1 / d, "f")}
    names |= {"words": np.random.MT19937(0).random_raw, "low_bits": np.array(2**24 - 1, "u8")}
    return names | {"np": np, "n": n, "d": d}


def row(title, *timings):
    """The times of NumPy, ours and PyTorch, each the best of several turns."""
    turns = [[best_time(*timing) for timing in timings] for _ in range(5)]
    bare, ours, theirs = map(min, zip(*turns, strict=True))
    ratios = [f"{theirs / ours:.1f}x", f"{theirs / bare:.1f}x"]
    return [title, *[f"{time:.2f}" for time in (bare, ours, theirs)], *ratios]


def rows():
    bare = bare_names()
    sides = [(package, operations.tensors(package, 0)) for package in (tinygrad_edu, torch)]
    least = {name: Least(bare[name]) for name in "xy"}
    yield row("`x + y`, in a class", ("x + y", least), *[("x + y", names) for _, names in sides])
    for case, forward, backward in CASES:
        yield row(f"`{case}`", (forward, bare), *[(case, names) for _, names in sides])
        if backward:
            gradient = np.ones(eval(case, sides[0][1]).shape, "f")
            both = [with_backward(package, case, names) for package, names in sides]
            yield row("with backward", (f"{forward}; {backward}", bare | {"g": gradient}), *both)


if __name__ == "__main__":
    torch.set_num_threads(1)
    print_rows(["Case", "Bare NumPy", "Ours", "PyTorch", "Our speed", "The most possible"], rows())
