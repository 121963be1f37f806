"""What the cases are built from."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tinygrad_edu as T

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


LAYOUTS = st.sampled_from(["plain", "transposed", "gaps"])


def laid_out(array, layout):
    """A tensor with the array's values, in memory that may be reversed or have gaps."""
    if layout == "transposed":
        return T.tensor(array.T).T
    if layout == "gaps":
        return T.tensor(np.stack([array, array + 9], -1))[..., 0]
    return T.tensor(array)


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
