"""Arguments, results, compiled modules, and the company that a compiled step keeps."""

import collections
import copy
import dataclasses
import gc
import pickle
import subprocess
import sys
import threading
import tracemalloc
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from compiler.scenarios import BACKENDS, batch, compare, like_eager, network, script, training_step
from support import check

import tinygrad_edu as T
from tinygrad_edu import autograd, learn, nn, optim
from tinygrad_edu.nn import functional as F

Pair = collections.namedtuple("Pair", "a b")
ON_NUMPY = ["numpy"]


@dataclasses.dataclass(frozen=True, slots=True)
class Record:
    value: object


@T.compile(backend="numpy", fullgraph=True)
def doubled(x):
    return x * 2


@like_eager(traces=2, backends=ON_NUMPY)
def test_nested_arguments_and_results(compile):
    @compile
    def step(pair, *rest, record, scale=1, **options):
        total = (pair.a + pair.b[0] + rest[0]["x"].x + record.value + options["more"]) * scale
        inner = collections.OrderedDict(z=total, kind=total.dtype), types.SimpleNamespace(x=total)
        return [Pair(total, None), Record(total * 2), *inner, total.max(0), total.shape, pair]

    for call in range(4):
        a, b, c, d, e = (T.randn(3) for _ in range(5))
        rest = {"x": types.SimpleNamespace(x=c)}
        result = step(Pair(a, [b]), rest, record=Record(d), scale=call // 2, more=e)
        yield result, result[0].a is result[2]["z"], result[-1].a is a


@like_eager()
def test_arguments_that_share_memory(compile):
    w = T.ones(4)

    @compile
    def step(a, b):
        a += b
        w.mul_(2)
        return a * b + w

    for _ in range(3):
        x, y = T.randn(4), T.randn(8)
        for a, b in (
            (x, y[:4]),
            (x, x),
            (x, x.detach()),
            (y[:4], y[4:]),
            (x, y[::2]),
            (x, w),
            (w, x),
        ):
            yield step(a, b), a, b, w


def test_overlapping_arguments_run_eagerly():
    def scenario(compile):
        w = T.ones(5)
        step = compile(lambda a, b: (w.add_(1), a.add_(1))[1] * b)
        for _ in range(2):
            x, y = T.randn(5), T.randn(4)
            shared = T.from_numpy(w.numpy()[1:])
            for a, b in (x[:4], y), (x[:4], x[1:]), (y, w[1:]), (y, shared):
                yield step(a, b), a, b

    (message,) = compare(scenario, fullgraph=False)
    assert "two of its tensors share" in message


@like_eager(traces=1)
def test_results_that_are_inputs_or_views(compile):
    w = T.ones(2, 3)

    @compile
    def step(x):
        y = x + w
        return x, x.T[1], w.view(6), y, y[0], T.zeros(2), (x * 2).T

    for _ in range(3):
        x = T.randn(2, 3)
        results = step(x)
        for result in results[1:]:
            result += 1
        yield results, results[0] is x, w, [y.stride() for y in results]


@like_eager(backends=ON_NUMPY)
def test_a_write_to_a_returned_view_reaches_its_bases_history(compile):
    flatten, w = compile(nn.Flatten(0)), T.ones(2, 2, requires_grad=True)
    for _ in range(3):
        base = w * 2
        flatten(base).mul_(3)
        yield autograd.grad(base.sum(), w)


@like_eager(traces=1, backends=ON_NUMPY)
def test_numbers_returned_from_evaluation(compile):
    model = network()

    @compile
    @T.no_grad()
    def evaluate(x, y):
        with T.inference_mode():
            return F.mse_loss(model(x), y).item(), 7, [(model(x) > y).sum().item()]

    for _ in range(3):
        yield evaluate(*batch())


@like_eager(backends=ON_NUMPY)
def test_hooks_that_store_activations(compile):
    model, seen = network(), {}
    for name, layer in model.named_children():
        layer.register_forward_hook(lambda m, x, y, name=name: seen.__setitem__(name, y.detach()))
    step = compile(training_step(model, optim.SGD(model.parameters(), 0.1)))
    for _ in range(4):
        yield step(*batch()), dict(seen)


def test_backward_notices_what_a_replay_has_overwritten():
    model = network()
    step = T.compile(training_step(model, optim.SGD(model.parameters(), 0.1)), backend="numpy")
    loss = [step(*batch()) for _ in range(2)][-1]
    with pytest.raises(RuntimeError, match=r"second time|already"):
        loss.backward()
    compiled = T.compile(model, backend="numpy")
    for early in [model(batch()[0])] + [compiled(batch()[0]) for _ in range(2)]:
        step(*batch())
        with pytest.raises(RuntimeError, match=r"in place|in-place"):
            early.sum().backward()


# Modules


@like_eager()
def test_a_module_is_differentiated_from_outside(compile):
    model = compile(nn.Sequential(network(), nn.Dropout(), nn.BatchNorm1d(2)))
    optimizer = optim.SGD(model.parameters(), 0.1)
    for call in range(6):
        model.train(call < 4)
        x, y = batch()
        x.requires_grad_().register_hook(lambda grad: grad * 2)
        (slope,) = autograd.grad(model(x * 2).square().sum(), x, create_graph=True)
        loss = F.mse_loss(model(x * 3) + model(x + 1), y) + slope.square().sum()
        optimizer.zero_grad()
        loss.backward(retain_graph=True)
        loss.backward(inputs=[x])
        optimizer.step()
        yield loss, slope, x.grad, model


@like_eager(backends=ON_NUMPY)
def test_several_outputs_and_a_compiled_loss(compile):
    rnn, criterion = compile(nn.LSTM(3, 2)), compile(F.mse_loss)
    for _ in range(3):
        x, y = batch()
        output, state = rnn(x)
        output, state = rnn(x, state)
        (criterion(output, y) + state[1].sum()).backward()
        yield output, state, rnn


@like_eager(backends=ON_NUMPY)
def test_a_compiled_module_is_the_module(compile):
    original = network()
    model = compile(original)
    outer = nn.Sequential(model, nn.Tanh())
    for call in range(6):
        if call == 2:
            handle = model.register_forward_hook(lambda m, x, y: y * 2)
        if call == 4:
            handle.remove(), original.eval(), model.load_state_dict(network().state_dict())
        yield outer(T.randn(5, 3)), outer, original, isinstance(model, nn.Sequential), repr(model)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_is_compiled_and_independent(duplicate, in_place):
    model, x = nn.Linear(2, 1, bias=False), T.ones(2)
    model = model.compile(fullgraph=True) or model if in_place else T.compile(model, fullgraph=True)
    before = model(x).tolist()
    twin = duplicate(model)
    nn.init.ones_(twin.weight)
    for _ in range(2):
        check(twin(x), [2])
    check(model(x), before)
    assert list(twin.state_dict()) == ["weight"] and (twin.forward if in_place else twin).replays
    assert duplicate(doubled) is doubled


@like_eager(traces=1, backends=ON_NUMPY)
def test_compiled_inside_compiled(compile):
    step = compile(lambda x, y: doubled(inner(x, y)))
    model = compile(network())
    model[0].compile(backend="numpy")
    inner = compile(training_step(model, optim.SGD(model.parameters(), 0.1)))
    for _ in range(3):
        yield step(*batch()), inner(*batch()), model


# Company


@pytest.mark.parametrize("backend", BACKENDS)
def test_threads_share_one_step_and_have_their_own(backend):
    if backend == "native":
        pytest.importorskip("llvmlite")
    shared, barrier = T.compile(lambda x: (x @ x).tanh(), backend=backend), threading.Barrier(3)

    def work(n):
        w = T.zeros(3)
        own = T.compile(lambda x: w.add_(x) * 1, backend=backend, fullgraph=True)
        barrier.wait()
        for i in range(200):
            x = T.full((8, 8), n * i / 2000)
            check(shared(x), (x @ x).tanh())
            check(own(T.ones(3)), [i + 1] * 3)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert shared.traces_made


def test_teaching_tools_see_inside():
    w = T.ones(1, requires_grad=True)
    step = T.compile(lambda x: (w * x).sqrt().sum().backward(), backend="numpy", fullgraph=True)
    for _ in range(3):
        step(T.ones(1))
    replays = step.replays
    with pytest.raises(RuntimeError, match=r"(?i)sqrt"), autograd.detect_anomaly():
        step(-T.ones(1))
    with learn.diagnose():
        step(T.ones(1))
    step(T.ones(1))
    assert step.replays == replays + 1


def test_a_debuggers_hook_is_put_back():
    def hook(*args):
        return None

    previous, step = sys.gettrace(), T.compile(lambda x: x + x, backend="numpy", fullgraph=True)
    sys.settrace(hook)
    try:
        with pytest.raises(TypeError):
            step(None)
        step(T.ones(1)), step(T.ones(1))
        assert sys.gettrace() is hook and step.replays == 1 and gc.isenabled()
    finally:
        sys.settrace(previous)


@pytest.mark.filterwarnings("ignore:compile")
@pytest.mark.parametrize("refused", [False, True])
def test_batches_and_graphs_are_freed_at_once(refused):
    w = T.ones(3, requires_grad=True)
    step = T.compile(lambda x, h: (x * h * (x.sum().item() if refused else w)).exp(), "numpy")
    gc.disable()
    try:
        for _ in range(3):
            x, h = T.rand(3) / 9, w * 2
            result = step(x, h)
            result.sum().backward()
            references = [weakref.ref(y) for y in (x._array, h._array, h.grad_fn, result._array)]
            del x, h, result
            assert [reference() for reference in references] == [None] * 4
    finally:
        gc.enable()


def test_memory_stays_flat_and_gradients_are_recycled():
    model = nn.Sequential(network(), nn.Dropout())
    step = T.compile(training_step(model, optim.Adam(model.parameters())), backend="numpy")
    data, sizes = batch(), []
    step(*data), step(*data)
    grad = weakref.ref(model[0][0].weight.grad)
    tracemalloc.start()
    for _ in range(3):
        for _ in range(300):
            step(*data)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[2] - sizes[1] < 2000 and grad() is model[0][0].weight.grad


def test_under_the_runner(tmp_path):
    """There our classes claim to be PyTorch's, and the step's variables are globals."""
    (tmp_path / "train.py").write_text(
        "import torch\n"
        "model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))\n"
        "optimizer = torch.optim.Adam(model.parameters())\n"
        "@torch.compile(backend='numpy', fullgraph=True)\n"
        "def step(x):\n"
        "    loss = model(x).view(x.shape).max(1).values.sum()\n"
        "    model.zero_grad(); loss.backward(); optimizer.step()\n"
        "    return loss\n"
        "print([step(torch.rand(3, 2)) for _ in range(4)] and step.replays)\n"
    )
    command = [sys.executable, "-m", "tinygrad_edu", tmp_path / "train.py"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "3\n"


class Doubling:
    """Stores what it is given under another name, by each of the two usual ways."""

    def __setattr__(self, name, value):
        if name == "a":
            object.__setattr__(self, "first", value * 2)
        else:
            super().__setattr__("second", value * 2)


@pytest.mark.parametrize(
    "line",
    [
        "odd.a = x",
        "odd.b = x",
        "setattr(box, 'a', x * 2)",
        "box.a, box.b = [x + 1], {'size': len(x)}",
        "box.a = x; box.b = box.a * 2; del box.a",
        "box.flag = not box.flag",
        "pair[0], pair[1] = pair[1], pair[0] + x",
        "table[0] = table[0] * 0.5 + x",
        "model.mean = 0.9 * model.mean + x",
    ],
)
def test_what_a_step_stores(line):
    def scenario(compile):
        box, model = types.SimpleNamespace(flag=True), nn.Module()
        model.register_buffer("mean", T.zeros(2))
        things = dict(odd=Doubling(), box=box, model=model)
        things |= dict(pair=[T.zeros(2), T.ones(2)], table={0: T.ones(2)})
        step = compile(script(f"def step(x): {line}", **things)["step"])
        for _ in range(6):
            yield step(T.randn(2)), vars(things["odd"]), box, model, things["pair"], things["table"]

    assert compare(scenario)[0].replays >= 3


@like_eager(traces=1)
def test_an_index_that_repeats_one_place(compile):
    def step(x, i):
        keys = T.zeros(9, dtype=T.long), i.expand(9), i.expand(2, 9), i + T.arange(2).expand(9, 2)
        return [T.autograd.grad(x[key].cumsum(0).square().sum(), x) for key in keys]

    step = compile(step)
    for _ in range(3):
        yield step(T.randn(4, 3, dtype=T.float64, requires_grad=True), T.randint(0, 3, (1,)))


@like_eager(traces=1)
def test_a_convolution_of_integers(compile):
    step = compile(lambda x, w: T.nn.functional.conv1d(x, w))
    for _ in range(2):
        yield step(T.randint(0, 9, (2, 3, 8)), T.randint(0, 9, (2, 3, 2)))
