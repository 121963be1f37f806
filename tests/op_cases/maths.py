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
    indexable,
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


@case("clamp")
def _(draw, name):
    low, high = draw(st.sampled_from([(-1, 1), (-0.5, 0.7), (1, -1)]))
    return (lambda x: x.clamp(low + 1e-3, high + 1e-3)), [values(draw, draw(shapes))]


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
    a, b = draw(both.filter(lambda x: x.result_shape)).input_shapes  # Two vectors go to `dot`.
    return T.matmul, [values(draw, a), values(draw, b)]


@case("dot")
def _(draw, name):
    shape = (draw(sides),)
    return T.dot, [values(draw, shape), values(draw, shape)]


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


DOMAINS = {
    (-2, 2): "expm1 exp2 atan sinh cosh asinh",
    (-4, 4): "erf erfc",
    (0.3, 2): "rsqrt reciprocal log1p log2 log10",
    (-0.9, 0.9): "tan asin acos atanh erfinv",
    (0.1, 0.9): "logit ndtri entr",
    (1.2, 20): "acosh lgamma root",
}
DOMAINS = {name: domain for domain, names in DOMAINS.items() for name in names.split()}


@case(*DOMAINS)
def _(draw, name):
    return OPS[name], [values(draw, draw(shapes), *DOMAINS[name])]


@case("polygamma")
def _(draw, name):
    n, (low, high) = draw(st.integers(0, 2)), draw(st.sampled_from([(0.5, 5), (-1.8, -1.2)]))
    return (lambda x: T.polygamma(n, x)), [values(draw, draw(shapes), low, high)]


@case("floor", "ceil", "trunc", "round")
def _(draw, name):
    return getattr(T, name), [values(draw, draw(shapes), 1.1, 1.4)]


@case("floor_divide", "trunc_divide", "remainder", "fmod")
def _(draw, name):
    a, b = broadcastable(draw, 2)
    side = draw(st.sampled_from([-1, 1]))  # The quotient stays between 2 and 3 in size.
    return OPS[name], [side * values(draw, a, 2.3, 2.9), values(draw, b, 1, 1.1)]


@case("atan2", "hypot", "logaddexp", "xlogy", "copysign", "nextafter")
def _(draw, name):
    a, b = broadcastable(draw, 2)
    x, y = values(draw, a), values(draw, b, low=0.3)
    if name != "nextafter" and draw(st.booleans()):
        return (lambda x: getattr(T, name)(x, 1.5)), [x]
    return getattr(T, name), [x, y]


@case("lerp")
def _(draw, name):
    return T.lerp, [values(draw, shape) for shape in broadcastable(draw, 3)]


def one_dim_of(draw, shape):
    return draw(st.integers(-1, max(len(shape) - 1, 0)))


@case("softmax", "log_softmax", "cumsum", "cumprod", "prod", "logcumsumexp")
def _(draw, name):
    shape = draw(shapes | st.just((6,)))
    dim, x = one_dim_of(draw, shape), values(draw, shape)
    if "prod" in name:  # Zeros are where dividing by the input would fail.
        x = np.where(mask(draw, shape).numpy(), 0, x)
    return (lambda x: getattr(T, name)(x, dim)), [x]


@case("delayed")
def _(draw, name):
    steps = draw(st.sampled_from([-4, -1, 1, 2]))
    return (lambda x: OPS[name](x, 0, steps, 1)), [values(draw, draw(shapes))]


@case("logsumexp", "var", "norm")
def _(draw, name):
    shape = draw(full_shapes)
    options = {"dim": dims_of(draw, shape), "keepdim": draw(st.booleans())}
    if name == "norm":
        options["p"] = draw(st.sampled_from([0, 1, 2, 3, 0.5, -1]))
    elif name == "var":
        options["correction"] = draw(st.sampled_from([0, 0.5]))
    return (lambda x: getattr(T, name)(x, **options)), [values(draw, shape)]


@case("median")
def _(draw, name):
    return T.median, [values(draw, draw(full_shapes))]


def matrix(draw, rows=None, columns=None):
    """One matrix or two, whose singular values stay clear of zero and of each other."""
    rows = rows or draw(st.integers(1, 3))
    shape = (*draw(st.sampled_from([(), (2,)])), rows, columns or rows)
    return values(draw, shape, -0.25, 0.25) + np.eye(*shape[-2:]) * np.arange(1, 2 * shape[-1], 2)


SQUARE = {
    "det": T.det,
    "cofactors": OPS["cofactors"],
    "log_abs_det": T.logdet,
    "cholesky": lambda a: T.linalg.cholesky(a + a.mT),
    "eigh": lambda a: OPS["eigh"](a + a.mT, "L").square(),  # A vector's sign is arbitrary.
}


def widely(function):
    """Linear algebra does not mix dtypes."""
    return lambda *inputs: function(*[x.double() for x in inputs])


@case(*SQUARE)
def _(draw, name):
    return widely(SQUARE[name]), [matrix(draw)]


@case("solved")
def _(draw, name):
    a = matrix(draw)
    return widely(T.linalg.solve), [a, matrix(draw, a.shape[-1], draw(st.integers(1, 3)))]


@case("svd", "qr", "pinv")
def _(draw, name):
    def function(a):
        if name == "pinv":
            return T.linalg.pinv(a)
        factors = T.linalg.svd(a, False) if name == "svd" else T.linalg.qr(a)
        return T.cat([x.flatten() for x in factors]).square()

    return widely(function), [matrix(draw, columns=draw(st.integers(1, 3)))]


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


@case("logical_and", "logical_or", "logical_xor", "isin")
def _(draw, name):
    return getattr(T, name), [values(draw, shape) for shape in broadcastable(draw, 2)]


@case("logical_not", "isposinf", "isneginf", "isreal", "signbit")
def _(draw, name):
    return getattr(T, name), [values(draw, draw(shapes))]


@case("bitwise_left_shift", "bitwise_right_shift", "gcd", "lcm")
def _(draw, name):
    return (lambda x: getattr(T, name)(x.long(), 2)), [values(draw, draw(shapes), high=20)]


@case("searchsorted")
def _(draw, name):
    return T.searchsorted, [np.sort(values(draw, (2, draw(sides)))), values(draw, (2, 3))]


@case("det_sign")
def _(draw, name):
    return OPS[name], [matrix(draw)]


FINDERS = {
    "ranking": lambda x, dim: x.sort(dim).values,
    "kth_index": lambda x, dim: x.kthvalue(1, dim).values,
    "median_index": lambda x, dim: x.median(dim).values,
    "mode_index": lambda x, dim: x.mode(dim).values,
    "record_holders": lambda x, dim: x.cummax(dim).values,
    "are_fractions": lambda x, dim: x.quantile(0.3, dim),
}


@case(*FINDERS)
def _(draw, name):
    shape = draw(indexable)
    dim = one_dim_of(draw, shape)
    return (lambda x: FINDERS[name](x, dim)), [values(draw, shape)]
