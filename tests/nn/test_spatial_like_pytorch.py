"""Convolution, pooling, resizing, normalisation and dropout, side by side with PyTorch."""

import pytest
from support import assert_agrees


def lines(text):
    return [part.strip() for part in text.replace("\n", ";").split(";") if part.strip()]


# Each layer gets a batch with 4 channels, and as many more dims as its name says (by default 2).
LAYERS = """
Conv1d(4, 2, 3); Conv1d(4, 4, 4, padding='same')
Conv1d(4, 2, 3, padding=2, padding_mode='circular')
Conv2d(4, 2, 3, padding=1); Conv2d(4, 6, (3, 2), (2, 1), (1, 0), (1, 2), 2, False); Conv2d(4, 3, 1)
Conv2d(4, 4, 3, groups=4); Conv2d(4, 2, (2, 3), padding='same', padding_mode='reflect')
Conv2d(4, 2, 2, 3, 'valid'); Conv2d(4, 2, 1, 2, 3); Conv3d(4, 2, 2, (1, 2, 1), 1)
Conv3d(4, 2, 3, padding=1, padding_mode='replicate'); ConvTranspose1d(4, 2, 3, 2, 1, 1)
ConvTranspose2d(4, 2, 4, 2, 1); ConvTranspose2d(4, 6, (2, 3), 3, 2, (2, 0), 2, False, 2)
ConvTranspose2d(4, 4, 2, 1, 0, 1, 4, dilation=2); ConvTranspose3d(4, 2, 2, 2); Unfold(2, 2, 1, 2)
MaxPool1d(2); MaxPool2d(2); MaxPool2d(3, 2, 1, ceil_mode=True); MaxPool2d((2, 3), 1, 1, 2)
MaxPool2d(5); MaxPool3d(2, 1); AvgPool1d(3, 2, 1); AvgPool2d(2); AvgPool2d(3, 2, 1, True, False)
AvgPool2d(3, 2, 1, True); AvgPool3d(2, divisor_override=3); AdaptiveAvgPool1d(4)
AdaptiveAvgPool2d(1); AdaptiveAvgPool2d((None, 9)); AdaptiveAvgPool3d(2); AdaptiveMaxPool1d(1)
AdaptiveMaxPool2d((3, 4)); AdaptiveMaxPool3d(3); LPPool1d(2, 2); LPPool2d(2, 3, 2, True)
BatchNorm1d(4); BatchNorm2d(4, momentum=None); BatchNorm2d(4, affine=False)
BatchNorm3d(4, 0.1, 0.5)
BatchNorm2d(4, track_running_stats=False); BatchNorm2d(4, bias=False); InstanceNorm1d(4)
InstanceNorm2d(4, affine=True, track_running_stats=True); InstanceNorm3d(4); GroupNorm(2, 4)
GroupNorm(4, 4, affine=False); LayerNorm(6); LayerNorm([4, 5, 6], bias=False); RMSNorm((5, 6))
LayerNorm(6, elementwise_affine=False); RMSNorm(6, 0.1, False); LocalResponseNorm(2, 0.5)
Dropout(); Dropout(1); Dropout1d(0.3); Dropout2d(); Dropout3d(); AlphaDropout(0.2)
FeatureAlphaDropout(); Upsample(scale_factor=2); Upsample((3, 8), mode='bicubic')
Upsample(scale_factor=(1.5, 0.7), mode='bilinear'); UpsamplingNearest2d(7); PixelShuffle(2)
UpsamplingBilinear2d(scale_factor=2); ChannelShuffle(2); ZeroPad2d((1, 0, 2, -1)); ZeroPad1d(1)
ConstantPad3d(1, 2.5); ReflectionPad2d(2); ReplicationPad1d((3, 1)); CircularPad2d(1)
LazyConv2d(3, kernel_size=3); LazyConvTranspose1d(2, 3, 2, groups=2); LazyBatchNorm2d()
LazyBatchNorm1d(affine=False); LazyInstanceNorm3d(); LazyConv2d(3, 1, groups=3)
Conv2d(3, 2, 3); Conv2d(4, 2, 9); Conv2d(4, 3, 1, groups=2); Conv2d(4, 2, 3, 2, 'same')
Conv2d(4, 2, 3, padding='full'); Conv2d(4, 2, 3, padding_mode='mirror'); Conv2d(4, 2, 3, 0)
ConvTranspose2d(4, 2, 3, 2, 0, 2); MaxPool2d(9); MaxPool2d(2, 2, 2); BatchNorm2d(3); LayerNorm(5)
InstanceNorm2d(3, affine=True); GroupNorm(3, 4); Dropout(2); PixelShuffle(3); Upsample()
"""


@pytest.mark.parametrize("source", lines(LAYERS))
def test_layers_train_and_evaluate_as_in_pytorch(torch, source):
    image = (7,) if "1d" in source else (3, 4, 5) if "3d" in source else (5, 6)

    def program(T):
        layer = eval(source, dict(vars(T.nn))).double()
        seen = [repr(layer)]
        for training in True, True, False:
            x = T.randn(9, 4, *image, dtype=T.float64, requires_grad=True)
            y = layer.train(training)(x)
            y.backward(T.randn(y.shape, dtype=T.float64))
            seen += [y, y.is_contiguous(), repr(y.grad_fn).split()[0], x.grad]
            with T.no_grad():
                for parameter in layer.parameters():
                    parameter -= 0.01 * parameter.grad
        return seen, repr(layer), dict(layer.state_dict()), T.rand(1)

    assert_agrees(torch, program)


CALLS = """
F.conv2d(x[0], w); F.conv2d(x.mT, w.mT, v); F.conv2d(x[:0], w); F.conv_transpose2d(x[0], w)
nn.ConvTranspose2d(4, 1, 3, 2).double()(x, output_size=(10, 13)); F.unfold(x[0], 2)
F.unfold(x[:0], 2); F.fold(x.flatten(2), (5, 7), 2); F.fold(x[0].flatten(1), (8, 12), 2, stride=2)
F.max_pool2d(x.round(), 3, 1, 1, return_indices=True); F.max_pool2d(x[0].mT, 2)
F.adaptive_max_pool2d(x.round(), 3, True); F.max_pool2d(x[:0], 2); F.max_pool2d(x.long(), 2)
F.max_pool1d(x.round().flatten(1), 90, 2, return_indices=True); F.avg_pool2d((9 * x).long(), 2)
F.max_pool2d(x.where(x < 1, T.nan), 2)
F.max_pool2d(x.where(x > 1, -T.inf), 2, 2, 1, 1, False, True)
F.avg_pool2d(x.where(x < 2, T.inf), 3, 2, 1); F.avg_pool1d(x.flatten()[None], 2)
F.avg_pool2d(x[:0], 2); F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2)
nn.MaxUnpool1d(4)(*F.max_pool1d(x[0], 4, return_indices=True), output_size=x[0].shape)
F.interpolate(x, (7, 4), mode='nearest-exact'); F.interpolate(x, 3, mode='area')
F.interpolate(x[0], 11, mode='linear', align_corners=True)
F.interpolate(x[None], 3, None, 'trilinear')
F.interpolate(x, (3, 4), mode='bilinear', antialias=True); F.interpolate(x.abs().byte(), 9)
F.interpolate(x, (3, 9), mode='bicubic', antialias=True); F.pixel_unshuffle(x, 2)
F.interpolate(x, scale_factor=1.3, mode='bilinear', recompute_scale_factor=True)
F.grid_sample(x, g); F.grid_sample(x, g, 'nearest', 'border'); F.grid_sample(x, g, 'bicubic')
F.grid_sample(x, 3 * g, 'bilinear', 'reflection', True)
F.grid_sample(x, g, 'bicubic', 'reflection')
F.grid_sample(x[None], w[None]); F.affine_grid(w[:, 0], (4, 1, 3, 5))
F.affine_grid(x[:, 0, :3, :4], (2, 1, 1, 2, 3), True); F.normalize(x); F.normalize(x * 0, 1, -1)
F.dropout(x.mT); F.dropout(x.permute(2, 0, 3, 1)[:, :, ::2]); F.dropout(v.expand(3, 4))
F.dropout(x.clone(), inplace=True); F.dropout1d(x[0, 0]); F.dropout3d(x); F.dropout(x, 0.5, False)
F.batch_norm(x[:, :, 0, 0], None, None, v, v, True); F.batch_norm(x[:0], None, None, training=True)
F.batch_norm(x, v.detach(), v.detach().exp(), v); F.layer_norm(x.mT, [4], v, v)
F.layer_norm(x, [6]).relu_(); F.layer_norm(v, [4], None, v); nn.InstanceNorm2d(4)(x[0])
F.conv2d(x.float(), w); F.conv2d(x[0, 0], w); F.conv2d(x, w, v[:2]); F.conv2d(x, w[0])
F.fold(x[0], 9, 2); F.batch_norm(x[:1, :, 0, 0], None, None, training=True); nn.BatchNorm1d(4)(x)
F.batch_norm(x, None, None); F.layer_norm(x.long(), [6]); F.interpolate(x[0], (2, 2))
F.interpolate(x, 2, align_corners=True); F.interpolate(x, 2, mode='linear'); F.grid_sample(x, w)
nn.ConvTranspose2d(4, 1, 3, 2).double()(x, output_size=(20, 13)); F.max_pool2d(x, 2.0)
"""


@pytest.mark.parametrize("source", lines(CALLS))
def test_functions_give_what_pytorch_gives(torch, source):
    def program(T):
        shapes = dict(x=(2, 4, 4, 6), w=(4, 4, 2, 3), v=(4,), g=(2, 3, 5, 2))
        leaves = {k: T.randn(s, dtype=T.float64, requires_grad=True) for k, s in shapes.items()}
        result = eval(source, dict(T=T, nn=T.nn, F=T.nn.functional, **leaves))
        y = result[0] if isinstance(result, tuple) else result
        if y.requires_grad:
            y.nan_to_num(0, 0, 0).backward(T.rand(y.shape, dtype=y.dtype))
        return result, [leaf.grad for leaf in leaves.values()]

    assert_agrees(torch, program)


def test_a_gradient_penalty_reaches_through_every_kind_of_layer(torch):
    def program(T):
        nn = T.nn
        critic = nn.Sequential(
            *[nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4), nn.Tanh(), nn.MaxPool2d(2)],
            *[nn.Upsample(scale_factor=2, mode="bilinear"), nn.GroupNorm(2, 4), nn.AvgPool2d(2)],
            *[nn.ConvTranspose2d(4, 2, 2, 2), nn.LayerNorm(6), nn.Dropout2d(0.2), nn.Tanh()],
        ).double()
        x = T.randn(8, 1, 6, 6, dtype=T.float64, requires_grad=True)
        (slope,) = T.autograd.grad(critic(x).sum(), x, create_graph=True)
        (slope * slope).mean().backward()
        return slope, x.grad, [p.grad for p in critic.parameters()]

    assert_agrees(torch, program)
