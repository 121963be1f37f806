import itertools
import math
import threading

import pytest
from support import assert_agrees, check, const, leaf

import tinygrad_edu as T


def test_no_grad_in_one_thread_does_not_reach_another():
    x, seen = leaf([1.0]), []
    with T.no_grad():
        worker = threading.Thread(target=lambda: seen.append((x * 2).requires_grad))
        worker.start()
        worker.join()
        seen.append((x * 2).requires_grad)
    assert seen == [True, False]


def test_grad_mode_is_restored_when_a_no_grad_function_raises():
    x = leaf([1.0])

    @T.no_grad()
    def fails():
        assert not (x + 1).requires_grad
        raise KeyError

    with pytest.raises(KeyError):
        fails()
    assert (x + 1).requires_grad


def test_create_graph_gives_second_and_third_derivatives():
    x = leaf(2.0)
    (first,) = T.autograd.grad(x**4, x, create_graph=True)
    (second,) = T.autograd.grad(first, x, create_graph=True)
    (third,) = T.autograd.grad(second, x)
    assert [first.item(), second.item(), third.item()] == [32, 48, 48]
    assert x.grad is None


def test_hook_runs_once_on_the_total_gradient_and_can_replace_it():
    x, seen = leaf([1.0, 2.0]), []
    h = x * 3

    def halve(grad):
        seen.append(grad.tolist())
        return grad / 2

    h.register_hook(halve)
    (h * 4 + h * 6).sum().backward()
    assert seen == [[10, 10]]
    check(x.grad, [15, 15])


def test_custom_function_uses_its_own_backward_and_accepts_plain_arguments():
    class Cap(T.autograd.Function):
        @staticmethod
        def forward(ctx, x, limit):
            ctx.save_for_backward(x)
            return x.clamp(max=limit)

        @staticmethod
        def backward(ctx, grad):
            (x,) = ctx.saved_tensors
            return grad * x, None

    x = leaf([0.5, 4.0])
    y = Cap.apply(x, 1.0)
    (y * 2).sum().backward()
    check(y, [0.5, 1])
    check(x.grad, [1, 8])


def test_grad_skips_what_does_not_lead_to_the_inputs():
    w, x = leaf([2.0]), leaf([3.0])
    h = x.exp()
    h.sum().backward()  # Frees the graph below h.
    check(T.autograd.grad(h * w, w)[0], [math.exp(3)])
    check(T.autograd.grad(h * w, h)[0], [2])
    assert w.grad is None


def test_backward_with_inputs_fills_only_those():
    a, b = leaf(2.0), leaf(3.0)
    h = a * b
    (h * h).backward(inputs=[a, h])
    assert (a.grad.item(), h.grad.item(), b.grad) == (36, 12, None)


def test_an_unused_input_is_an_error_unless_allowed():
    a, b = leaf(2.0), leaf([3.0])
    with pytest.raises(RuntimeError, match=r"input 1.*allow_unused"):
        T.autograd.grad(a + 1, [a, b])
    assert T.autograd.grad(a + 1, [a, b], allow_unused=True)[1] is None
    check(T.autograd.grad(a + 1, [a, b], materialize_grads=True)[1], [0])


def test_several_outputs_add_up_even_if_one_feeds_another():
    x = leaf(2.0)
    y = x * x
    T.autograd.backward([y, y * 3, y], [None, const(2.0), None])
    check(x.grad, 4 * 8)


def test_the_sixth_derivative_of_a_composite():
    x = T.tensor(0.5, dtype=T.float64, requires_grad=True)
    y = (2 * x).exp().unsqueeze(0)[[0, 0]].mean()
    for _ in range(6):
        (y,) = T.autograd.grad(y, x, create_graph=True)
    check(y, 64 * math.e)


def test_backward_with_create_graph_leaves_a_differentiable_grad():
    x = leaf(2.0)
    (x**3).backward(create_graph=True)
    first, x.grad = x.grad, None
    first.backward()
    check(x.grad, 12)


def test_modes_nest_as_in_pytorch(torch):
    def program(F):
        x, seen = F.ones(1, requires_grad=True), []

        def look():
            seen.append(((x * 2).requires_grad, F.is_inference_mode_enabled()))

        @F.no_grad
        def items():
            yield look()
            yield look()

        for outer, inner in itertools.product(
            [F.no_grad, F.enable_grad, F.inference_mode], repeat=2
        ):
            with outer():
                inner()(look)()
                look()
        for _ in items():
            look()
        switched_off = F.set_grad_enabled(False)(look)
        look()
        switched_off()
        F.set_grad_enabled(False)
        look()
        with F.set_grad_enabled(True):
            look()
        look()
        F.set_grad_enabled(True)
        return seen

    assert_agrees(torch, program)


def test_threads_train_their_own_models_at_once():
    def train(results, i):
        w = leaf(float(i))
        for _ in range(200):
            with T.no_grad():
                w + 1
            (w * w).backward()
        results[i] = w.grad.item()

    results = {}
    threads = [threading.Thread(target=train, args=(results, i)) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {i: 400 * i for i in range(4)}
