"""Watching changes nothing and keeps nothing, and its report shows well."""

import contextlib
import gc
import subprocess
import sys
import tracemalloc
import weakref

import pytest
from diagnosing import ROOT, adam, classes, cnn, diagnosed, filled, fit, kinds, line, mlp, xor

import tinygrad_edu as torch
from tinygrad_edu import learn, nn
from tinygrad_edu.watching import watchers


def xor_model():
    return mlp(2, 4, 1, act=nn.Tanh, end=[nn.Sigmoid()])


def test_no_number_and_no_random_draw_changes():
    def run(block):
        torch.manual_seed(1)
        with block:
            model = adam(cnn(nn.BatchNorm2d(8), nn.Dropout(0.3)), classes(1, 8, 8), 30)
        return [*model.state_dict().values(), *(p.grad for p in model.parameters()), torch.rand(4)]

    assert all(map(torch.equal, run(contextlib.nullcontext()), run(learn.diagnose())))


def test_no_graph_model_or_optimizer_is_kept_alive():
    def train():
        model, (x, y, criterion) = mlp(8, 16, 3, end=[nn.Dropout(0.1)]), classes()
        optimizer = torch.optim.Adam(model.parameters())
        loss = criterion(model(x), y)
        loss.backward()
        optimizer.step()
        references = list(map(weakref.ref, [model, model[0].weight, optimizer, loss.grad_fn, x]))
        del model, optimizer, loss, x
        gc.collect()
        return [reference() for reference in references]

    with learn.diagnose():
        assert train() == 5 * [None]
    assert not watchers


def test_the_users_own_locals_are_left_alone():
    def train(steps=3):
        settings = locals()
        model, (x, y, criterion) = xor_model(), xor()
        criterion(model(x), y).backward()
        return settings["steps"]

    with learn.diagnose():
        assert train() == 3


def test_memory_is_bounded():
    model, data = xor_model(), xor()
    with learn.diagnose() as report:
        fit(model, data, 3200)  # By now, the record is as large as it gets.
        tracemalloc.start()
        fit(model, data, 8000)
        kept = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        line(0.1, 3000)
    assert kept < 300_000
    assert all(len(run.samples) <= 128 for run in report._record.runs)
    assert len(report._record.tracker.entries) < 20


def test_many_models_are_bounded_too():
    report = diagnosed(lambda: [fit(xor_model(), xor(), 2) and None for _ in range(80)])
    assert "first 64 training runs" in str(report) and not report.findings


def test_unusual_graphs_are_read_without_error():
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return 2 * x

        @staticmethod
        def backward(ctx, grad):
            return 2 * grad

    w, v = torch.randn(3, 3, requires_grad=True), torch.randn(3, requires_grad=True)
    with learn.diagnose() as outer, learn.diagnose() as inner:
        v.backward(torch.ones(3))
        (w @ v).relu().backward(torch.ones(3))
        (v @ v).tanh().backward()
        Double.apply(v @ w).sigmoid().sum().backward(create_graph=True)
        (torch.empty(0, 3) @ w).relu().sum().backward()
        (torch.ones(2, 4, 3) @ w.expand(2, 3, 3)).clamp(min=v).sum().backward()
        (w.half() @ w.half().T).tanh().sum().backward()
        torch.autograd.backward([w.sum(), v.sum()])
        spent = (v @ w).tanh().sum()
        spent.backward()
        with pytest.raises(RuntimeError, match="retain_graph"):
            spent.backward()
    assert str(outer) == str(inner) == "diagnose found no problem in 9 backward passes."


def test_findings_stay_as_they_were_when_the_block_ended():
    model, data = mlp(8, 16, 3), classes()
    with learn.diagnose() as report:
        fit(model, data)
    fit(model, data, clear=False)
    assert not report.findings


def test_nothing_to_judge():
    report = diagnosed(lambda: None)
    assert "no backward pass" in str(report)
    with pytest.raises(RuntimeError, match="no backward pass"):
        report.plot()


def test_evaluation_alone():
    model = mlp(8, 3, end=[nn.Dropout()])
    with learn.diagnose() as report, torch.no_grad():
        model(torch.ones(2, 8))
    assert kinds(report) == ["train-mode-in-evaluation"]


def test_names_stay_text_in_a_notebook_and_in_the_plot(tmp_path):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    model = nn.Sequential()
    model.add_module("<i>$\\no$", filled(mlp(8, 4, 3), nn.init.zeros_))
    report = diagnosed(fit, model, classes())
    assert "&lt;i&gt;" in report._repr_html_() and "<i>" not in report._repr_html_()
    pyplot.close(report.plot(tmp_path / "run.png"))
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("depth", "lr", "lines"), [(1, 0.1, 2), (30, 0.1, 12), (1, 1e6, 2)])
def test_the_plot_has_a_line_for_each_layer(depth, lr, lines, tmp_path):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    report = diagnosed(lambda: fit(mlp(8, *[8] * depth, 3), classes(), lr=lr))
    figure = report.plot(tmp_path / "run.svg")
    assert [len(axes.lines) for axes in figure.axes] == [1, lines, lines, lines]
    assert all(len(line.get_xdata()) for axes in figure.axes for line in axes.lines)
    pyplot.close(figure)


SCRIPT = """
import sys, torch
model = torch.nn.Linear(2, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(5):
    model(torch.ones(2)).square().sum().backward()
    optimizer.step()
print(sys.argv[1:])
"""


@pytest.mark.parametrize(
    ("ending", "code"), [("", 0), ("sys.exit(3)", 3), ("1 / 0", 1), ("sys.stdout.close()", 0)]
)
def test_the_flag_reports_however_the_script_ends(ending, code, tmp_path):
    script = tmp_path / "train.py"
    script.write_text(SCRIPT + ending)
    plain, watched = (
        subprocess.run(
            [sys.executable, "-m", "tinygrad_edu", *flag, script, "--diagnose"],
            cwd=ROOT,
            capture_output=True,
            text=True,
        )
        for flag in ([], ["--diagnose"])
    )
    assert watched.stdout == plain.stdout == "['--diagnose']\n"
    assert watched.returncode == plain.returncode == code
    assert watched.stderr.startswith(plain.stderr) and "diagnose found" not in plain.stderr
    assert "missing-zero-grad: model.weight, model.bias\n  at train.py:6" in watched.stderr
