import math

import pytest
from support import assert_agrees, check, leaf

from tinygrad_edu import nn

LINES = """
clip_grad_norm_(p, 0.5); clip_grad_norm_(p, 100); clip_grad_norm_(p[0], 0.5, 1)
clip_grad_norm_([], 1); clip_grad_norm_(iter(p), 0.1, 'inf'); clip_grad_norm(p, 0.5, 3)
clip_grad_value_(p, 0.3); get_total_norm([x.grad for x in p[:2]]); parameters_to_vector(p)
vector_to_parameters(F.ones(3), p); vector_to_parameters(F.arange(10.0), iter(p))
clip_grad_norm_(p, F.tensor(0.5))
"""


@pytest.mark.parametrize("source", [s.strip() for s in LINES.replace("\n", ";").split(";") if s])
def test_same_as_pytorch(torch, source):
    def program(F):
        p = [F.randn(shape, requires_grad=True) for shape in [(2, 3), (), (3,)]]
        (p[0] * p[1]).sum().backward()
        return eval(source, dict(vars(F.nn.utils), F=F, p=p)), p, [x.grad for x in p]

    assert_agrees(torch, program)


def test_clip_grad_norm_takes_a_generator_and_returns_the_joint_norm_before_clipping():
    a, b = leaf([1.0]), leaf([1.0])
    (a * 6 + b * 8).sum().backward()
    check(nn.utils.clip_grad_norm_((p for p in (a, b)), max_norm=2.0), 10)
    check(a.grad, [1.2])
    check(b.grad, [1.6])


def test_an_infinite_norm_can_be_an_error():
    w = leaf(1.0)
    (w * math.inf).backward()
    with pytest.raises(RuntimeError, match="norm is inf"):
        nn.utils.clip_grad_norm_(w, 1, error_if_nonfinite=True)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("weight_norm", {}),
        ("weight_norm", dict(dim=None)),
        ("weight_norm", dict(name="bias")),
        ("spectral_norm", {}),
        ("spectral_norm", dict(n_power_iterations=3)),
    ],
)
@pytest.mark.parametrize("kind", ["Conv1d", "ConvTranspose1d"])
def test_weight_norms_match_pytorch(torch, kind, name, options):
    def program(F):
        layer = getattr(F.nn.utils, name)(getattr(F.nn, kind)(2, 3, 2).double(), **options)
        x, optimizer = F.rand(4, 2, 5).double(), F.optim.SGD(layer.parameters(), 0.1)
        for _ in range(3):
            optimizer.zero_grad()
            (layer(x).sin() * layer(-x)).mean().backward()
            optimizer.step()
        state, y = dict(layer.state_dict()), layer.eval()(x)
        getattr(F.nn.utils, f"remove_{name}")(layer, options.get("name", "weight"))
        return state, y, layer.state_dict(), layer(x)

    assert_agrees(torch, program)
