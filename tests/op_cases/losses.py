from hypothesis import strategies as st

from tinygrad_edu.nn import functional as F

from .strategies import (
    case,
    full_shapes,
    shapes,
    values,
)


@case("mse_loss", "binary_cross_entropy", "binary_cross_entropy_with_logits")
def _(draw, name):
    reduction = draw(st.sampled_from(["mean", "sum", "none"]))
    shape = draw(full_shapes if reduction == "mean" else shapes)
    x = values(draw, shape, *((0.1, 0.9) if name == "binary_cross_entropy" else (-3, 3)))
    return (lambda x, y: getattr(F, name)(x, y, reduction=reduction)), [
        x,
        values(draw, shape, 0, 1),
    ]
