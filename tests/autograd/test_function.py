import gc
import math
import weakref

import pytest
from support import assert_agrees, check, leaf

import tinygrad_edu as T
from tinygrad_edu import nn
from tinygrad_edu.autograd import Function, GradcheckError, gradcheck, gradgradcheck
from tinygrad_edu.autograd.function import once_differentiable


def function(forward, backward, base=Function):
    return type(
        "Mine", (base,), dict(forward=staticmethod(forward), backward=staticmethod(backward))
    )


def double(*values):
    return T.tensor(values, dtype=T.float64, requires_grad=True)


class ExpAndProduct(Function):
    @staticmethod
    def forward(ctx, x, y):
        exp = x.exp()
        ctx.save_for_backward(x, y, exp)
        return exp, x * y, x.argmax(), "a note"

    @staticmethod
    def backward(ctx, grad_exp, grad_product, grad_index, grad_note):
        x, y, exp = ctx.saved_tensors
        return grad_exp * exp + grad_product * y, grad_product * x


def test_several_outputs_to_second_order():
    inputs = double(0.5, -1.0), double(2.0)
    exp, _, index, note = ExpAndProduct.apply(*inputs)
    assert (exp.grad_fn.name(), index.requires_grad, note) == (
        "ExpAndProductBackward",
        False,
        "a note",
    )
    assert gradcheck(ExpAndProduct.apply, inputs)
    assert gradgradcheck(ExpAndProduct.apply, inputs)
    assert gradgradcheck(lambda x, y: math.prod(ExpAndProduct.apply(x, y)[:2]), inputs)


def test_a_function_that_saves_its_output_makes_no_cycle():
    gc.disable()
    try:
        exp = ExpAndProduct.apply(double(1.0), double(2.0))[0]
        array = weakref.ref(exp._array)
        del exp
        assert array() is None
    finally:
        gc.enable()


def test_saved_tensors_are_freed_by_backward():
    exp = ExpAndProduct.apply(double(1.0), double(2.0))[0]
    exp.backward()
    with pytest.raises(RuntimeError, match="second time"):
        exp.backward()


def test_context_features_match_pytorch(torch):
    def program(F):
        seen = []

        def forward(ctx, x, y, scale=1):
            seen.append((ctx.needs_input_grad, F.is_grad_enabled()))
            constant = y * 2
            ctx.mark_dirty(x)
            ctx.mark_non_differentiable(constant)
            ctx.set_materialize_grads(False)
            return x.mul_(scale), constant, y + 1

        def backward(ctx, *grads):
            seen.append(grads)
            return grads[0] * 7, None, None

        w = F.ones(3, requires_grad=True)
        h = w * 2
        outputs = function(forward, backward, F.autograd.Function).apply(h, F.ones(1), 3)
        h.sum().backward()
        return seen, h, outputs, w.grad

    assert_agrees(torch, program)


def test_setup_context_and_returning_the_input_itself():
    class Reverse(Function):
        @staticmethod
        def forward(x, strength):
            return x

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.strength = inputs[1]

        @staticmethod
        def backward(ctx, grad):
            return -ctx.strength * grad, None

    x = leaf([1.0])
    Reverse.apply(x, 2).mul_(3).backward()
    assert x.is_leaf and x.item() == 1
    check(x.grad, [-6])


@pytest.mark.parametrize(
    ("backward", "error", "advice"),
    [
        (lambda ctx, grad: (grad, grad), RuntimeError, "2 gradients.*1 inputs"),
        (lambda ctx, grad: grad.sum(), RuntimeError, r"shape \(\).*shape \(2,\)"),
        (lambda ctx, grad: grad.numpy(), TypeError, "ndarray"),
    ],
)
def test_a_bad_result_from_backward_is_explained(backward, error, advice):
    with pytest.raises(error, match=advice):
        function(lambda ctx, x: x + 1, backward).apply(leaf([1.0, 2.0])).sum().backward()


def test_once_differentiable_refuses_a_second_derivative():
    triple = function(lambda ctx, x: x * 3, once_differentiable(lambda ctx, grad: grad * 3)).apply
    assert gradcheck(triple, double(1.0))
    with pytest.raises(RuntimeError, match="once_differentiable"):
        gradgradcheck(triple, double(1.0))


def test_a_failed_check_shows_the_input_the_element_and_both_values():
    wrong = function(
        lambda ctx, a, x: x * 3, lambda ctx, grad: (None, grad * T.tensor([3.0, 5.0]))
    ).apply
    with pytest.raises(GradcheckError) as caught:
        gradcheck(wrong, (double(0.0), double(0.25, 0.75)))
    for part in ["input 1", "input element [1]", "0.75", "gives           5", "give  3"]:
        assert part in str(caught.value)
    assert gradcheck(wrong, (double(0.0), double(0.25, 0.75)), raise_exception=False) is False


@pytest.mark.parametrize(
    "wrong",
    [
        lambda x: x.detach() * 2,
        function(lambda ctx, x: x * 2, lambda ctx, grad: T.full_like(grad, 2)).apply,
        function(lambda ctx, x: x * 2, lambda ctx, grad: grad * math.nan).apply,
        function(lambda ctx, x: x * 2, lambda ctx, grad: None).apply,
    ],
)
def test_gradcheck_catches(wrong):
    assert not gradcheck(wrong, double(1.0), raise_exception=False)


def test_gradcheck_reaches_a_models_parameters_and_leaves_everything_as_it_was():
    model, x = nn.Linear(2, 2).double(), T.ones(2, dtype=T.float64)
    before = model.weight.tolist()
    T.manual_seed(0)
    for checker in gradcheck, gradgradcheck:
        assert checker(lambda *_: model(x).tanh(), tuple(model.parameters()))
    assert model.weight.tolist() == before and model.weight.grad is None
    assert T.rand(1) == T.rand(1, generator=T.Generator().manual_seed(0))


@pytest.mark.parametrize("saved", [True, False])
def test_a_kept_output_is_the_real_output_in_second_derivatives(torch, saved):
    def program(F):
        def forward(ctx, x):
            y = x.exp()
            ctx.save_for_backward(y) if saved else setattr(ctx, "y", y)
            return y

        def backward(ctx, grad):
            return grad * (ctx.saved_tensors[0] if saved else ctx.y)

        x = F.ones(1, requires_grad=True)
        y = function(forward, backward, F.autograd.Function).apply(x)
        (slope,) = F.autograd.grad(y * y, x, create_graph=True)
        return F.autograd.grad(slope, [x, y])

    assert_agrees(torch, program)


def test_outputs_do_not_share_memory():
    x = leaf([1.0])
    a, b = function(lambda ctx, x: (x * 2,) * 2, lambda ctx, a, b: 2 * (a + b)).apply(x)
    a.mul_(3)
    b.backward()
    assert (b.item(), x.grad.item()) == (2, 2)
