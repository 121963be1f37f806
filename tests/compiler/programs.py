"""Random programs on a table of matrices, for comparing compiled steps with eager ones."""

import numpy as np
from hypothesis import strategies as st

import tinygrad_edu as T
import tinygrad_edu.nn.functional as F

# Round each vector width, so that the loops have every kind of ragged end.
SIZES = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 23, 31, 32, 33, 47, 64, 65, 70, 130])


def written(a, key, value):
    a = a.clone()
    a[key] = value
    return a


def through_a_view(a, b):
    a = a.clone()
    row = a.T[0]
    a.mul_(b)
    row += b[:, -1]
    return a + row[:, None]


def shifted(a):
    a = a.clone()
    a[1:] = a[:-1].clone() * 0.5
    a[:, ::2] -= 1
    return a


def recurrence(h, x, w):
    for _ in range(3):
        h = F.linear(h, w, w[0]).tanh() + (x @ w).tanh() * h.sigmoid()
    return h


def attention(a, b):
    heads = T.stack([a, b, a * b])
    return ((heads @ heads.mT / a.shape[1]).softmax(-1) @ heads).mean(0)


# Each takes two (rows, columns) tensors, a square weight and a row number for each row.
STEPS = {
    "add": lambda a, b, w, i: a + b,
    "product": lambda a, b, w, i: a * b.tanh(),
    "quotient": lambda a, b, w, i: a / (1 + b * b),
    "sigmoid": lambda a, b, w, i: a.sigmoid() - 0.3 * b,
    "relu": lambda a, b, w, i: (a - 0.1).relu(),
    "gelu": lambda a, b, w, i: F.gelu(a),
    "softplus": lambda a, b, w, i: F.softplus(a) + F.elu(b),
    "root": lambda a, b, w, i: (a * a + 1).sqrt().log(),
    "sine": lambda a, b, w, i: a.sin(),
    "where": lambda a, b, w, i: T.where(a > 0.2, b, a.abs()),
    "linear": lambda a, b, w, i: F.linear(a, w, w[0]),
    "matmul": lambda a, b, w, i: (a @ w).tanh(),
    "recurrence": lambda a, b, w, i: recurrence(a, b, w),
    "gram": lambda a, b, w, i: a @ (a.T @ b).tanh() / a.shape[1],
    "outer": lambda a, b, w, i: a[:, :1] @ w[:1],
    "attention": lambda a, b, w, i: attention(a, b),
    "row means": lambda a, b, w, i: a - b.mean(1, keepdim=True),
    "column sums": lambda a, b, w, i: a + b.sum(0).tanh(),
    "total": lambda a, b, w, i: a * (b * b).mean().tanh(),
    "largest": lambda a, b, w, i: a + b.amax(0) - a.amin(1, keepdim=True),
    "softmax": lambda a, b, w, i: a.softmax(1) + b.log_softmax(0) / 4,
    "layer norm": lambda a, b, w, i: F.layer_norm(a, a.shape[1:], w[0], w[-1], eps=0.1),
    "reshape": lambda a, b, w, i: a.T.reshape(a.shape),
    "flip": lambda a, b, w, i: a.flip(0) + b.flip(1),
    "roll": lambda a, b, w, i: T.cat([a[:, 1:], b[:, :1]], 1),
    "rows": lambda a, b, w, i: a[i] + F.embedding(i, b),
    "gather": lambda a, b, w, i: a.gather(0, i[:, None].expand(a.shape)),
    "columns": lambda a, b, w, i: a.T[:, i - len(i)].T,
    "index add": lambda a, b, w, i: a.index_add(0, i, b),
    "scatter": lambda a, b, w, i: written(a, i, b),
    "row write": lambda a, b, w, i: written(a, -1, b[0]),
    "mask write": lambda a, b, w, i: written(a, b > 0.5, 0.25),
    "view write": lambda a, b, w, i: through_a_view(a, b),
    "shift": lambda a, b, w, i: shifted(a),
    "cast": lambda a, b, w, i: a * (b > 0).to(a.dtype) + (i[:, None] < 2),
    "dropout": lambda a, b, w, i: F.dropout(a, 0.3),
    "cumsum": lambda a, b, w, i: a.cumsum(1).tanh(),
    "detach": lambda a, b, w, i: a * b.detach().tanh(),
}
LOSSES = {
    "squares": lambda a, b, i: F.mse_loss(a, b),
    "classes": lambda a, b, i: F.cross_entropy(a.T.contiguous().T, i % a.shape[1]),
    "binary": lambda a, b, i: F.binary_cross_entropy_with_logits(a, b.sigmoid()),
}
OPTIMIZERS = {
    "plain": lambda params: T.optim.SGD(params, 0.05),
    "momentum": lambda params: T.optim.SGD(params, 0.05, momentum=0.9, weight_decay=0.01),
    "adam": lambda params: T.optim.AdamW(params, 0.01, eps=1e-2),
}


@st.composite
def programs(draw):
    """(steps, loss, optimizer, rows, columns). Each step reads any two earlier values."""
    earlier = [st.integers(0, 1 + i) for i in range(draw(st.integers(1, 7)))]
    steps = [(draw(st.sampled_from(list(STEPS))), draw(i), draw(i)) for i in earlier]
    endings = [draw(st.sampled_from(list(table))) for table in (LOSSES, OPTIMIZERS)]
    return steps, *endings, draw(SIZES), draw(SIZES)


class Trainer:
    """One copy of a program's state. `place` gives an array the memory that it should have."""

    def __init__(self, program, dtype, place=np.array):
        self.steps, self.loss, optimizer, self.rows, self.columns = program
        self.dtype, self.place, self.rng = dtype, place, np.random.default_rng(0)
        self.weight = self.tensor((self.columns, self.columns), self.columns**-0.5)
        self.offset = self.tensor((self.columns,))
        self.optimizer = OPTIMIZERS[optimizer]([self.weight, self.offset])
        self.gain = 1.0
        for param in self.weight, self.offset:
            param.requires_grad_()

    def tensor(self, shape, scale=1.0):
        values = self.rng.standard_normal(shape) * scale
        return T.from_numpy(self.place(values.astype(self.dtype)))

    def batch(self, layout="plain"):
        rows, columns = self.rows, self.columns
        x = {
            "plain": lambda: self.tensor((rows, columns)),
            "transposed": lambda: self.tensor((columns, rows)).T,
            "gaps": lambda: self.tensor((rows, 2 * columns - 1))[:, ::2],
            "repeated": lambda: self.tensor((columns,)).expand(rows, columns),
        }[layout]()
        return x, T.from_numpy(self.place(self.rng.integers(0, rows, rows)))

    def step(self, x, index):
        values = [x + self.offset, x * self.gain]
        for name, a, b in self.steps:
            values.append(STEPS[name](values[a], values[b], self.weight, index))
        loss = LOSSES[self.loss](values[-1] + values[0] * self.weight[0], values[-2], index)
        self.optimizer.zero_grad()
        if loss.requires_grad:
            loss.backward()
        self.optimizer.step()
        return loss, values[-1]

    def state(self):
        params = [self.weight, self.offset]
        buffers = [x for state in self.optimizer.state.values() for x in state.values()]
        return [*params, *[x.grad for x in params], *buffers]


def assert_alike(ours, expected, tolerance):
    for a, b in zip(ours, expected, strict=True):
        assert (a is None) == (b is None)
        if a is not None:
            assert (a.shape, a.dtype, a.requires_grad) == (b.shape, b.dtype, b.requires_grad)
            a, b = np.array(a.tolist()), np.array(b.tolist())
            np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * (1 + np.abs(b).max()))
