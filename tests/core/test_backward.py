import gc
import itertools
import threading
import tracemalloc
import weakref

import numpy as np
import pytest
from support import check, const, leaf

import tinygrad_edu as T
from tinygrad_edu import nn
from tinygrad_edu.nn import functional as F


def test_intermediate_feeding_two_branches_gets_both_contributions():
    x = leaf(1.5)
    h = x * 4
    (h * h + h * 3).backward()
    check(x.grad, 4 * (2 * 6 + 3))


def test_backward_through_a_chain_deeper_than_the_recursion_limit():
    x = leaf([1.0, 2.0])
    y = x
    for _ in range(5000):
        y = y + x
    y.sum().backward()
    check(x.grad, [5001, 5001])


def test_backward_twice_with_retain_graph_exactly_doubles_the_leaf_gradient():
    x = leaf([1.0, -2.0])
    loss = ((x * 3 + 1) * x).sum()
    loss.backward(retain_graph=True)
    check(x.grad, [7, -11])
    loss.backward()
    check(x.grad, [14, -22])


def test_second_backward_through_a_freed_graph_raises():
    x = leaf([0.5, 2.0])
    loss = (x * x).sum()
    loss.backward()
    with pytest.raises(RuntimeError):
        loss.backward()


def test_backward_releases_saved_inputs_while_the_loss_is_still_held():
    w = leaf([1.0, 2.0, 3.0])
    batch = np.array([4.0, 5.0, 6.0], dtype=np.float32)
    alive = weakref.ref(batch)
    loss = (w * T.from_numpy(batch)).sum()
    del batch
    loss.backward()
    gc.collect()
    assert alive() is None
    assert loss.item() == 32
    check(w.grad, [4, 5, 6])


def test_a_long_chain_runs_backward_and_is_freed_without_the_collector():
    x = leaf(1.0)
    y = x * 1
    first = weakref.ref(y.grad_fn)
    gc.disable()
    try:
        for i in range(50_000):
            y = y + 1 if i % 3 else y.view(())
        y.backward()
        assert first() is not None
        del y
        assert first() is None
    finally:
        gc.enable()
    check(x.grad, 1)


@pytest.mark.parametrize("scaled", [False, True])
def test_keeping_every_loss_keeps_no_graphs(scaled):
    model = nn.Sequential(*[layer for _ in range(4) for layer in (nn.Linear(8, 8), nn.ReLU())])
    x, losses = T.randn(64, 8), []

    def train(steps):
        for _ in range(steps):
            losses.append(F.mse_loss(model(x), x))
            (losses[-1] / 4 if scaled else losses[-1]).backward()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    before, after = train(100), train(500)
    tracemalloc.stop()
    assert (after - before) / 500 < 700  # The loss and its own node. One activation is 2,048 bytes.
    assert losses[-1].grad_fn.next_functions
    for old in losses[0], losses[-1]:
        with pytest.raises(RuntimeError, match="second time"):
            T.autograd.grad(old, model[0].weight)


def test_a_graph_that_saved_nothing_can_be_used_for_ever():
    x = leaf([1.0, 2.0])
    y = (x + 1).sum()
    for _ in range(100):
        y.backward()
    check(x.grad, [100, 100])


def test_only_what_a_needed_rule_reads_is_kept():
    w, h = leaf([1.0]), leaf([2.0]) * 3
    array = weakref.ref(h._array)
    out = h * const([2.0]) + w
    del h
    assert array() is None and out.requires_grad


def test_backward_releases_each_array_as_it_passes():
    x = leaf([1.0]) + 0
    y = x.exp().exp()
    late, seen = weakref.ref(y._array), []
    x.register_hook(lambda grad: seen.append(late()))
    total = y.sum()
    del y
    total.backward()
    assert seen == [None]


def test_a_failed_backward_leaves_the_gradients_alone():
    a, b, x = leaf([1.0]), leaf([1.0]), const([2.0])
    loss = (a * x + b).sum()
    x += 1
    with pytest.raises(RuntimeError):
        loss.backward()
    assert a.grad is None and b.grad is None and T.is_grad_enabled()


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize(
    "combine",
    [
        lambda a, b: a + b,
        lambda a, b: (a + b).T.exp(),
        lambda a, b: a.view(4) + b.view(4),
        lambda a, b: T.cat([a, b]),
        lambda a, b: T.stack([a, b]).sum(0),
        lambda a, b: (a + b)[0] * (a + b)[1],
    ],
)
def test_no_two_gradients_share_memory(combine, create_graph):
    a, b = leaf(np.ones((2, 2))), leaf(np.ones((2, 2)))
    middle = b.clone()
    middle.retain_grad()
    out = combine(a, middle)
    out.retain_grad()
    given = T.ones(out.shape)
    out.backward(given, create_graph=create_graph)
    grads = [a.grad, b.grad, middle.grad, out.grad, given]
    assert all(grad.is_contiguous() for grad in grads)
    for one, other in itertools.combinations(grads, 2):
        assert not np.shares_memory(one.detach().numpy(), other.detach().numpy())


def test_one_tensor_assigned_as_two_gradients_is_not_shared():
    a, b, start = leaf([1.0]), leaf([1.0]), T.zeros(1)
    a.grad = b.grad = start
    (a * 2 + b * 3).backward()
    assert a.grad is start
    check(a.grad, [2])
    check(b.grad, [3])


def test_a_hook_that_writes_into_its_gradient_affects_only_its_own_branch():
    a, b = leaf([1.0]), leaf([1.0])
    h = a + 0
    h.register_hook(lambda grad: grad.mul_(5))
    ((h + b) * 2).sum().backward()
    check(a.grad, [10])
    check(b.grad, [2])


def test_hooks_survive_freezing_and_can_be_removed():
    x, seen = leaf([1.0]), []
    handle = x.register_hook(lambda grad: seen.append(grad.item()))
    y = x * 2
    x.requires_grad_(False).requires_grad_(True)
    y.backward()
    handle.remove()
    (x * 3).backward()
    assert seen == [2]
    check(x.grad, [5])


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: (leaf([1.0, 2.0]) * 2).backward(), r"shape \(2,\).*sum\(\)"),
        (lambda: const(1.0).backward(), "requires_grad=True"),
        (lambda: (leaf([1.0, 2.0]) * 2).backward(T.ones(3)), r"\(2,\).*\(3,\)"),
        (lambda: T.tensor([1], requires_grad=True), r"\.float\(\)"),
        (lambda: leaf([1.0]).numpy(), r"detach\(\)"),
        (lambda: (leaf([1.0]) * 2).requires_grad_(False), r"detach\(\)"),
        (lambda: T.ones(2, 3) + T.ones(2), r"add.*\(2, 3\) and \(2,\)"),
        (lambda: T.ones(2, 3) @ T.ones(2, 3), r"matmul.*\(2, 3\) and \(2, 3\).*Transpose"),
        (lambda: nn.Linear(3, 1)(T.ones(5, 4)), r"linear.*3 features.*\(5, 4\)"),
        (lambda: nn.Linear(3, 1)(T.ones(5, 3).double()), r"linear.*float64.*\.float\(\)"),
        (lambda: T.ones(2, 3).T.view(6), "reshape"),
    ],
)
def test_errors_name_the_cause_and_the_fix(mistake, advice):
    with pytest.raises(RuntimeError, match=advice):
        mistake()


def test_reading_the_gradient_of_a_non_leaf_says_why_it_is_none():
    with pytest.warns(UserWarning, match="retain_grad"):
        assert (leaf(1.0) * 2).grad is None


def test_threads_can_add_to_one_gradient():
    w = T.zeros(200_000, requires_grad=True)
    threads = [
        threading.Thread(target=lambda: [(w * 1).sum().backward() for _ in range(100)])
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert w.grad.min() == 400


def test_gradients_may_be_separate_parts_of_one_buffer_but_never_the_same_part():
    a, b, c, d = (leaf([1.0]) for _ in range(4))
    flat = T.zeros(2)
    a.grad, b.grad, c.grad, d.grad = flat[:1], flat[1:], flat[:1], T.zeros(1)
    d.grad.data = b.grad.data
    (a + 2 * b + 4 * c + 8 * d).backward()
    assert [*flat.tolist(), c.grad.item(), d.grad.item()] == [1, 2, 4, 8]


def test_a_hook_that_fails_leaves_the_gradients_alone():
    a, b = leaf(1.0), leaf(2.0)
    b.register_hook(lambda grad: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        (a * b).backward()
    assert a.grad is None


def test_an_old_freed_result_can_still_be_used_as_a_constant():
    w, h = leaf(1.0), leaf(1.0)
    inner = w + 1
    old = inner * 3
    old.backward()
    for _ in range(100):
        (old * h).backward(inputs=[h])
    check(h.grad, 600)
    for target in w, inner:
        with pytest.raises(RuntimeError, match="second time"):
            T.autograd.grad(old + inner, target)


def test_a_gradient_passed_straight_through_is_a_tensor_of_its_own():
    x, v = leaf(1.0), leaf(2.0)
    (g,) = T.autograd.grad(x + 1, x, v, create_graph=True)
    g.retain_grad()
    (g * 3).backward()
    assert (g.grad.item(), v.grad.item()) == (3, 3)
