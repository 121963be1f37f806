import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tinygrad_edu as T
from tinygrad_edu.core.op import OPS

from .strategies import (
    advanced_key,
    basic_key,
    broadcastable,
    case,
    indexable,
    mask,
    shapes,
    sides,
    values,
)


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


matrices = hnp.array_shapes(min_dims=2, max_dims=3, min_side=0, max_side=3)


def shape_and_dim(draw):
    shape = draw(indexable)
    return shape, draw(st.integers(0, len(shape) - 1))


def positions(draw, size, shape):
    return T.tensor(draw(hnp.arrays(np.int64, shape, elements=st.integers(0, size - 1))))


@case("stack")
def _(draw, name):
    shape = draw(shapes)
    dim = draw(st.integers(0, len(shape)))
    return (lambda a, b: T.stack([a, b, a], dim)), [values(draw, shape), values(draw, shape)]


@case("gather", "index_select")
def _(draw, name):
    shape, dim = shape_and_dim(draw)
    size = [draw(st.integers(1, 4 if d == dim else n)) for d, n in enumerate(shape)]
    index = positions(draw, shape[dim], tuple(size) if name == "gather" else draw(sides))
    return (lambda x: getattr(x, name)(dim, index)), [values(draw, shape)]


@case("checked", "combine")
def _(draw, name):
    shape, dim = shape_and_dim(draw)
    index, include_self = positions(draw, shape[dim], shape), draw(st.booleans())
    reduce = draw(st.sampled_from(["sum", "mean", "prod", "amax", "amin"]))

    def scattered(x, src):
        return x.scatter_reduce(dim, index, src.to(x.dtype), reduce, include_self=include_self)

    return scattered, list(values(draw, (2, *shape)))


@case("nonzero", "ensure")
def _(draw, name):
    shape = draw(indexable)
    where = mask(draw, shape)
    if name == "ensure":
        return (lambda x: OPS[name](x == x, "NaN")), [values(draw, shape)]
    return (lambda x: x[where.nonzero(as_tuple=True)]), [values(draw, shape)]


@case("runs")
def _(draw, name):
    shape, dim = shape_and_dim(draw)
    counts = positions(draw, 3, shape[dim])
    return (lambda x: x.repeat_interleave(counts, dim)), [values(draw, shape)]


@case("flip")
def _(draw, name):
    shape = draw(indexable)
    dims = draw(hnp.valid_tuple_axes(len(shape)))
    return (lambda x: x.flip(dims)), [values(draw, shape)]


@case("repeat")
def _(draw, name):
    shape = draw(shapes)
    counts = draw(st.lists(st.integers(0, 2), min_size=len(shape), max_size=3))
    return (lambda x: x.repeat(counts)), [values(draw, shape)]


@case("triangle", "diagonal")
def _(draw, name):
    function = T.diagonal if name == "diagonal" else draw(st.sampled_from([T.tril, T.triu]))
    offset = draw(st.integers(-3, 3))
    return (lambda x: function(x, offset)), [values(draw, draw(matrices))]


@case("windows")
def _(draw, name):
    shape, dim = shape_and_dim(draw)
    size, step = draw(st.integers(0, shape[dim])), draw(st.integers(1, 3))
    return (lambda x: x.unfold(dim, size, step)), [values(draw, shape)]


@case("pad")
def _(draw, name):
    shape = draw(hnp.array_shapes(min_dims=1, max_dims=2, min_side=2, max_side=3))
    amounts = [draw(st.integers(-1, 1)) for _ in range(2 * len(shape))]
    return (lambda x: T.nn.functional.pad(x, amounts, value=0.5)), [values(draw, shape)]


@case("overwritten")
def _(draw, name):
    index = T.tensor(draw(st.lists(st.integers(-3, 2), min_size=1, max_size=5)))
    return (lambda x: OPS[name](tuple(x.shape), index)), [values(draw, (3, draw(sides)))]


@case("draw")
def _(draw, name):
    # Chances of 0 and 1 give the same result whatever is drawn.
    return (lambda x: T.empty(x.shape, dtype=T.bool).bernoulli_((x > 0).double())), [
        values(draw, draw(shapes))
    ]


@case("strided")
def _(draw, name):
    x = values(draw, draw(hnp.array_shapes(max_dims=3, max_side=3)))
    part = T.tensor(x)[..., draw(st.integers(0, x.shape[-1] - 1)) :: 2].transpose(0, -1)
    layout = T.tensor(x).stride(), tuple(part.shape), part.stride(), part.storage_offset()
    return (lambda x: OPS[name](x, *layout)), [x]
