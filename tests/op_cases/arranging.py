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
