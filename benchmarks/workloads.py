"""Training steps, each written for us and for every peer, from the same data and weights.

A builder takes a workload and returns a function that runs one step and returns its loss.
"""

import functools
import importlib
import itertools
from typing import NamedTuple

import numpy as np

RATE = 0.01


class Workload(NamedTuple):
    widths: tuple[int, ...]
    batch: int
    activation: str = "ReLU"
    loss: str = "mse_loss"
    optimizer: str = "SGD"

    @property
    def binary(self):
        return self.loss == "binary_cross_entropy"

    @property
    def multiplications(self):
        """In one step's matrix products: forward, and both gradients but for the input's."""
        sizes = [n * m for n, m in itertools.pairwise(self.widths)]
        return self.batch * (3 * sum(sizes) - sizes[0])

    def arrays(self):
        """Inputs, targets, and the parameters: weight, bias, weight, bias and so on."""
        rng = np.random.default_rng(0)
        x = rng.standard_normal((self.batch, self.widths[0]))
        y = np.sin(x @ rng.standard_normal((self.widths[0], self.widths[-1])) / x.shape[1] ** 0.5)
        if self.binary:
            x, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([[0], [1], [1], [0]])
        params = [
            rng.uniform(-1, 1, shape).astype("float32") / n**0.5
            for n, m in itertools.pairwise(self.widths)
            for shape in [(m, n), (m,)]
        ]
        y = y.argmax(1) if self.loss == "cross_entropy" else y.astype("float32")
        return x.astype("float32"), y, params


WORKLOADS = {
    "xor": Workload((2, 2, 1), 4, "Tanh", "binary_cross_entropy"),
    "concrete256": Workload((8, 8, 8, 8, 1), 256),
    "concrete1000": Workload((8, 8, 8, 8, 1), 1000),
    "wide": Workload((8, 256, 64, 8, 1), 1000),
    "mlp784": Workload((784, 256, 128, 10), 128),
}
# For the compilers alone.
OTHER_NETWORKS = {
    "tanh": Workload((3, 17, 11, 2), 50, "Tanh"),
    "gelu": Workload((13, 37, 21, 5), 100, "GELU", "cross_entropy"),
    "adam": Workload((20, 64, 64, 10), 32, "ReLU", "cross_entropy", "Adam"),
    "tall": Workload((7, 25, 25, 3), 333, "Tanh", "cross_entropy", "Adam"),
    "one row": Workload((30, 45, 1), 1, "GELU", "mse_loss", "Adam"),
}


def pytorch_style(work, package="tinygrad_edu", threads=None, compile=None):
    torch = importlib.import_module(package)
    if threads:
        torch.set_num_threads(threads)
    nn, (x, y, params) = torch.nn, work.arrays()
    layers = []
    for n, m in itertools.pairwise(work.widths):
        layers += [nn.Linear(n, m), getattr(nn, work.activation)()]
    model = nn.Sequential(*layers[:-1], *[nn.Sigmoid()] * work.binary)
    model.load_state_dict(dict(zip(model.state_dict(), map(torch.tensor, params), strict=True)))
    optimizer = getattr(torch.optim, work.optimizer)(model.parameters(), lr=RATE)
    criterion = getattr(nn.functional, work.loss)
    x, y = torch.tensor(x), torch.tensor(y)

    def step(x, y):
        optimizer.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    return functools.partial(step if compile is None else compile(step), x, y)


def _loss(xp, work, params, x, y, nn=None):
    """The loss, in any NumPy-like namespace. GELU and classes need JAX's `nn`."""
    for i in range(0, len(params), 2):
        if i and work.activation == "GELU":
            x = nn.gelu(x, approximate=False)
        elif i:
            x = xp.tanh(x) if work.activation == "Tanh" else xp.maximum(x, 0)
        x = xp.matmul(x, params[i].T) + params[i + 1]
    if work.loss == "cross_entropy":
        return -xp.mean(xp.take_along_axis(nn.log_softmax(x), y[:, None], 1))
    if not work.binary:
        return xp.mean((x - y) ** 2)
    p = 1 / (1 + xp.exp(-x))
    return -xp.mean(y * xp.log(p) + (1 - y) * xp.log(1 - p))


def hips_autograd(work):
    import autograd
    import autograd.numpy as xp

    x, y, params = work.arrays()
    value_and_grad = autograd.value_and_grad(lambda params: _loss(xp, work, params, x, y))

    def step():
        loss, grads = value_and_grad(params)
        for param, grad in zip(params, grads, strict=True):
            param -= RATE * grad
        return loss

    return step


def mygrad(work):
    import mygrad as xp

    xp.turn_memory_guarding_off()  # Its documented setting for speed.
    x, y, params = work.arrays()
    params = [xp.tensor(param) for param in params]

    def step():
        loss = _loss(xp, work, params, x, y)
        loss.backward()
        for param in params:
            param.data -= RATE * param.grad
        return loss

    return step


def jax_jit(work, steps_per_call=1):
    """With more than one step to a call, the loop is inside `lax.scan`."""
    import jax
    import jax.numpy as xp

    x, y, params = jax.device_put(work.arrays())
    state = params, None
    if work.optimizer == "Adam":
        state = params, [*[[xp.zeros_like(p) for p in params] for _ in range(2)], xp.zeros(())]

    def adam(grads, means, squares, count):
        means = [0.9 * m + 0.1 * g for m, g in zip(means, grads, strict=True)]
        squares = [0.999 * s + 0.001 * g * g for s, g in zip(squares, grads, strict=True)]
        moves = [
            m / (1 - 0.9 ** (count + 1)) / (xp.sqrt(s / (1 - 0.999 ** (count + 1))) + 1e-8)
            for m, s in zip(means, squares, strict=True)
        ]
        return moves, [means, squares, count + 1]

    def update(state, x, y):
        params, memory = state
        loss, moves = jax.value_and_grad(lambda p: _loss(xp, work, p, x, y, jax.nn))(params)
        if memory:
            moves, memory = adam(moves, *memory)
        return ([p - RATE * move for p, move in zip(params, moves, strict=True)], memory), loss

    def updates(state, x, y):
        state, losses = jax.lax.scan(lambda s, _: update(s, x, y), state, length=steps_per_call)
        return state, losses[0]

    compiled = jax.jit(update if steps_per_call == 1 else updates, donate_argnums=0)

    def step():
        nonlocal state
        state, loss = compiled(state, x, y)
        return loss

    return step


def by_hand(work):
    """NumPy with hand-derived gradients, as the tutorials write it."""
    x, y, params = work.arrays()

    def step():
        inputs = [x]
        for i in range(0, len(params), 2):
            z = inputs[-1] @ params[i].T + params[i + 1]
            if i + 2 < len(params):
                inputs.append(np.tanh(z) if work.binary else np.maximum(z, 0))
        if work.binary:
            p = 1 / (1 + np.exp(-z))
            loss, grad = -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p)), (p - y) / y.size
        else:
            loss, grad = np.mean((z - y) ** 2), (z - y) * (2 / y.size)
        for i in reversed(range(0, len(params), 2)):
            h = inputs.pop()
            weight_grad, bias_grad = grad.T @ h, grad.sum(0)
            if i:
                grad = grad @ params[i] * (1 - h * h if work.binary else h > 0)
            params[i] -= RATE * weight_grad
            params[i + 1] -= RATE * bias_grad
        return loss

    return step


BUILDERS = {
    "tinygrad_edu": pytorch_style,
    "PyTorch, 1 thread": lambda work: pytorch_style(work, "torch", 1),
    "PyTorch, 2 threads": lambda work: pytorch_style(work, "torch", 2),
    "HIPS autograd": hips_autograd,
    "MyGrad": mygrad,
    "NumPy by hand": by_hand,
    "jax.jit": jax_jit,
}
