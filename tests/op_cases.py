"""For each op, a way to draw calls of it. Every op in `OPS` needs an entry in `CASES`.

A case draws (function, arrays). The function reaches the op through the public API where it can.
"""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tinygrad_edu as T
from tinygrad_edu.core.op import OPS
from tinygrad_edu.nn import functional as F

SIDES = dict(min_side=0, max_side=3)
shapes = hnp.array_shapes(min_dims=0, max_dims=3, **SIDES)
full_shapes = hnp.array_shapes(min_dims=0, max_dims=3, min_side=1, max_side=3)
sides = st.integers(0, 3)

CASES = {}


def case(*names):
    def register(build):
        for name in names:
            CASES[name] = st.composite(build)(name)
        return build

    return register


def values(draw, shape, low=-2.0, high=2.0):
    """Floats that stay clear of zero and of each other, where kinks would spoil a difference."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    size = int(np.prod(shape))
    cells = rng.permutation(2 * size + 2)[:size] + rng.uniform(0.2, 0.8, size)
    return (low + (high - low) * cells / (2 * size + 2)).reshape(shape)


def broadcastable(draw, count):
    return draw(
        hnp.mutually_broadcastable_shapes(num_shapes=count, max_dims=3, **SIDES)
    ).input_shapes


def mask(draw, shape):
    return T.tensor(draw(hnp.arrays(bool, shape)))


def dims_of(draw, shape):
    some = hnp.valid_tuple_axes(len(shape), min_size=1) if shape else st.just(0)
    return draw(st.none() | some)


def basic_key(draw, shape):
    key = draw(hnp.basic_indices(shape, allow_newaxis=True))
    key = key if isinstance(key, tuple) else (key,)
    return tuple(
        slice(k.stop, k.start, -k.step) if type(k) is slice and (k.step or 1) < 0 else k
        for k in key
    )


def advanced_key(draw, shape):
    """Masks, or index tensors with repeats and negatives, mixed with slices."""
    if draw(st.booleans()):
        start = draw(st.integers(0, len(shape) - 1))
        return (*[slice(None)] * start, mask(draw, shape[start : draw(st.integers(start + 1, 3))]))
    sizes = hnp.array_shapes(max_dims=2, **SIDES)
    key = [T.tensor(k) for k in draw(hnp.integer_array_indices(shape, result_shape=sizes))]
    for d in draw(st.sets(st.integers(0, len(shape) - 1), max_size=len(shape) - 1)):
        key[d] = draw(st.sampled_from([slice(None), slice(1, None), 0]))
    return tuple(key)


indexable = hnp.array_shapes(min_dims=1, max_dims=3, min_side=1, max_side=3)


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


@case("broadcast", "sum_to")
def _(draw, name):
    small, other = broadcastable(draw, 2)
    large = np.broadcast_shapes(small, other)
    if name == "broadcast":
        return (lambda x: x.expand(large)), [values(draw, small)]
    return (lambda x: OPS[name](x, small)), [values(draw, large)]


@case("copy")
def _(draw, name):
    return T.clone, [values(draw, draw(shapes))]


@case("cast")
def _(draw, name):
    # A narrower type would round the nudge away.
    return (lambda x: OPS[name](x, np.dtype("float64"))), [values(draw, draw(shapes))]


@case("view")
def _(draw, name):
    shape = draw(shapes)
    size = draw(st.sampled_from([(int(np.prod(shape)),), (1, *shape[::-1])]))
    return (lambda x: x.reshape(size)), [values(draw, shape)]


@case("permute")
def _(draw, name):
    shape = draw(shapes)
    order = draw(st.permutations(range(len(shape))))
    return (lambda x: x.permute(order)), [values(draw, shape)]


@case("cat")
def _(draw, name):
    shape = draw(hnp.array_shapes(min_dims=1, max_dims=3, min_side=0, max_side=2))
    dim = draw(st.integers(0, len(shape) - 1))
    sizes = draw(st.lists(sides, min_size=1, max_size=3))
    parts = [values(draw, (*shape[:dim], size, *shape[dim + 1 :])) for size in sizes]
    return (lambda *parts: T.cat([*parts, parts[0]], dim)), parts


@case("pick", "take")
def _(draw, name):
    shape = draw(shapes if name == "pick" else indexable)
    key = (basic_key if name == "pick" else advanced_key)(draw, shape)
    return (lambda x: x[key]), [values(draw, shape)]


@case("put")
def _(draw, name):
    shape = draw(indexable)
    key = draw(st.sampled_from([basic_key, advanced_key]))(draw, shape)
    place = T.zeros(shape)[key].shape

    def write(x, value):
        x = x.clone()
        x[key] = value
        return x * x

    return write, [values(draw, shape), values(draw, place[draw(st.integers(0, len(place))) :])]


@case("add_at")
def _(draw, name):
    index = T.tensor(draw(st.lists(st.integers(-3, 2), max_size=4)), dtype=T.long)
    arrays = [values(draw, (3, 2)), values(draw, (len(index), 2))]
    return (lambda x, value: OPS[name](value, x.clone(), index)), arrays


@case("mse_loss", "binary_cross_entropy", "binary_cross_entropy_with_logits")
def _(draw, name):
    reduction = draw(st.sampled_from(["mean", "sum", "none"]))
    shape = draw(full_shapes if reduction == "mean" else shapes)
    x = values(draw, shape, *((0.1, 0.9) if name == "binary_cross_entropy" else (-3, 3)))
    return (lambda x, y: getattr(F, name)(x, y, reduction=reduction)), [
        x,
        values(draw, shape, 0, 1),
    ]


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
