import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tinygrad_edu as T
from tinygrad_edu.core.op import OPS
from tinygrad_edu.nn import functional as F

from .strategies import (
    SIDES,
    broadcastable,
    case,
    dims_of,
    full_shapes,
    mask,
    shapes,
    sides,
    values,
)


@case("exp", "sin", "cos", "tanh", "sigmoid", "relu", "sign", "abs", "neg")
def _(draw, name):
    return getattr(T, name), [values(draw, draw(shapes))]


@case("log", "sqrt")
def _(draw, name):
    return getattr(T, name), [values(draw, draw(shapes), low=0.3)]


@case("add", "sub", "mul", "div", "maximum", "minimum", "pow")
def _(draw, name):
    a, b = broadcastable(draw, 2)
    x, y = values(draw, a, low=0.3 if name == "pow" else -2), values(draw, b)
    y = y + np.sign(y) / 2 if name == "div" else y + 1e-3
    if name in ("add", "sub", "mul", "div", "pow") and draw(st.booleans()):
        return (lambda y: getattr(T, name)(1.5, y)), [y]
    return getattr(T, name), [x, y]


@case("at_least", "at_most")
def _(draw, name):
    x, y = (values(draw, shape) for shape in broadcastable(draw, 2))
    return (lambda x, y: x.clamp(y, None) if name == "at_least" else x.clamp(max=y)), [x, y + 1e-3]


@case("power")
def _(draw, name):
    exponent = draw(st.sampled_from([0, 1, 2, 3, 4, 5, -1, -2, 0.5, -0.5, 2.5]))
    low = -2 if exponent in range(6) else 0.5
    return (lambda x: x**exponent), [values(draw, draw(shapes), low=low)]


@case("choose")
def _(draw, name):
    a, b, c = broadcastable(draw, 3)
    condition = mask(draw, c)
    return (lambda x, y: T.where(condition, x, y)), [values(draw, a), values(draw, b)]


@case("only_where")
def _(draw, name):
    a, b = broadcastable(draw, 2)
    keep = mask(draw, b)
    return (lambda x: OPS[name](x, keep)), [values(draw, a)]


@case("where_positive")
def _(draw, name):
    shape = draw(shapes)
    return (lambda x, y: OPS[name](x, y.relu())), [values(draw, shape), values(draw, shape)]


@case("matmul")
def _(draw, name):
    both = hnp.mutually_broadcastable_shapes(
        signature=np.matmul.signature, max_dims=2, min_side=0, max_side=2
    )
    return T.matmul, [values(draw, shape) for shape in draw(both).input_shapes]


@case("linear")
def _(draw, name):
    batch, n, m = draw(hnp.array_shapes(min_dims=0, max_dims=2, **SIDES)), draw(sides), draw(sides)
    return F.linear, [values(draw, shape) for shape in [(*batch, n), (m, n), (m,)]]


@case("sum_rows")
def _(draw, name):
    return OPS[name], [values(draw, (draw(sides), draw(sides)))]


@case("sum", "mean", "amax", "amin")
def _(draw, name):
    shape = draw(shapes if name == "sum" else full_shapes)
    dim, keepdim = dims_of(draw, shape), draw(st.booleans())
    return (lambda x: getattr(x, name)(dim, keepdim)), [values(draw, shape)]


# These give bools or integers. Their check is that no gradient is recorded for them.


@case("eq", "ne", "lt", "le", "gt", "ge", "isclose")
def _(draw, name):
    return getattr(T, name), [values(draw, shape) for shape in broadcastable(draw, 2)]


@case("isnan", "isinf", "isfinite", "all", "any", "argmax", "argmin")
def _(draw, name):
    return getattr(T, name), [values(draw, draw(full_shapes))]


@case("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not")
def _(draw, name):
    arrays = [values(draw, shape) for shape in broadcastable(draw, 1 if "not" in name else 2)]
    return (lambda *xs: getattr(T, name)(*[x > 0 for x in xs])), arrays
