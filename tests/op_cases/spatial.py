import numpy as np
from hypothesis import strategies as st

import tinygrad_edu as T
from tinygrad_edu.nn import functional as F
from tinygrad_edu.ops import convolution, normalization, pooling
from tinygrad_edu.ops.windows import place_windows

from .strategies import case, full_shapes, values

one_or_two = st.integers(1, 2)


def geometry(draw, dims):
    """An image size, a kernel size, and options with which the kernel fits."""
    kernel, stride, dilation = ([draw(one_or_two) for _ in range(dims)] for _ in range(3))
    padding = [draw(st.integers(0, k // 2)) for k in kernel]
    image = [(k - 1) * d + draw(one_or_two) for k, d in zip(kernel, dilation, strict=True)]
    return image, kernel, dict(stride=stride, padding=padding, dilation=dilation)


@case("convolve", "convolve_transposed", "correlate")
def _(draw, name):
    dims, groups = draw(one_or_two), draw(one_or_two)
    image, kernel, options = geometry(draw, dims)
    options["groups"] = groups
    x = values(draw, (draw(st.integers(0, 2)), groups, *image))
    weight = values(draw, (2, 1, *kernel))
    conv, transposed = getattr(F, f"conv{dims}d"), getattr(F, f"conv_transpose{dims}d")
    y = values(draw, conv(T.tensor(x), T.tensor(weight), **options).shape)
    if name == "correlate":
        before = tuple(options["padding"])
        sizes = image, kernel, options["stride"], options["dilation"], before, before
        windows = place_windows(name, *map(tuple, sizes))
        return (lambda x, y: convolution._correlate(x, y.to(x.dtype), windows, groups)), [x, y]
    if name == "convolve_transposed":
        conv, x = transposed, y
    bias = values(draw, (2 if name == "convolve" else groups,))
    return (lambda x, w, b: conv(x, w.to(x.dtype), b.to(x.dtype), **options)), [x, weight, bias]


@case("unfold_image", "fold_image")
def _(draw, name):
    image, kernel, options = geometry(draw, 2)
    x = values(draw, (draw(one_or_two), 1, *image))
    if name == "unfold_image":
        return (lambda x: F.unfold(x, kernel, **options)), [x]
    columns = values(draw, F.unfold(T.tensor(x), kernel, **options).shape)
    return (lambda x: F.fold(x, image, kernel, **options)), [columns]


@case("window_max", "window_argmax")
def _(draw, name):
    dims = draw(one_or_two)
    image, kernel, options = geometry(draw, dims)
    options |= dict(ceil_mode=draw(st.booleans()), return_indices=True)
    pool = getattr(F, f"max_pool{dims}d")
    return (lambda x: pool(x, kernel, **options)[name == "window_argmax"]), [
        values(draw, (2, *image))
    ]


@case("spread", "collect")
def _(draw, name):
    positions = T.tensor(np.random.default_rng(draw(st.integers(0, 99))).integers(0, 6, (2, 2, 2)))
    if name == "spread":
        return (lambda x: pooling._spread(x, positions, (2, 3))), [values(draw, (2, 2, 2))]
    return (lambda x: pooling._collect(x, positions, 2)), [values(draw, (2, 2, 3))]


@case("resample")
def _(draw, name):
    mode = draw(st.sampled_from(["nearest", "bilinear", "bicubic", "area"]))
    size = draw(st.integers(2, 4)), draw(st.integers(1, 4))
    return (lambda x: F.interpolate(x, size, mode=mode)), [values(draw, (1, 1, 3, 2))]


@case("centre", "inverse_spread", "rescale", "rescale_and_shift", "dot_to")
def _(draw, name):
    shape = draw(full_shapes | st.sampled_from([(8, 2, 2), (2, 16)]))
    size = tuple(draw(st.sampled_from([1, n])) for n in shape)
    x = values(draw, shape)
    if name == "dot_to":
        return (lambda a, b: normalization.dot_to(a, b, size)), [x, values(draw, shape)]
    op = getattr(normalization, name)
    if name.startswith("rescale"):
        return op, [x, *[values(draw, size) for _ in range(op.operands - 1)]]
    return (lambda x: op(x, size) if name == "centre" else op(x, size, 0.1)), [x]
