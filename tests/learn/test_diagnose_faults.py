"""Each kind of mistake is named, in programs of several shapes, and nothing else is."""

from functools import partial

import pytest
from diagnosing import (
    Recurrent,
    adam,
    by_hand,
    classes,
    cnn,
    concrete,
    diagnosed,
    filled,
    fit,
    kinds,
    line,
    mlp,
    only,
    regression,
    xor,
    yes_or_no,
)

import tinygrad_edu as torch
import tinygrad_edu.nn.functional as F
from tinygrad_edu import learn, nn

zeros, randn = nn.init.zeros_, nn.init.normal_
IMAGES, SEQUENCES = partial(classes, 1, 8, 8), partial(classes, 6, 4)


def constant(value):
    return partial(nn.init.constant_, val=value)


def large(std):
    return partial(nn.init.normal_, std=std)


class Net(nn.Module):
    """Three layers, of which the middle one is used as `middle(self, h)` says."""

    def __init__(self, middle=lambda self, h: self.fc2(h), **members):
        super().__init__()
        self.fc1, self.fc3, self.middle = nn.Linear(8, 16), nn.Linear(16, 3), middle
        for name, member in (members or {"fc2": nn.Linear(16, 16)}).items():
            setattr(self, name, member)

    def forward(self, x):
        return self.fc3(self.middle(self, self.fc1(x).relu()).relu())


def in_a_list():
    return Net(lambda self, h: self.layers[0](h), layers=[nn.Linear(16, 16)])


def new_head():
    model = mlp(8, 16, 3)
    params = list(model.parameters())
    model[2] = nn.Linear(16, 3)
    fit(model, classes(), params=params[:2])


def cleared_once_an_epoch():
    model, (x, y, criterion) = mlp(8, 16, 3), classes()
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(3):
        optimizer.zero_grad()
        for rows in torch.arange(48).split(12):
            criterion(model(x[rows]), y[rows]).backward()
            optimizer.step()


def through_data():
    w, x = torch.zeros(1, requires_grad=True), torch.linspace(-1, 1, 9)
    for _ in range(10):
        ((w * x - 2 * x) ** 2).mean().backward()
        w.data = w.data - 0.1 * w.grad


def unused_in_a_list():
    x, y, criterion = regression()
    params = [torch.randn(8, 1, requires_grad=True), torch.zeros(1, requires_grad=True)]
    for _ in range(5):
        criterion(x @ params[0], y).backward()
        for p in params:
            if p.grad is not None:
                p.data -= 0.1 * p.grad
                p.grad = None


def evaluated(model, data, epochs=1, grad=False, mode=True):
    x, y, criterion = data
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    for _ in range(epochs):
        model.train()
        for _ in range(3):
            optimizer.zero_grad()
            criterion(model(x), y).backward()
            optimizer.step()
        model.train(mode)
        with torch.set_grad_enabled(grad):
            model(x).argmax(1)


def dropping():
    return Net(lambda self, h: self.drop(h), drop=nn.Dropout())


def sigmoid_mlp(*sizes):
    return mlp(*sizes, act=nn.Sigmoid, end=[nn.Sigmoid()])


def noise():
    return torch.rand(512, 8), torch.randn(512, 1), F.mse_loss


def bad_log():
    x, y, _ = regression()
    fit(mlp(8, 16, 1), (x, y, lambda out, y: ((out - y).relu().sqrt() * out.log()).mean()))


# For each kind: a program, and words that its finding must hold.
FAULTS = {
    "symmetric-init": [
        (lambda: fit(filled(sigmoid_mlp(2, 2, 1), zeros), xor(), 300), "model.0.weight"),
        (lambda: fit(filled(mlp(8, 16, 16, 3), zeros), classes(), 3), "0.weight, model.2.weight"),
        (lambda: adam(filled(mlp(8, 33, 3), constant(0.1)), classes(), 300), "33 units"),
        (lambda: fit(filled(mlp(8, 16, 1, act=nn.Tanh), constant(0.5)), regression()), "0.5"),
        (lambda: adam(filled(cnn(), constant(0.05)), IMAGES(), 5), "8 units"),
        (lambda: adam(filled(Recurrent(), zeros), SEQUENCES(), 5), "rnn.weight_ih_l0"),
        (lambda: adam(filled(Recurrent(nn.LSTM), zeros), SEQUENCES(), 5), "rnn.weight_ih_l0"),
        (lambda: by_hand(torch.zeros, torch.sigmoid), "W1"),
    ],
    "dead-relu": [
        (lambda: fit(filled(mlp(8, 32, 1), constant(-10), "0.bias"), regression(), 3), "32 of 32"),
        (lambda: adam(filled(Net(), constant(-5), "fc2.bias"), classes(), 200), "fc2.weight"),
        (lambda: adam(filled(cnn(), constant(-9), "0.bias"), IMAGES(), 5), "8 of 8"),
        (lambda: adam(mlp(8, 64, 64, 1), noise(), 60, lr=0.1), "learning rate"),
        (
            lambda: adam(
                filled(Recurrent(nonlinearity="relu"), constant(-5), "bias_ih"), SEQUENCES()
            ),
            "16 of 16",
        ),
        (lambda: by_hand(act=lambda z: (z - 9).clamp(min=0)), "W1"),
        (
            lambda: fit(filled(mlp(8, 1, end=[nn.ReLU()]), constant(-9), "bias"), regression()),
            "1 of 1",
        ),
    ],
    "saturated": [
        (lambda: fit(filled(mlp(8, 32, 3, act=nn.Tanh), large(5), "0."), classes(), 3), "tanh"),
        (lambda: adam(mlp(8, 32, 1, act=nn.Sigmoid), concrete(False), 50), "standardise"),
        (lambda: fit(filled(sigmoid_mlp(8, 1), large(50)), yes_or_no()), "BCEWithLogitsLoss"),
        (lambda: adam(mlp(8, 16, 1, end=[nn.Sigmoid()]), yes_or_no(1000), lr=1e-4), "WithLogits"),
        (
            lambda: fit(filled(sigmoid_mlp(8, 4, 1), constant(40), "2.bias"), yes_or_no()),
            "2.weight",
        ),
        (lambda: adam(filled(cnn(act=nn.Tanh), large(4), "0."), IMAGES(), 5), "0.weight"),
        (lambda: adam(filled(Recurrent(), large(3), "rnn"), SEQUENCES(), 5), "rnn.weight"),
        (lambda: by_hand(lambda *shape: torch.randn(*shape) * 4, lr=0.001), "W1"),
    ],
    "vanishing-gradient": [
        (lambda: fit(mlp(8, *[16] * 8, 1, act=nn.Sigmoid), regression(), 3), "model.0.weight"),
        (lambda: fit(mlp(8, *[32] * 5, 3, act=nn.Sigmoid), classes(), 200), "6 layers"),
        (lambda: fit(mlp(8, *[32] * 8, 1, act=nn.Sigmoid), regression(), 200), "9 layers"),
        (lambda: adam(mlp(8, *[16] * 12, 3, act=nn.Sigmoid), classes(), lr=1e-3), "13 layers"),
        (lambda: fit(mlp(8, *[8] * 70, 3, act=nn.Sigmoid), classes(), 3), "layers"),
        (lambda: fit(mlp(8, *[32] * 12, 3, act=nn.Tanh), classes()), "model.0.weight"),
        (lambda: fit(mlp(8, *[32] * 20, 1, act=nn.Tanh), regression()), "model.0.weight"),
        (lambda: fit(mlp(8, *[32] * 10, 3), classes()), "kaiming"),
        (lambda: fit(mlp(8, *[16] * 20, 1), regression()), "model.0.weight"),
    ],
    "diverging": [
        (lambda: fit(filled(mlp(8, 256, 64, 8, 1), randn), concrete(), lr=1e-3), "initial scale"),
        (lambda: fit(filled(mlp(8, 256, 64, 8, 1), randn), concrete(), 3, 1e-3), "initial scale"),
        (lambda: fit(mlp(8, 1), concrete(False), lr=1e-3), "input scale"),
        (lambda: fit(mlp(8, 1), concrete(False), 3, lr=1e-5), "input scale"),
        (lambda: fit(mlp(8, 32, 16, 1), concrete(False), 3, lr=0.01), "input scale"),
        (lambda: fit(mlp(8, 256, 64, 8, 1), concrete(), 100, lr=5), "learning rate"),
        (lambda: fit(mlp(8, 1), regression(), 5, lr=2), "learning rate"),
        (lambda: fit(mlp(8, 16, 1, act=nn.Tanh), regression(), 300, lr=1), "learning rate"),
        (lambda: fit(cnn(act=nn.LeakyReLU), IMAGES(), lr=30), "learning rate"),
        (lambda: by_hand(lr=2, steps=5), "learning rate"),
        (lambda: line(1.5, 200), "learning rate"),
        (lambda: line(0.1, 20, scale=100), "input scale"),
        (bad_log, "detect_anomaly"),
    ],
    "missing-zero-grad": [
        (lambda: fit(mlp(8, 16, 1), regression(), 3, clear=False), "loss.backward()"),
        (lambda: fit(mlp(8, 16, 1), regression(), 500, clear=False), "model.0.weight"),
        (lambda: adam(cnn(), IMAGES(), clear=False), "zero_grad"),
        (lambda: adam(Recurrent(nn.GRU), SEQUENCES(), clear=False), "rnn.weight_ih_l0"),
        (lambda: by_hand(clear=False), "W1"),
        (cleared_once_an_epoch, "model.0.weight"),
        (through_data, ": w\n"),
    ],
    "softmax-before-cross-entropy": [
        (lambda: fit(mlp(8, 16, 3, end=[nn.Softmax(1)]), classes(), 3), "remove the softmax"),
        (lambda: adam(nn.Sequential(cnn(), nn.Softmax(-1)), IMAGES(), 100), "cross_entropy"),
        (lambda: adam(mlp(8, 3, end=[nn.Softmax(1)]), (*classes()[:2], F.nll_loss)), "log_softmax"),
        (
            lambda: adam(
                Recurrent(), (*SEQUENCES()[:2], lambda s, y: F.cross_entropy(s.softmax(1)[:], y))
            ),
            "s.softmax(1)",
        ),
        (
            lambda: fit(sigmoid_mlp(8, 1), (*yes_or_no()[:2], nn.BCEWithLogitsLoss())),
            "remove the sigmoid",
        ),
    ],
    "not-in-optimizer": [
        (lambda: fit(in_a_list(), classes(), 3), "model.layers[0].weight"),
        (lambda: adam(in_a_list(), classes(), 200), "ModuleList"),
        (
            lambda: adam(Net(lambda s, h: s.by["a"](h), by={"a": nn.Linear(16, 16)}), classes()),
            "'a'",
        ),
        (
            lambda: fit(Net(lambda s, h: h * s.k, k=torch.ones(1, requires_grad=True)), classes()),
            "model.k",
        ),
        (new_head, "model.2.weight"),
        (lambda: by_hand(updated=slice(2, 4)), "W1, b1"),
    ],
    "no-gradient": [
        (lambda: fit(Net(lambda self, h: h), classes(), 3), "model.fc2.weight, model.fc2.bias\n"),
        (lambda: adam(Net(lambda self, h: self.fc2(h.detach())), classes(), 200), "fc1.weight"),
        (lambda: adam(Net(lambda self, h: self.fc2(h.data)), classes()), "fc1.bias"),
        (lambda: adam(Net(lambda self, h: self.fc2(h.round())), classes()), "exactly 0"),
        (unused_in_a_list, "params[1]"),
    ],
    "train-mode-in-evaluation": [
        (lambda: evaluated(dropping(), classes()), "model.drop"),
        (lambda: evaluated(dropping(), classes(), epochs=4), "4 times"),
        (lambda: evaluated(dropping(), classes(), epochs=4, grad=True), "model(x).argmax(1)"),
        (lambda: evaluated(cnn(nn.BatchNorm2d(8)), IMAGES(), epochs=2), "model.1 (batch norm)"),
        (
            lambda: evaluated(Recurrent(nn.LSTM, num_layers=2, dropout=0.3), SEQUENCES()),
            "model.rnn",
        ),
        (
            lambda: evaluated(Net(lambda s, h: F.dropout(s.fc2(h))), classes(), mode=False),
            "training=self.training",
        ),
        (lambda: [evaluated(dropping(), classes()), fit(Net(), classes())], "model.eval()"),
    ],
}


@pytest.mark.parametrize(
    ("kind", "program", "words"),
    [
        pytest.param(kind, *case, id=f"{kind}-{i}")
        for kind, cases in FAULTS.items()
        for i, case in enumerate(cases)
    ],
)
def test_the_mistake_is_named(kind, program, words):
    assert words in str(only(kind, diagnosed(program)))


def test_a_model_and_optimizer_made_before_the_block():
    torch.manual_seed(0)
    net, (x, y, criterion) = in_a_list(), classes()
    optimizer = torch.optim.Adam(net.parameters())
    with learn.diagnose() as report:
        for _ in range(2):
            criterion(net(x), y).backward()
            optimizer.step()
        assert kinds(report) == ["missing-zero-grad", "not-in-optimizer"]
    assert report.findings[1].layer == "net.layers[0].weight, net.layers[0].bias"


def test_models_that_share_a_training_function_are_judged_apart():
    def program():
        fit(mlp(8, 16, 1), regression(), 30)
        fit(mlp(8, 16, 1), concrete(False), 30, lr=1e-7)  # A far higher loss, but no divergence.
        fit(filled(mlp(8, 16, 1), zeros), regression(), 5)

    assert "16 units" in only("symmetric-init", diagnosed(program)).evidence


def test_a_run_that_ends_in_an_exception():
    torch.manual_seed(0)
    model = mlp(8, 16, 16, 1, act=nn.LeakyReLU, end=[nn.Sigmoid()])
    with pytest.raises(RuntimeError, match="NaN"), learn.diagnose() as report:
        fit(model, yes_or_no(), lr=1e30)
    assert "learning rate" in only("diverging", report).evidence


def test_unrelated_mistakes_are_all_named():
    def program():
        model = filled(mlp(8, 32, 3, end=[nn.Softmax(1)]), constant(-10), "0.bias")
        fit(model, classes(), clear=False)

    expected = ["dead-relu", "missing-zero-grad", "softmax-before-cross-entropy"]
    assert kinds(diagnosed(program)) == expected


def test_a_blow_up_that_kills_the_units_reports_both():
    report = diagnosed(lambda: adam(mlp(8, 32, 32, 1), regression(), 200, lr=3))
    assert kinds(report) == ["dead-relu", "diverging"]
