"""Five training steps, each written for us and for every peer, from the same data and weights.

A builder takes a workload and returns a function that runs one step and returns its loss.
"""

import importlib
import itertools
from typing import NamedTuple

import numpy as np

RATE = 0.01


class Workload(NamedTuple):
    widths: tuple[int, ...]
    batch: int
    binary: bool = False  # tanh, sigmoid and cross-entropy, instead of ReLU and squared error.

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
        return x.astype("float32"), y.astype("float32"), params


WORKLOADS = {
    "xor": Workload((2, 2, 1), 4, binary=True),
    "concrete256": Workload((8, 8, 8, 8, 1), 256),
    "concrete1000": Workload((8, 8, 8, 8, 1), 1000),
    "wide": Workload((8, 256, 64, 8, 1), 1000),
    "mlp784": Workload((784, 256, 128, 10), 128),
}


def pytorch_style(work, package="tinygrad_edu", threads=None):
    torch = importlib.import_module(package)
    if threads:
        torch.set_num_threads(threads)
    nn, (x, y, params) = torch.nn, work.arrays()
    layers = []
    for n, m in itertools.pairwise(work.widths):
        layers += [nn.Linear(n, m), nn.Tanh() if work.binary else nn.ReLU()]
    model = nn.Sequential(*layers[:-1], *[nn.Sigmoid()] * work.binary)
    model.load_state_dict(dict(zip(model.state_dict(), map(torch.tensor, params), strict=True)))
    optimizer = torch.optim.SGD(model.parameters(), lr=RATE)
    criterion = nn.functional.binary_cross_entropy if work.binary else nn.functional.mse_loss
    x, y = torch.tensor(x), torch.tensor(y)

    def step():
        optimizer.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    return step


def _loss(xp, work, params, x, y):
    """The loss, in any NumPy-like namespace."""
    for i in range(0, len(params), 2):
        if i:
            x = xp.tanh(x) if work.binary else xp.maximum(x, 0)
        x = xp.matmul(x, params[i].T) + params[i + 1]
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


def jax_jit(work):
    import jax
    import jax.numpy as xp

    x, y, params = jax.device_put(work.arrays())

    def update(params, x, y):
        loss, grads = jax.value_and_grad(lambda params: _loss(xp, work, params, x, y))(params)
        return loss, [param - RATE * grad for param, grad in zip(params, grads, strict=True)]

    update = jax.jit(update, donate_argnums=0)

    def step():
        nonlocal params
        loss, params = update(params, x, y)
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
