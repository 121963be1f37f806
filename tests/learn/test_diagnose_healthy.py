"""Sound training gives no finding, however unusual it looks."""

import copy
import re
import subprocess
import sys

import concrete as concrete_example
import pytest
import xor as xor_example
from diagnosing import (
    ROOT,
    Recurrent,
    adam,
    by_hand,
    classes,
    cnn,
    diagnosed,
    filled,
    fit,
    line,
    mlp,
    regression,
    xor,
    yes_or_no,
)

import tinygrad_edu as torch
import tinygrad_edu.nn.functional as F
from tinygrad_edu import learn, nn


def loop(every=1, clear=lambda model: model.zero_grad(), before_step=None, steps=40):
    model, (x, y, criterion) = mlp(8, 16, 3), classes()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for step in range(1, steps + 1):
        (criterion(model(x), y) / every).backward()
        if step % every == 0:
            if before_step:
                before_step(model.parameters())
            optimizer.step()
            clear(model)


def new_zeros(model):
    for p in model.parameters():
        p.grad = torch.zeros_like(p)


def gan(hide, clamp=False):
    generator = nn.Sequential(nn.Linear(4, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 2))
    critic = nn.Sequential(nn.Linear(2, 16), nn.LeakyReLU(), nn.Dropout(0.2), nn.Linear(16, 1))
    for_g, for_c = (torch.optim.Adam(m.parameters(), lr=0.01) for m in (generator, critic))
    score = (lambda s: -s.mean()) if clamp else (lambda s: F.softplus(-s).mean())
    for _ in range(60):
        for p in critic.parameters() if clamp else []:
            p.data.clamp_(-0.1, 0.1)
        with torch.set_grad_enabled(hide == "detach"):
            fake = generator(torch.randn(32, 4)).detach()
        for_c.zero_grad()
        score(critic(torch.randn(32, 2) + 2)).backward()
        score(-critic(fake)).backward()
        for_c.step()
        for_g.zero_grad()
        score(critic(generator(torch.randn(32, 4)))).backward()
        for_g.step()


def dqn():
    agent = nn.ModuleDict({"online": mlp(4, 32, 2)})
    agent["target"] = copy.deepcopy(agent["online"])
    optimizer = torch.optim.Adam(agent["online"].parameters(), lr=0.01)
    for step in range(300):
        state = torch.randn(32, 4)
        with torch.no_grad():
            wanted = 0.1 + 0.99 * agent["target"](state + 0.1).amax(1)
        optimizer.zero_grad()
        F.mse_loss(agent["online"](state)[:, 0], wanted).backward()
        optimizer.step()
        if step % 10 == 9:
            agent["target"].load_state_dict(agent["online"].state_dict())


def frozen_backbone(no_grad):
    backbone = nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.1))
    head = nn.Linear(16, 3)
    if no_grad:
        fit(lambda x: head(torch.no_grad()(backbone)(x)), classes(), params=[*head.parameters()])
    else:
        fit(nn.Sequential(backbone.requires_grad_(False), head), classes())


class Residual(nn.Sequential):
    def __init__(self):
        super().__init__(*filled(mlp(16, 16, 16), nn.init.zeros_, "2."))

    def forward(self, x):
        return x + super().forward(x)


def zero_residuals(steps):
    head = filled(nn.Linear(16, 3), nn.init.zeros_)
    fit(nn.Sequential(nn.Linear(8, 16), *[Residual() for _ in range(6)], head), classes(), steps)


def reinforce(baseline):
    logits = torch.zeros(3, requires_grad=True)
    optimizer = torch.optim.Adam([logits], lr=0.05)
    for episode in range(150):
        policy = torch.distributions.Categorical(logits=logits)
        actions = policy.sample((1 + episode,))  # Episodes get longer, and so the loss grows.
        returns = ((actions == 0).float() - baseline).flip(0).cumsum(0).flip(0)
        optimizer.zero_grad()
        (-policy.log_prob(actions) * returns).sum().backward()
        optimizer.step()


def lbfgs(search):
    model, (x, y, criterion) = mlp(8, 16, 1, act=nn.Tanh), regression()
    optimizer = torch.optim.LBFGS(model.parameters(), line_search_fn=search)

    def closure():
        optimizer.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        return loss

    for _ in range(5):
        optimizer.step(closure)


def one_row_at_a_time(sizes=(8, 16, 1), rows=200):
    model, (x, y, criterion) = mlp(*sizes), regression(rows)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02)
    for row, target in zip(x, y, strict=True):
        optimizer.zero_grad()
        criterion(model(row), target).backward()
        optimizer.step()


def with_eval(sample_dropout=False):
    model, data = cnn(nn.BatchNorm2d(8), nn.Dropout(0.2)), classes(1, 8, 8)
    model(data[0])  # A check of the shapes.
    for _ in range(3):
        adam(model.train(), data, 4)
        model.eval()[2].train(sample_dropout)
        with torch.no_grad():
            model(data[0])


def input_only():
    model, image = cnn(), torch.randn(1, 1, 8, 8, requires_grad=True)
    fit(lambda _: model(image), (None, torch.tensor([1]), F.cross_entropy), params=[image])


def input_in_the_model():
    model, (x, y, criterion) = mlp(8, 16, 1), regression()
    model.points = x.requires_grad_()
    fit(model, (model.points, y, criterion))


def lazy():
    model = nn.Sequential(nn.Dropout(0.1), nn.LazyLinear(3))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    x, y, criterion = classes()
    for _ in range(5):
        optimizer.zero_grad()
        criterion(model(x), y).backward()
        optimizer.step()


def assigned_gradients():
    model, (x, y, criterion) = mlp(8, 16, 3), classes()
    params = list(model.parameters())
    optimizer = torch.optim.SGD(params, lr=0.1)
    fit(mlp(8, 3), classes())
    for _ in range(5):
        for p, grad in zip(
            params, torch.autograd.grad(criterion(model(x), y), params), strict=True
        ):
            p.grad = grad
        optimizer.step()


def transformer():
    layer = nn.TransformerEncoderLayer(4, 2, 16, batch_first=True)
    model = nn.Sequential(nn.TransformerEncoder(layer, 6), nn.Flatten(), nn.Linear(24, 3))
    adam(model, classes(6, 4), 10, lr=1e-3)


def readme():
    exec(
        re.findall(r"```python\n(.*?Tanh.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[0],
        {},
    )


def kaiming(p):
    nn.init.kaiming_normal_(p)


PROGRAMS = {
    "3 steps": lambda: fit(mlp(8, 16, 16, 1), regression(), 3),
    "five layers": lambda: fit(mlp(8, 32, 32, 32, 32, 3), classes(), lr=0.01),
    "sigmoid": lambda: fit(mlp(8, 16, 16, 3, act=nn.Sigmoid), classes(), 100),
    "deep, well started": lambda: fit(
        filled(mlp(8, *[32] * 12, 3), kaiming, "weight"), classes(), lr=0.01
    ),
    "cnn": lambda: adam(cnn(), classes(1, 8, 8), 100),
    "rnn": lambda: adam(Recurrent(), classes(6, 4), 100),
    "lstm": lambda: adam(Recurrent(nn.LSTM, num_layers=3), classes(6, 4), 30),
    "gru": lambda: adam(Recurrent(nn.GRU, bidirectional=False), classes(6, 4), 60),
    "transformer": transformer,
    "by hand": by_hand,
    "by hand, randn": lambda: by_hand(torch.randn, torch.relu, 200, lr=0.01),
    "new leaves": lambda: line(0.1, 100),
    "one row at a time": one_row_at_a_time,
    "accumulation": lambda: loop(every=4),
    "accumulation, no step yet": lambda: loop(every=8, steps=6),
    "zeros kept": lambda: loop(3, lambda model: model.zero_grad(set_to_none=False)),
    "zeros assigned": lambda: loop(clear=new_zeros),
    "clipping": lambda: loop(2, before_step=lambda p: nn.utils.clip_grad_norm_(p, 0.1)),
    "gan, detached": lambda: gan("detach"),
    "gan, no_grad": lambda: gan("no_grad"),
    "gan, clamped": lambda: gan("no_grad", clamp=True),
    "target network": dqn,
    "frozen": lambda: frozen_backbone(False),
    "frozen by no_grad": lambda: frozen_backbone(True),
    "zero output": lambda: fit(filled(mlp(8, 16, 3), nn.init.zeros_, "2."), classes(), 3),
    "zero residuals, 3 steps": lambda: zero_residuals(3),
    "zero residuals": lambda: zero_residuals(40),
    "logistic": lambda: fit(
        filled(mlp(8, 1, end=[nn.Sigmoid()]), nn.init.zeros_), yes_or_no(), lr=5
    ),
    "softmax regression": lambda: fit(filled(mlp(8, 3), nn.init.zeros_), classes()),
    "log_softmax": lambda: fit(mlp(8, 3, end=[nn.LogSoftmax(1)]), (*classes()[:2], F.nll_loss)),
    "growing loss": lambda: reinforce(0),
    "negative loss": lambda: reinforce(0.6),
    "lbfgs": lambda: lbfgs(None),
    "lbfgs, line search": lambda: lbfgs("strong_wolfe"),
    "eval": with_eval,
    "monte carlo dropout": lambda: with_eval(True),
    "input only": input_only,
    "input kept in the model": input_in_the_model,
    "lazy": lazy,
    "assigned gradients": assigned_gradients,
}

EXAMPLES = {
    "readme": readme,
    "xor": lambda: xor_example.run_seed("tanh", "tutorial's", 0),
    **{f"xor, {name}": lambda name=name: xor_example.run_init(name) for name in xor_example.INITS},
    "numpy, narrow": lambda: concrete_example.numpy_recipe("narrow", epochs=100),
    "numpy, medium": lambda: concrete_example.numpy_recipe("medium", epochs=100),
    "numpy, wide": lambda: concrete_example.numpy_recipe("wide", "default", epochs=20),
    "pytorch, narrow": lambda: concrete_example.pytorch_recipe("narrow", 1000),
    "pytorch, wide": lambda: concrete_example.pytorch_recipe("wide", 100),
}


@pytest.mark.parametrize("name", [*PROGRAMS, *EXAMPLES])
def test_no_finding(name):
    report = diagnosed((PROGRAMS | EXAMPLES)[name])
    assert str(report).startswith("diagnose found no problem"), report


@pytest.mark.parametrize("seed", range(20))
def test_a_lucky_first_loss_or_an_early_overshoot_is_not_divergence(seed):
    assert not diagnosed(one_row_at_a_time, (8, 1), 5, seed=seed).findings
    assert not diagnosed(lambda: adam(mlp(8, 256, 256, 1), regression(), 5), seed=seed).findings


@pytest.mark.parametrize("data", [xor, yes_or_no])
def test_resuming_a_trained_model(data):
    torch.manual_seed(0)
    data = data()
    model = adam(mlp(data[0].shape[1], 8, 1, act=nn.Tanh, end=[nn.Sigmoid()]), data, 500, lr=0.1)
    with learn.diagnose() as report:
        adam(model, data)
    assert not report.findings


@pytest.mark.parametrize(
    "program",
    sorted([*ROOT.glob("tests/programs/*.py"), *ROOT.glob("examples/pytorch/*.py")]),
    ids=lambda path: path.stem,
)
def test_whole_programs(program):
    command = [sys.executable, "-m", "tinygrad_edu", "--diagnose", program]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "diagnose found no problem" in result.stderr, result.stderr
