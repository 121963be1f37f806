import math

import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as hnp
from support import const, leaf

import tinygrad_edu as T
from tinygrad_edu.nn import functional as F

magnitudes = st.sampled_from([1e-7, 1e-3, 1, 50, 1e5, 1e10])
specials = st.lists(st.sampled_from([0, math.inf, -math.inf, math.nan]), max_size=2)
options = st.sampled_from(
    [
        {},
        dict(precision=2),
        dict(sci_mode=False),
        dict(sci_mode=True),
        dict(linewidth=40),
        dict(profile="short"),
        dict(threshold=5, edgeitems=1),
    ]
)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int64", "uint8", "bool"])
@given(
    hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=13),
    magnitudes,
    st.booleans(),
    specials,
    options,
    st.integers(0, 2),
)
def test_tensors_print_as_in_pytorch(torch, dtype, shape, scale, whole, special, options, tracked):
    array = np.random.default_rng(0).standard_normal(shape) * scale
    array = np.array(array.round() if whole else array)
    array.flat[: len(special)] = special
    with np.errstate(all="ignore"):
        array = array.astype(dtype)

    def text(F):
        x = F.tensor(array, requires_grad=tracked > 0 and "float" in dtype)
        F.set_printoptions(**options)
        try:
            return repr(x.clone() if tracked == 2 else x)
        finally:
            F.set_printoptions(profile="default")

    assert text(T) == text(torch)


def test_a_loss_prints_with_its_node():
    assert (
        str(F.mse_loss(leaf([1.5]), const([0.0]))) == "tensor(2.2500, grad_fn=<MseLossBackward0>)"
    )
