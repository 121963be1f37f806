"""Cases for the losses, the activations and the lookups."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tinygrad_edu as T
from tinygrad_edu.nn import functional as F
from tinygrad_edu.ops import activations, lookup, losses

from .strategies import broadcastable, case, full_shapes, mask, shapes, sides, values

reductions = st.sampled_from(["mean", "sum", "none"])


def indices(draw, shape, count):
    return T.tensor(draw(hnp.arrays(np.int64, shape, elements=st.integers(0, count - 1))))


@case("mse_loss", "binary_cross_entropy", "binary_cross_entropy_with_logits", "huber_loss")
def _(draw, name):
    reduction = draw(reductions)
    shape = draw(full_shapes if reduction == "mean" else shapes)
    x = values(draw, shape, *((0.1, 0.9) if name == "binary_cross_entropy" else (-3, 3)))
    return (lambda x, y: getattr(F, name)(x, y, reduction=reduction)), [
        x,
        values(draw, shape, 0, 1),
    ]


@case("nll_loss", "nll_spread")
def _(draw, name):
    shape = draw(hnp.array_shapes(min_dims=2, max_dims=4, max_side=3))
    target, reduction = indices(draw, shape[:1] + shape[2:], shape[1]), draw(reductions)
    ignored = draw(st.sampled_from([-100, target.flatten()[0].item() + 1]))
    weight = draw(st.none() | st.just(T.tensor(values(draw, shape[1:2], 0.5, 2))))
    options = target, weight, ignored, reduction
    if name == "nll_loss":
        return (lambda x: losses.nll_loss(x, *options, name)), [values(draw, shape)]
    share = values(draw, target.shape if reduction == "none" else ())
    return (lambda x: losses._nll_spread(x, *options, shape)), [share]


@case("usable_variance")
def _(draw, name):
    return (lambda x: losses.usable_variance(x, 1e-6)), [values(draw, draw(shapes), 0.5, 2)]


@case("leaky")
def _(draw, name):
    x, slope, kept = broadcastable(draw, 3)
    kept = mask(draw, kept)
    return (lambda x, s: activations.leaky(x, s, kept)), [values(draw, x), values(draw, slope)]


ACTIVATIONS = {
    "hardtanh": lambda x: F.hardtanh(x, -1.0, 0.5),
    "leaky_relu": lambda x: F.leaky_relu(x, 0.2),
    "elu": lambda x: F.celu(x, 0.7),
    "softplus": lambda x: F.softplus(x, 1.5),
    "gelu_gate": F.gelu,
    "gelu_tanh_gate": lambda x: F.gelu(x, approximate="tanh"),
}


@case(*ACTIVATIONS)
def _(draw, name):
    return ACTIVATIONS[name], [values(draw, draw(shapes))]


@case("embedding", "add_rows")
def _(draw, name):
    count, width = draw(st.sampled_from([1, 3, 9])), draw(sides)
    index = indices(
        draw, draw(hnp.array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=3)), count
    )
    if name == "embedding":
        return (lambda table: F.embedding(index, table)), [values(draw, (count, width))]
    return (lambda x: lookup.add_rows(x, index, count)), [values(draw, (*index.shape, width))]


@case("one_hot", "occurrences")
def _(draw, name):
    function = F.one_hot if name == "one_hot" else lookup.occurrences
    return (lambda x: function(x.long())), [values(draw, draw(full_shapes), 0, 3)]


@case("bag_numbers", "argmax_in_bags")
def _(draw, name):
    length = draw(st.integers(1, 4))
    offsets = T.tensor([0, *sorted(draw(st.lists(st.integers(0, length), max_size=2)))])

    def function(rows):
        bags = lookup.bag_numbers(offsets, length)
        return lookup.argmax_in_bags(rows, bags, len(offsets))

    return function, [values(draw, (length, draw(sides)))]
