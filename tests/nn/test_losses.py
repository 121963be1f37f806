import math

import pytest
from support import assert_agrees, check, const, leaf

import tinygrad_edu as T
from tinygrad_edu import nn
from tinygrad_edu.nn import functional as F


def test_bce_with_logits_is_right_at_zero_and_at_huge_logits():
    z = leaf([0.0, 300.0, -300.0])
    loss = F.binary_cross_entropy_with_logits(z, const([1.0, 0.0, 0.0]), reduction="none")
    loss.sum().backward()
    check(loss, [math.log(2), 300, 0])
    check(z.grad, [-0.5, 1, 0])


LOSSES = [F.mse_loss, F.binary_cross_entropy, F.binary_cross_entropy_with_logits]


@pytest.mark.parametrize("loss", [*LOSSES, nn.MSELoss(), nn.BCELoss(), nn.BCEWithLogitsLoss()])
@pytest.mark.parametrize(
    ("prediction", "target", "fix"),
    [
        ((4, 1), (4,), r"\(4, 4\).*target.unsqueeze\(1\)"),
        ((4,), (4, 1), r"\(4, 4\).*target.squeeze\(1\)"),
        ((4, 1), (1, 4), "transpose"),
        ((4, 1), (4, 3), "one output per target column"),
        ((4, 2), (4, 3), "do not match"),
    ],
)
def test_a_target_that_would_enlarge_the_prediction_is_refused(loss, prediction, target, fix):
    for kind in RuntimeError, ValueError:
        with pytest.raises(kind, match=fix):
            loss(T.rand(prediction), T.rand(target))


def test_a_weight_that_would_enlarge_the_prediction_is_refused():
    with pytest.raises(RuntimeError, match=r"weight.unsqueeze\(1\)"):
        F.binary_cross_entropy(T.rand(4, 1), T.rand(4, 1), T.rand(4))


def test_a_target_that_fits_inside_the_prediction_is_allowed():
    check(F.mse_loss(const([[3.0]]), const([1.0])), 4)
    with pytest.warns(UserWarning, match="repeated"):
        check(F.mse_loss(const([1.0, 3.0]), const(0.0)), 5)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none", "average"])
@pytest.mark.parametrize(
    ("name", "extras"),
    [
        ("mse_loss", []),
        ("mse_loss", ["weight"]),
        ("binary_cross_entropy", []),
        ("binary_cross_entropy", ["weight"]),
        ("binary_cross_entropy_with_logits", []),
        ("binary_cross_entropy_with_logits", ["weight", "pos_weight"]),
    ],
)
def test_losses_match_pytorch(torch, name, extras, reduction):
    def program(F):
        x = F.tensor([[0.0, 1.0, 0.3], [1e-30, 1.0, 0.0]], requires_grad=True)
        y = F.tensor([[0.0, 1.0, 0.6], [1.0, 0.0, 1.0]])
        options = {option: F.rand(2, 3) for option in extras}
        loss = getattr(F.nn.functional, name)(x, y, reduction=reduction, **options)
        loss.sum().backward()
        return loss, x.grad

    assert_agrees(torch, program)


@pytest.mark.parametrize(
    ("p", "target", "advice"),
    [(1.5, 1.0, "sigmoid"), (-0.1, 1.0, "sigmoid"), (math.nan, 1.0, "NaN"), (0.5, -1.0, "0 and 1")],
)
def test_bce_refuses_what_is_not_a_probability(p, target, advice):
    with pytest.raises(RuntimeError, match=advice):
        F.binary_cross_entropy(const([0.5, p]), const([0.0, target]))
