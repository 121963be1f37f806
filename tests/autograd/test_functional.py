import pytest
from support import assert_agrees, check, const, leaf

import tinygrad_edu as T


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize(
    "source",
    [
        "A.jacobian(lambda x: (x @ y).tanh(), x, **options)",
        "A.jacobian(pair, (x, y), **options)",
        "A.jacobian(pair, (x, y), vectorize=True)",
        "A.hessian(lambda x: (x**3).sum(), x, **options)",
        "A.hessian(scalar, (x, y), **options)",
        "A.vjp(pair, (x, y), (F.ones(2), y), **options)",
        "A.vjp(scalar, (x, y), **options)",
        "A.jvp(pair, (x, y), (x.detach(), y), **options)",
        "A.jvp(F.exp, y[0], **options)",
        "A.vhp(scalar, (x, y), (x.detach(), y), **options)",
        "A.hvp(scalar, (x, y), (x.detach(), y), **options)",
        "A.jacobian(pair, (x, y), strict=True)",
        "A.hessian(F.exp, x)",
        "A.vjp(F.exp, x)",
        "A.jvp(F.exp, x, y)",
        "A.jacobian(F.exp, [x])",
    ],
)
def test_same_as_pytorch(torch, source, create_graph):
    def program(F):
        A, options = F.autograd.functional, dict(create_graph=create_graph)
        x, y = F.randn(2, 3, requires_grad=True), F.randn(3)
        pair, scalar = lambda x, y: ((x @ y).sin(), y * y), lambda x, y: (x @ y).exp().sum()
        return eval(source, locals())

    assert_agrees(torch, program)


def test_a_hessian_by_hand():
    result = T.autograd.functional.hessian(lambda v: v[0] ** 2 * v[1], const([3.0, 5.0]))
    check(result, [[10, 6], [6, 0]])


def test_variable_is_a_detached_tensor():
    x = T.autograd.Variable(leaf([1.0]) * 2, requires_grad=True)
    assert x.is_leaf and x.requires_grad and isinstance(T.ones(1), T.autograd.Variable)
