"""Convolution, pooling, normalisation and dropout, against results worked out another way."""

import copy
import math
import pickle
import tracemalloc

import numpy as np
import pytest
from support import check, const, leaf

import tinygrad_edu as T
from tinygrad_edu import nn
from tinygrad_edu.nn import functional as F
from tinygrad_edu.ops import columns, convolution, maxima


def test_batchnorm_normalises_with_biased_variance_but_tracks_the_unbiased_one():
    bn = nn.BatchNorm1d(1)
    x = const([[2.0], [8.0]])
    check(bn(x), np.array([[-3], [3]]) / math.sqrt(9 + 1e-5))
    check(bn.running_mean, [0.5])
    check(bn.running_var, [0.9 + 1.8])
    bn.eval()
    check(bn(x), np.array([[1.5], [7.5]]) / math.sqrt(2.7 + 1e-5))
    check(bn.running_mean, [0.5])


def test_dropout_scales_survivors_reuses_its_mask_in_backward_and_is_off_in_eval():
    T.manual_seed(0)
    layer, x = nn.Dropout(0.75), leaf(np.ones(4000))
    y = layer(x)
    y.sum().backward()
    values = y.detach().numpy()
    assert set(values.tolist()) == {0.0, 4.0}
    assert 0.70 < (values == 0).mean() < 0.80
    check(x.grad, values)
    check(layer.eval()(x), np.ones(4000))


def test_strided_conv_gives_zero_gradient_to_the_border_it_never_reads():
    image = np.arange(25.0).reshape(5, 5)
    x, w = leaf(image[None, None]), leaf([[[[1.0, 2.0], [3.0, 4.0]]]])
    y = F.conv2d(x, w, stride=2)
    y.sum().backward()
    check(y, [[[[41, 61], [141, 161]]]])
    check(x.grad[0, 0], np.pad(np.tile([[1, 2], [3, 4]], (2, 2)), (0, 1)))
    check(w.grad, [[[[24, 28], [44, 48]]]])


def test_max_pool_padding_never_beats_negative_inputs():
    x = leaf([[[[-4.0, -3.0], [-2.0, -1.0]]]])
    y = F.max_pool2d(x, 2, stride=2, padding=1)
    y.sum().backward()
    check(y, [[[[-4, -3], [-2, -1]]]])
    check(x.grad, np.ones((1, 1, 2, 2)))


def test_avg_pool_ceil_mode_does_not_count_the_overhang():
    x = const(np.arange(1.0, 10.0).reshape(1, 1, 3, 3))
    check(F.avg_pool2d(x, 2, ceil_mode=True), [[[[3, 4.5], [7.5, 9]]]])


@pytest.mark.parametrize("batch", [1, 3, 70])
@pytest.mark.parametrize("at_once", [1, 10, 40, 500])
@pytest.mark.parametrize(("stride", "width", "outputs"), [((2, 1), 4, 3), (1, 12, 3), (1, 12, 2)])
def test_convolving_in_pieces_is_unfolding_and_multiplying(
    batch, at_once, stride, width, outputs, monkeypatch
):
    monkeypatch.setattr(convolution, "pieces", columns.pieces.__wrapped__)  # Without the cache.
    monkeypatch.setattr(columns, "_PIECE", 1)
    monkeypatch.setattr(columns, "_LEAST_COLUMNS", at_once)
    monkeypatch.setattr(columns, "_TILE", 20 * at_once)
    T.manual_seed(0)
    shapes = (batch, 2, 9, width), (outputs, 2, 3, 2)
    x, w = inputs = [T.randn(shape, dtype=T.float64, requires_grad=True) for shape in shapes]
    options = dict(stride=stride, padding=(2, 0), dilation=(1, 2))
    y = F.conv2d(x, w, **options)
    plain = (w.flatten(1) @ F.unfold(x, (3, 2), **options)).view(y.shape)
    grad = T.randn_like(y)
    found, expected = ([out, *T.autograd.grad(out, inputs, grad)] for out in (y, plain))
    for a, b in zip(found, expected, strict=True):
        check(a, b.detach(), rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("piece", [50, 10**5])
@pytest.mark.parametrize("odd_value", [-np.inf, np.inf, np.nan])
@pytest.mark.parametrize(
    ("image", "options"),
    [
        ((41,), (2,)),
        ((41,), (4, 3)),
        ((7, 9), (2,)),
        ((7, 9), (2, 1, 0, 2)),
        ((7, 9), (2, 2, 1)),
        ((7, 9), (3, 2, 1)),
        ((3, 300), (2,)),
        ((4, 5, 6), (2,)),
        ((9, 9), (9,)),
    ],
)
def test_max_pooling_many_planes_finds_the_first_of_equals(
    image, options, odd_value, piece, monkeypatch
):
    monkeypatch.setattr(maxima, "_PIECE", piece)
    T.manual_seed(0)
    x, pool = T.randint(3, (7, 11, *image)).double(), getattr(F, f"max_pool{len(image)}d")
    x[T.rand(x.shape) < 0.1] = odd_value
    grad = T.randn_like(pool(x, *options))

    def results():
        y, positions = pool(x.requires_grad_(), *options, return_indices=True)
        return y.detach(), positions, *T.autograd.grad(y, x, grad)

    quick = results()
    monkeypatch.setattr(maxima, "_FEW", np.inf)  # Now it is NumPy's max and argmax.
    for a, b in zip(quick, results(), strict=True):
        np.testing.assert_array_equal(a.numpy(), b.numpy())


@pytest.mark.parametrize(
    "layer", [lambda: nn.MaxPool2d(3, 2, 1), lambda: nn.GroupNorm(2, 4), lambda: nn.LayerNorm(17)]
)
def test_a_large_batch_gives_what_its_samples_do_alone(layer):
    T.manual_seed(0)
    layer, x = layer().double(), T.randn(20, 4, 5, 17, dtype=T.float64, requires_grad=True)
    together, alone = layer(x), T.cat([layer(sample) for sample in x.split(1)])
    grad = T.randn_like(together)
    check(together, alone.detach(), rtol=1e-10, atol=1e-10)
    check(*[T.autograd.grad(y, x, grad)[0] for y in (together, alone)], rtol=1e-10, atol=1e-10)


def test_a_value_unpooled_twice_to_one_place_has_its_gradient_counted_once():
    x = leaf([[1.0, 5.0, 2.0]])
    F.max_unpool1d(*F.max_pool1d(x, 2, 1, return_indices=True), 2, 1).sum().backward()
    check(x.grad, [[0, 1, 0]])


def test_resampling_keeps_a_nan_to_the_windows_that_hold_it():
    x = T.ones(8, 8, 4)
    x[0, 0, 0] = math.nan
    assert F.avg_pool1d(x, 2).isnan().sum() == 1
    assert F.interpolate(x, scale_factor=2).isnan().sum() == 2


@pytest.mark.parametrize("shape", [(400, 8, 28, 28), (1, 8, 560, 560)])
def test_the_columns_never_exist_all_at_once(shape):
    layer, x = nn.Conv2d(8, 1, 5, padding=2), T.ones(shape, requires_grad=True)
    tracemalloc.start()
    try:
        layer(x).sum().backward()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3 * x.numel() * 4  # The columns are 25 times the input.


def test_normalising_float16_does_not_overflow():
    x = T.tensor([[-900.0, 900.0], [900.0, -900.0]], dtype=T.float16)
    for layer in nn.LayerNorm(2), nn.RMSNorm(2), nn.BatchNorm1d(2), nn.GroupNorm(1, 2):
        y = layer.half()(x)
        assert y.dtype is T.float16
        check(y, [[-1, 1], [1, -1]])


def test_backward_through_evaluation_survives_more_training():
    layer, x = nn.BatchNorm1d(1, eps=0.25), const([[2.0], [8.0]])
    y = layer.eval()(x)
    layer.train()(x)
    y.sum().backward()
    check(layer.weight.grad, [10 / math.sqrt(1.25)])


def test_layers_and_functions_survive_pickle_and_copy():
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.MaxPool2d(2), nn.Dropout())
    model.eval()
    x = T.arange(72.0).view(2, 1, 6, 6)
    for twin, function in (
        pickle.loads(pickle.dumps([model, F.conv2d])),
        (copy.deepcopy(model), F.conv2d),
    ):
        check(twin(x), model(x).detach())
        assert function is F.conv2d


@pytest.mark.parametrize(
    ("layer", "shape", "message"),
    [
        (nn.Conv2d(3, 8, 3), (2, 1, 9, 9), r"expects 3 input channels.*\(2, 1, 9, 9\) has 1"),
        (nn.Conv2d(3, 8, 3), (2, 9, 9, 3), "channels are last"),
        (nn.Conv2d(1, 8, 3), (64, 9, 9), r"unsqueeze\(1\)"),
        (nn.Conv2d(1, 8, 3), (64, 81), r"height, width\).*\(64, 81\)"),
        (nn.Conv2d(1, 8, 3), (2, 1, 2, 2), r"size \(3, 3\) does not fit.*\(2, 2\)"),
        (nn.MaxPool2d(2), (2, 1, 1, 1), "shrunk the input"),
        (nn.BatchNorm1d(4), (1, 4), r"model.eval\(\)"),
        (nn.BatchNorm1d(4), (2, 5, 4), r"expects 4 channels.*\(2, 5, 4\)"),
        (nn.BatchNorm2d(4), (2, 4), r"\(N, C, H, W\).*\(2, 4\)"),
        (nn.LayerNorm(4), (4, 5), r"\(4,\), but got \(4, 5\)"),
    ],
)
def test_shape_errors_say_what_was_expected_and_what_came(layer, shape, message):
    with pytest.raises((RuntimeError, ValueError), match=message):
        layer(T.zeros(shape))
