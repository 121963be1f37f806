"""Models for `derive`. Each function gives a loss, and a function that makes a batch of n."""

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tinygrad_edu import nn

MODELS = {}


def model(make):
    MODELS[make.__name__] = make
    return make


def regression(net, *shape, outputs=1, loss=F.mse_loss):
    return lambda x, y: loss(net(x), y), lambda n: (tg.randn(n, *shape), tg.rand(n, outputs))


def classification(net, *shape, **options):
    def loss(x, labels):
        logits = net(x)
        return F.cross_entropy(logits, labels, **options)

    return loss, lambda n: (tg.randn(n, *shape), tg.randint(3, (n,)))


@model
def concrete():
    hidden = [layer for _ in range(3) for layer in (nn.Linear(8, 8), nn.ReLU())]
    return regression(nn.Sequential(*hidden, nn.Linear(8, 1)), 8)


@model
def xor():
    net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1), nn.Sigmoid())
    return regression(net, 2, loss=nn.BCELoss())


@model
def dropout():
    net = nn.Sequential(nn.Linear(4, 6), nn.GELU(), nn.Dropout(0.25), nn.Linear(6, 3))
    return classification(net, 4)


@model
def norms():
    layers = nn.Linear(4, 6), nn.BatchNorm1d(6), nn.LeakyReLU(), nn.LayerNorm(6), nn.Linear(6, 3)
    return classification(nn.Sequential(*layers), 4)


@model
def weighted_classes():
    return classification(nn.Linear(4, 3), 4, weight=tg.rand(3), label_smoothing=0.1)


class CNN(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(1, 4, 3, padding=1), nn.Conv2d(4, 2, 3)
        self.fc = nn.Linear(8, 3)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.conv1(x)), 2)
        x = F.avg_pool2d(F.relu(self.conv2(x)), 2)
        return self.fc(x.flatten(1))


@model
def cnn():
    return classification(CNN(), 1, 12, 12)


@model
def odd_windows():
    net = nn.Sequential(
        nn.Conv2d(2, 4, (2, 3), padding=(1, 2), stride=(2, 1), dilation=(1, 2), groups=2),
        nn.BatchNorm2d(4),
        nn.MaxPool2d(3, 2, 1),
        nn.ConvTranspose2d(4, 2, 3, stride=2, output_padding=1),
        nn.MaxPool2d(2, dilation=2, ceil_mode=True),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        nn.Conv2d(2, 3, 3, padding=1, padding_mode="reflect"),
        nn.AdaptiveMaxPool2d(1),
        nn.Flatten(),
    )
    return classification(net, 2, 7, 8)


@model
def patches():
    head = nn.Linear(4, 4)

    def loss(x):
        columns = head(F.unfold(x, 2, padding=1).mT).mT
        return F.fold(columns, 3, 2, padding=1).tanh().mean()

    return loss, lambda n: (tg.randn(n, 1, 3, 3),)


@model
def words():
    net = nn.Sequential(nn.Embedding(9, 4), nn.Flatten(), nn.Linear(8, 9))
    return (
        lambda context, word: F.cross_entropy(net(context), word),
        lambda n: (tg.randint(9, (n, 2)), tg.randint(9, (n,))),
    )


def recurrent(layer):
    head = nn.Linear(4, 1)
    return (
        lambda x, y: F.mse_loss(head(layer(x)[0][-1]), y),
        lambda n: (tg.randn(2, n, 3), tg.randn(n, 1)),
    )


MODELS |= {
    name: lambda name=name: recurrent(getattr(nn, name)(3, 4)) for name in ("RNN", "GRU", "LSTM")
}


@model
def attention():
    query, key, value = (nn.Linear(4, 4, bias=False) for _ in range(3))

    def loss(x):
        q, k, v = query(x), key(x), value(x)
        scores = (q @ k.mT / 2).masked_fill(tg.ones(3, 3).tril() == 0, float("-inf"))
        weights = scores.softmax(-1)
        return (weights @ v).pow(2).mean()

    return loss, lambda n: (tg.randn(n, 3, 4),)


@model
def transformer():
    block = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
    return lambda x: block(x)[:, 0, 0].mean(), lambda n: (tg.randn(n, 3, 4),)


class Cube(tg.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return 3 * x**2 * grad


@model
def custom_function():
    w = tg.randn(3, requires_grad=True)
    return lambda x: Cube.apply(x @ w).mean(), lambda n: (tg.randn(n, 3),)


@model
def autoencoder():
    encoder, decoder = nn.Linear(5, 4), nn.Linear(2, 5)

    def loss(x):
        mu, log_var = encoder(x).chunk(2, dim=1)
        z = mu + tg.randn_like(mu) * (log_var / 2).exp()
        divergence = (mu**2 + log_var.exp() - log_var - 1).sum() / 2
        return F.binary_cross_entropy_with_logits(decoder(z), x, reduction="sum") + divergence

    return loss, lambda n: (tg.rand(n, 5),)


@model
def rare_ops():
    w = tg.randn(3, 3, requires_grad=True)

    def loss(x):
        solved = tg.linalg.solve(w @ w.T + tg.eye(3), x.T).T
        return solved.sort(1).values.cumsum(1).mean()

    return loss, lambda n: (tg.randn(n, 3),)
