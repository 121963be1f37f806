import gc
import math
import threading
import tracemalloc

import numpy as np
import pytest

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tinygrad_edu import nn
from tinygrad_edu.autograd import Function, detect_anomaly, set_detect_anomaly
from tinygrad_edu.core.op import observers
from tinygrad_edu.watching import watchers


def leaf(*values):
    return tg.tensor(values, requires_grad=True)


def complaint(program, *args):
    with pytest.raises(RuntimeError, match="detect_anomaly") as caught, detect_anomaly():
        program(*args)
    assert not (tg.is_anomaly_enabled() or observers or watchers)
    return str(caught.value)


def test_stops_at_once_and_names_the_op_the_line_and_the_input():
    reached = []

    def program():
        y = leaf(1.0, -2.0).log()
        reached.append(y)

    message = complaint(program)
    assert "log produced NaN in 1 of 2 elements, the first at [1]" in message
    assert "test_anomaly.py" in message and "y = leaf(1.0, -2.0).log()" in message
    assert "x is -2 there" in message and not reached


def one_line(x):
    tg.where(x > 0, x.sqrt(), 0).sum().backward()


def two_lines(x):
    root = x.sqrt()
    tg.where(x > 0, root, 0).sum().backward()


def in_a_helper(x):
    def root(x):
        return x.sqrt()

    tg.where(x > 0, root(x), 0).sum().backward()


def by_indexing(x):
    root = x.sqrt()
    root[x > 0].sum().backward()


@pytest.mark.parametrize("program", [one_line, two_lines, in_a_helper, by_indexing])
@pytest.mark.parametrize("bad", [-1.0, 0.0])
def test_explains_the_guarded_sqrt(program, bad):
    x = leaf(4.0, bad)
    message = complaint(program, x)
    assert "the derivative of sqrt produced NaN" in message and "x.sqrt()" in message
    assert f"x is {bad:g} there" in message and "where(ok, sqrt(where(ok, x, 1)), 0)" in message
    assert x.grad is None


def test_an_unguarded_infinite_slope():
    message = complaint(lambda: leaf(0.0, 1.0).sqrt().sum().backward())
    assert "derivative of sqrt produced inf" in message and "where(" not in message


def positive_part(y, x):
    return y.masked_fill(x <= 0, 0)


KEEP = tg.ones(3, 3).tril()
HARMLESS = {
    "guarded log": lambda x: tg.where(x > 0, x.log(), 0),
    "guard in a helper": lambda x: positive_part(x.log(), x),
    "indexed log": lambda x: x.log()[x > 0],
    "safe sqrt": lambda x: tg.where(x > 0, tg.where(x > 0, x, 1).sqrt(), 0),
    "relu then sqrt": lambda x: x.relu().sqrt(),
    "masked_fill": lambda x: x.masked_fill(KEEP == 0, -math.inf).softmax(-1) @ x,
    "masked_fill_": lambda x: (x * 1).masked_fill_(KEEP == 0, -math.inf).softmax(-1) @ x,
    "added mask": lambda x: ((x + tg.full((3, 3), -math.inf).triu(1)) / 2).softmax(-1) @ x,
    "log of a mask": lambda x: (x + KEEP.log()).softmax(-1) @ x,
    "masked logits": lambda x: F.cross_entropy(x + KEEP.log(), tg.tensor([0, 1, 0])),
    "masked logsumexp": lambda x: (x + KEEP.log()).logsumexp(-1),
    "masked max": lambda x: (x + KEEP.log()).max(),
    "causal": lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True),
    "blind query": lambda x: F.scaled_dot_product_attention(x, x, x, KEEP.tril(-1) > 0),
    "padded pooling": lambda x: F.max_pool2d(x[None], 2, padding=1),
    "certain bce": lambda x: F.binary_cross_entropy((x * 1e3).sigmoid(), KEEP),
    "kl with zeros": lambda x: F.kl_div(x.log_softmax(-1), KEEP, reduction="batchmean"),
    "ctc": lambda x: F.ctc_loss(x.log_softmax(-1)[:, None], tg.tensor([[1, 2]]), [3], [2]),
    "norm at zero": lambda x: (x - x).norm(),
    "distances": lambda x: tg.cdist(x, x),
    "missing labels": lambda x: tg.nanmean(x + KEEP / KEEP),
    "entropy": lambda x: tg.distributions.Categorical(logits=x + KEEP.log()).entropy(),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_lets_the_harmless_pass_and_changes_nothing(name):
    def gradient():
        x = leaf([1.0, -2.0, 3.0], [-0.5, 2.0, 1.5], [0.3, 0.7, -1.0])
        HARMLESS[name](x).sum().backward()
        return x.grad

    with detect_anomaly():
        watched = gradient()
    assert tg.equal(watched, gradient())


def test_a_transformer_trains_as_it_does_unwatched():
    def train():
        tg.manual_seed(0)
        model = nn.Transformer(8, 2, 1, 1, 16, batch_first=True)
        optimizer = tg.optim.Adam(model.parameters())
        padding = tg.tensor([[False, False, True], [False, False, False]])
        for _ in range(2):
            x, mask = tg.randn(2, 3, 8), nn.Transformer.generate_square_subsequent_mask(3)
            y = model(x, x, tgt_mask=mask, src_key_padding_mask=padding)
            optimizer.zero_grad()
            F.cross_entropy(y.flatten(0, 1), tg.tensor([0, 1, -100, 2, 3, 4])).backward()
            optimizer.step()
        return tg.cat([*(p.flatten() for p in model.parameters()), tg.rand(1)])

    with detect_anomaly():
        watched = train()
    assert tg.equal(watched, train())


class BadForward(Function):
    @staticmethod
    def forward(ctx, x):
        with np.errstate(all="ignore"):
            return tg.from_numpy(np.log(x.detach().numpy()))


class BadBackward(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.abs()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * x / x.abs()


def masked_row():
    scores = leaf([1.0, 2.0], [3.0, 4.0]).masked_fill(tg.tensor([[False], [True]]), -math.inf)
    scores.softmax(-1).sum().backward()


def nan_in_the_data():
    nn.Linear(2, 1)(tg.tensor([[1.0, 2.0], [math.nan, 3.0]]))


def inf_in_the_data():
    (leaf(1.0, 2.0) * tg.tensor([1.0, math.inf])).sum().backward()


def log_of_zero():
    (tg.tensor([0.0, 1.0]) * leaf(0.0, 1.0).log()).sum()


def in_place():
    y = leaf(1.0, 2.0) * 1
    y /= tg.tensor([0.0, 1.0])


def gradient_of_a_middle_value():
    y = leaf(0.0, 1.0) * 2
    tg.autograd.grad(y.sqrt().sum(), y)


def spoiled_by_a_hook():
    y = leaf(1.0, 2.0) * 2
    y.register_hook(lambda grad: grad / 0)
    y.sum().backward()


def second_order():
    x = leaf(0.0, 1.0)
    (slope,) = tg.autograd.grad((x**1.5).sum(), x, create_graph=True)
    slope.sum().backward()


def big_step(then_forward):
    w = leaf(1.0, 2.0)
    optimizer = tg.optim.SGD([w], lr=1e30)
    (w * 1e30).sum().backward()
    optimizer.step()
    return then_forward and w * 2


def never_masked():
    x = leaf(-1.0, 1.0)
    return x.log(), tg.where(x > 0, x, 0)


def bad_function(function, *values):
    x = leaf(*values)
    function.apply(x).view(1, -1).sum().backward()


@pytest.mark.parametrize(
    ("program", "parts"),
    [
        (masked_row, ["softmax produced NaN", "x is -inf there", "masked_fill", "unmasked"]),
        (nan_in_the_data, ["linear produced NaN", "with NaN at [1, 0]", "already in its input x"]),
        (inf_in_the_data, ["mul produced inf", "y is inf there"]),
        (lambda: leaf(1.0, 100.0).exp(), ["exp produced inf", "x is 100 there", "overflows"]),
        (lambda: leaf(0.0, 1.0).log().sum(), ["log produced -inf", "x is 0 there"]),
        (log_of_zero, ["log produced -inf", "Then mul produced NaN"]),
        (in_place, ["div produced inf", "y is 0 there"]),
        (gradient_of_a_middle_value, ["derivative of sqrt", "x is 0 there"]),
        (spoiled_by_a_hook, ["from a hook"]),
        (second_order, ["derivative of pow", "x is 0 there"]),
        (never_masked, ["log produced NaN"]),
        (lambda: bad_function(BadForward, 1.0, -3.0), ["BadForward.forward", "input 0 is -3"]),
        (lambda: bad_function(BadBackward, 1.0, 0.0), ["BadBackward.backward", "input 0 is 0"]),
        (lambda: big_step(True), ["SGD.step gave parameter 0", "optimizer.step()", "1e+30"]),
        (lambda: big_step(False), ["SGD.step gave parameter 0"]),
    ],
)
def test_names_the_fault(program, parts):
    message = complaint(program)
    assert [part for part in [*parts, "at test_anomaly.py:"] if part not in message] == []


def test_only_backward_is_watched():
    loss = leaf(0.0, 1.0).sqrt().sum()
    assert "derivative of sqrt" in complaint(loss.backward)


def test_keeps_watching_after_an_error_that_was_caught():
    with detect_anomaly():
        with pytest.raises(NotImplementedError):
            bad_function(BadForward, 1.0, 2.0)
        with pytest.raises(RuntimeError, match="derivative of sqrt"):
            one_line(leaf(-1.0, 1.0))
        with pytest.raises(RuntimeError, match="log produced"):
            leaf(-1.0).log()
        leaf(1.0).log().backward()


def test_switches_nest():
    with pytest.raises(KeyError), detect_anomaly():
        with set_detect_anomaly(False):
            assert leaf(-1.0).log().isnan()
        with detect_anomaly():
            pass
        assert tg.is_anomaly_enabled()
        raise KeyError
    assert not (tg.is_anomaly_enabled() or observers or watchers)


def test_other_threads_are_left_alone():
    results = []
    thread = threading.Thread(target=lambda: results.append(leaf(-1.0).log()))
    with detect_anomaly():
        thread.start()
        thread.join()
    assert results[0].isnan()


def test_memory_stays_bounded_when_left_on():
    w = tg.ones(30, 30, requires_grad=True)
    optimizer, mask = tg.optim.SGD([w], lr=0.01), tg.ones(30, 30).tril()

    def memory_after(steps):
        for _ in range(steps):
            optimizer.zero_grad()
            (w * w + mask.log()).softmax(-1).square().sum().backward()
            optimizer.step()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    set_detect_anomaly(True)
    tracemalloc.start()
    try:
        early, late = memory_after(50), memory_after(150)
    finally:
        tracemalloc.stop()
        set_detect_anomaly(False)
    assert late - early < 20_000
