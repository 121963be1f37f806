"""Every layer and loss compiles whole, in training and in evaluation."""

import pytest
from compiler.scenarios import compare

import tinygrad_edu as T
from tinygrad_edu import nn


def numbers(*shape):
    return lambda: [T.randn(shape, requires_grad=True)]


def several(*makers):
    return lambda: [x for make in makers for x in make()]


def whole(low, high, *shape):
    return lambda: [T.randint(low, high, shape)]


def chances():
    return [T.rand(4, 3).clamp(0.1, 0.9)]


def signs():
    return [T.randn(4).sign()]


def pooled(dims):
    pool = getattr(nn, f"MaxPool{dims}d")(2, return_indices=True)
    return lambda: pool(*image(dims)())


def image(dims):
    return numbers(2, 4, *[4] * dims)


def stack(kind):
    return getattr(nn, f"Transformer{kind}Layer")(4, 2, 8, batch_first=True), 2


row, sequence, labels = numbers(4, 3), numbers(3, 3, 4), whole(0, 3, 4)
pair, masks = several(row, row), lambda: [None, T.arange(3) > T.randint(3, (3, 1))]

# By name, a layer's settings and its inputs. Those that are not listed take one image and no more.
CASES = {
    "Bilinear": ((3, 3, 2), pair),
    "CTCLoss": ((), several(sequence, whole(1, 4, 3, 2), whole(3, 4, 3), whole(0, 3, 3))),
    "ChannelShuffle": ((2,), image(2)),
    "CosineEmbeddingLoss": ((), several(pair, signs)),
    "DataParallel": (lambda: [nn.Linear(3, 2)], row),
    "Embedding": ((3, 2), labels),
    "EmbeddingBag": ((3, 2), several(labels, lambda: [T.tensor([0, T.randint(4, ()).item()])])),
    "Fold": (((3, 4), 2), numbers(2, 4, 6)),
    "GaussianNLLLoss": ((), several(pair, chances)),
    "GroupNorm": ((2, 4), image(2)),
    "HingeEmbeddingLoss": ((), several(numbers(4), signs)),
    "KLDivLoss": ((None, None, "sum"), several(row, chances)),
    "LazyLinear": ((2,), row),
    "Linear": ((3, 2), row),
    "MarginRankingLoss": ((), several(numbers(4), numbers(4), signs)),
    "MultiLabelMarginLoss": ((), several(row, whole(-1, 3, 4, 3))),
    "MultiheadAttention": ((4, 2, 0.1), several(*[sequence] * 3)),
    "NLLLoss2d": ((), several(image(2), whole(0, 4, 2, 4, 4))),
    "Sequential": (lambda: [nn.Tanh()], row),
    "Threshold": ((0.1, 2), row),
    "Transformer": ((4, 2, 1, 1, 8), several(sequence, sequence)),
    "TransformerDecoder": (lambda: stack("Decoder"), several(sequence, sequence)),
    "TransformerDecoderLayer": ((4, 2, 8), several(sequence, sequence)),
    "TransformerEncoder": (lambda: stack("Encoder"), several(sequence, masks)),
    "TransformerEncoderLayer": ((4, 2, 8), several(sequence, masks)),
    "Unflatten": ((1, (2, 2)), image(2)),
}
for names, case in {
    "BCELoss": ((), several(chances, chances)),
    "BCEWithLogitsLoss MultiLabelSoftMarginLoss PoissonNLLLoss": ((), several(row, chances)),
    "CosineSimilarity PairwiseDistance HuberLoss L1Loss MSELoss": ((), pair),
    "SmoothL1Loss SoftMarginLoss": ((), pair),
    "CrossEntropyLoss NLLLoss MultiMarginLoss": ((), several(row, labels)),
    "TripletMarginLoss TripletMarginWithDistanceLoss": ((), several(pair, row)),
    "GRU LSTM RNN": ((4, 2, 2), sequence),
    "GRUCell LSTMCell RNNCell": ((3, 2), row),
    "LayerNorm RMSNorm": ((3,), row),
    "LogSoftmax Softmax Softmin": ((1,), row),
    "LocalResponseNorm PixelShuffle PixelUnshuffle Unfold": ((2,), image(2)),
    "Upsample UpsamplingBilinear2d UpsamplingNearest2d": ((6,), image(2)),
}.items():
    CASES |= dict.fromkeys(names.split(), case)
for dims in 1, 2, 3:
    for names, settings in {
        "AdaptiveAvgPool AdaptiveMaxPool AvgPool MaxPool": (3,),
        "CircularPad ReflectionPad ReplicationPad ZeroPad": (1,),
        "BatchNorm InstanceNorm": (4,),
        "Conv ConvTranspose": (4, 2, 2),
        "ConstantPad LPPool LazyConv LazyConvTranspose": (2, 2),
        "Dropout LazyBatchNorm LazyInstanceNorm": (),
    }.items():
        CASES |= {f"{name}{dims}d": (settings, image(dims)) for name in names.split()}
    CASES[f"MaxUnpool{dims}d"] = (2,), pooled(dims)

NO_FORWARD = "Module ModuleDict ModuleList ParameterDict ParameterList RNNBase RNNCellBase"
LAYERS = [
    name
    for name in dir(nn)
    if isinstance(getattr(nn, name), type) and issubclass(getattr(nn, name), nn.Module)
    if name not in NO_FORWARD.split()
]


@pytest.mark.parametrize("name", LAYERS)
def test_compiles_whole(name):
    settings, inputs = CASES.get(name, ((), image(2)))

    def scenario(compile):
        layer = getattr(nn, name)(*(settings() if callable(settings) else settings))

        @compile
        def step(*inputs):
            layer.zero_grad()
            output = layer(*inputs)
            output = output[0] if isinstance(output, tuple) else output
            if layer.training and output.requires_grad:
                output.sin().sum().backward()
            return output

        for training in True, True, True, False, False:
            layer.train(training)
            given = [
                x if x is None else x.detach().requires_grad_(x.requires_grad) for x in inputs()
            ]
            with T.set_grad_enabled(training):
                yield step(*given), [x.grad for x in given if x is not None], layer

    assert compare(scenario)[0].replays >= 2
