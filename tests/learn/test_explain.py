import subprocess
import sys

import numpy as np
import pytest

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tinygrad_edu import nn
from tinygrad_edu.autograd import Function
from tinygrad_edu.core.op import observers
from tinygrad_edu.learn import draw, explain, explaining, graphs
from tinygrad_edu.learn.graphs import Graph
from tinygrad_edu.learn.replay import replay
from tinygrad_edu.ops.elementwise import tanh
from tinygrad_edu.watching import watchers


def leaf(values):
    return tg.tensor(values, requires_grad=True)


def test_tells_each_step_in_order():
    a, b = leaf(2.0), leaf(-3.0)
    c = a * b
    loss = c + a
    steps = explain(loss).steps
    assert [step.title[8:] for step in steps] == ["loss = add", "c = mul", "a, a leaf", "b, a leaf"]
    assert steps[1].lines[0].startswith("at test_explain.py:")
    assert steps[1].lines[0].endswith("c = a * b")
    assert [line.strip() for line in steps[1].lines[1:]] == [
        "arriving: grad = 1",
        "saved:    x = 2",
        "saved:    y = -3",
        "to a (its x): grad * y",
        "leaving: -3",
        "2 paths into a add up to -2",
        "to b (its y): grad * x",
        "leaving: 2",
    ]


def test_a_square_has_two_sides():
    w = leaf(3.0)
    text = str(explain(w * w))
    assert "(its x): grad * y" in text and "(its y): grad * x" in text and "add up to 6" in text


def test_the_formula_follows_the_real_rule(monkeypatch):
    w = leaf(0.5)
    assert "grad * (1 - out * out)" in str(explain(w.tanh()))
    monkeypatch.setitem(tanh.rules, "x", lambda grad, x: grad / (x + 2))
    tanh.plan.cache_clear()
    try:
        assert "grad / (x + 2)" in str(explain(tanh.run(w)))
    finally:
        tanh.plan.cache_clear()


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda w: w + w[0], "broadcast from (3,) to (2, 3), so this is summed"),
        (lambda w: F.linear(w, w, w[:, 0]), "broadcast from (2,) to (2, 2)"),
        (lambda w: w.softmax(1), "out * (grad - sum(grad * out, dim=1, keepdim=True))"),
        (lambda w: F.nll_loss(w, tg.tensor([0, 2])), "-one_hot(target) * grad / 2"),
        (lambda w: F.nll_loss(w, tg.tensor([0, -100])), "nll_spread(g, target) is zeros"),
        (lambda w: F.embedding(tg.tensor([0, 0]), w), "add_rows(g, index) is zeros"),
        (lambda w: F.conv1d(w[None], w[None]), "conv_transpose(grad, weight)"),
        (lambda w: w[1, :2], "grad at [1, :2], and 0 elsewhere"),
        (lambda w: tg.stack([w] * 12), "and so on, for 2 more inputs"),
    ],
)
def test_says(function, words):
    assert words in str(explain(function(leaf([[1.0, 2, 3], [4, 5, 6]])).sum()))


class Split(Function):
    @staticmethod
    def forward(ctx, x, scale):
        ctx.save_for_backward(scale)
        return x * scale, x + 1, x - 1

    @staticmethod
    def backward(ctx, first, second, third):
        return first * ctx.saved_tensors[0] + second + third, None


class InNumPy(Function):
    @staticmethod
    def forward(ctx, x):
        return x * 3

    @staticmethod
    def backward(ctx, grad):
        array = grad.numpy()
        array *= 3
        return tg.from_numpy(array)


class Wasteful(Function):
    """Its backward uses up what was saved, and draws random numbers."""

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x.clone())
        ctx.twos = [tg.full_like(x, 2)]
        return x * x

    @staticmethod
    def backward(ctx, grad):
        return ctx.saved_tensors[0].mul_(ctx.twos.pop().mul_(grad)) + 0 * tg.rand(1)


class Recomputed(Function):
    @staticmethod
    def forward(ctx, layer, x):
        ctx.layer, ctx.x = layer, x.detach()
        return layer(x)

    @staticmethod
    def backward(ctx, grad):
        with tg.enable_grad():
            x = ctx.x.detach().requires_grad_()
            ctx.layer(x).backward(grad)
        return None, x.grad


def test_functions():
    x, scale = leaf([1.0, 2, 3, 4, 5]), leaf(2.0)
    first, second, _ = Split.apply(x, scale)
    text = str(explain(InNumPy.apply(first * second).dot(x)))
    assert "to x (its input 0): grad0 * saved[0] + grad1 + 0" in text
    assert "to scale: None, so nothing leaves" in text
    assert "made in InNumPy.backward without tensor ops" in text


def in_place(x):
    y = x * 2
    y[0] = y[1] * 3
    y[:, 1:].mul_(x[:, :1])
    y.T[0] += x[:, 1]
    return y.relu_() + y[[0, 0]]


def second_order(x):
    return tg.autograd.grad(Split.apply(x.tanh(), x)[0].softmax(1)[0, 1], x, create_graph=True)[0]


def cnn(x):
    layers = nn.Conv2d(1, 2, 2, padding=1), nn.BatchNorm2d(2), nn.GELU(), nn.MaxPool2d(2)
    return nn.Sequential(*layers, nn.Dropout())(x.view(2, 1, 2, 2))


@pytest.mark.parametrize("detailed", [0, 5, 1000])
@pytest.mark.parametrize(
    "function",
    [
        in_place,
        second_order,
        cnn,
        lambda x: nn.LSTM(4, 3, 2)(x)[0],
        lambda x: nn.TransformerEncoderLayer(4, 2, 8)(x),
        lambda x: Wasteful.apply(x) + InNumPy.apply(x) + Split.apply(x, x)[1],
        lambda x: tg.cat([x, x.double(), x.half()] * 5).sort(0).values.cumsum(1),
    ],
)
def test_the_numbers_are_backwards(function, detailed):
    tg.manual_seed(0)
    x = tg.randn(2, 4, requires_grad=True)
    result = function(x)
    loss = (result * tg.randn(result.shape)).sum()
    told = {v.node: v.arriving for v in replay(Graph("test", loss, {}), detailed)}
    assert "Step 1" in str(explain(loss))
    loss.backward()
    np.testing.assert_allclose(told[x.node]["grad"], x.grad.numpy(), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("tool", [draw, explain])
def test_changes_nothing(tool):
    def run(look):
        tg.manual_seed(0)
        layer, x, calls = nn.Linear(3, 3), tg.randn(2, 3, requires_grad=True), []
        x.grad = tg.ones(2, 3)
        hidden = Recomputed.apply(layer, Wasteful.apply(F.dropout(x)))
        hidden.retain_grad()
        hidden.register_hook(calls.append)
        loss = hidden.square().sum()
        if look:
            assert "ook" in str(tool(loss))
        assert not calls and hidden.grad is None and layer.weight.grad is None
        loss.backward()
        return [t.tolist() for t in (x, x.grad, hidden, hidden.grad, layer.bias.grad, tg.rand(1))]

    assert run(look=True) == run(look=False)
    assert tg.is_grad_enabled() and not observers and not watchers


def test_a_dropped_leaf():
    loss = leaf(1.0) + 2
    assert "its tensor is gone" in str(explain(loss))


def test_a_long_graph_gives_whole_gradients_or_says_that_it_does_not(monkeypatch):
    monkeypatch.setattr(explaining, "MOST_STEPS", 5)
    w = loss = leaf(1.0)
    for _ in range(49):
        loss = loss + w
    text = str(explain(loss))
    assert "only the first 5 of 49 ops" in text and "adds this to its .grad: 50" in text
    monkeypatch.setattr(graphs, "MOST_OPS", 20)
    text = str(explain(loss))
    assert "only a part of its gradient" in text and "adds this" not in text


def test_says_why_lines_are_unknown():
    code = """
import tinygrad_edu as tg
w = tg.ones((), requires_grad=True)
losses = [w * w for _ in range(50)]
from tinygrad_edu import learn
print(learn.explain(losses[-1]).notes, learn.explain(w * w).notes)"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.strip().endswith("Compute the loss again to see them.'] []")


def test_misuse(tmp_path):
    w = leaf([1.0, 2.0])
    with pytest.raises(RuntimeError, match="one number"):
        explain(w * 2)
    with pytest.raises(RuntimeError, match="grad"):
        explain(tg.ones(()))
    loss = (w * w).sum()
    with pytest.raises(ValueError, match="html"):
        explain(loss).save(tmp_path / "steps.pdf")
    loss.backward()
    with pytest.raises(RuntimeError, match="before backward"):
        explain(loss)
