"""A step that cannot be replayed runs eagerly, and says why, once."""

import pytest
from compiler.scenarios import BACKENDS, batch, compare, network, script, training_step

import tinygrad_edu as T
from tinygrad_edu import nn, optim
from tinygrad_edu.compiler import CompileError, CompileWarning, compiling
from tinygrad_edu.nn import functional as F

STEP = """
import collections, functools, io, itertools, logging, random, sys, time, types, warnings
from numpy.random import rand
state = types.SimpleNamespace(n=0, table={{}}, counts=collections.Counter(), array=np.zeros(1))
n, losses, rng, numbers, file = 0, [], np.random.default_rng(0), itertools.count(), io.StringIO()
log = logging.Logger("log"); log.addHandler(logging.StreamHandler(file))
big, seen, cached = np.ones(10**6), set(), functools.cache(lambda: 2)
shared = T.from_numpy(state.array)
w = T.ones(3, requires_grad=True)
optimizer = optim.SGD([w], 0.1)
schedule = optim.lr_scheduler.StepLR(optimizer, 3)
random.seed(0)

def counter(count=0):
    def up():
        nonlocal count
        count += 1
    return up
up = counter()

def careful(x):
    try: return T.linalg.cholesky(-x.abs().diag())
    except RuntimeError: return x

def step(x):
    global n
    optimizer.zero_grad()
    loss = (w * x).sum()
    loss.backward()
    optimizer.step()
    {}
    return loss + n + state.n + len(losses)
"""

# A line of the step, and words from the cause.
OBSTACLES = {
    "print(loss)": "it prints",
    "if loss > 0: loss = -loss": "a tensor's values",
    "loss = loss * loss.item()": "a tensor's values",
    "loss = loss + x.numpy().sum()": "a tensor's values",
    "loss = x[x > 0].sum()": "shape of a result",
    "losses.append(loss)": "adds to the list losses",
    "losses.append(loss.item())": "adds to the list losses",
    "losses[len(losses) :] = [1]": "it changes losses",
    "n += 1": "it changes n",
    "state.n += 1": "it changes state.n",
    "setattr(state, 'n', state.n + 1)": "it changes state.n",
    "state.table[len(state.table)] = loss": "it changes state.table",
    "state.counts['calls'] += 1": "it changes state.counts",
    "state.array += 1": "it changes state.array",
    "shared.add_(1); loss = loss * float(state.array[0])": "shares it",
    "seen.add(len(seen))": "it changes seen",
    "loss = loss * np.random.rand()": "numpy.random",
    "loss = loss * rand()": "random",
    "loss = loss * rng.random()": "random numbers from rng",
    "loss = loss * random.random()": "it uses random",
    "time.time()": "it uses time",
    "loss = loss * next(numbers)": "the iterator numbers",
    "file.write('.')": "it uses file",
    "log.warning('.')": "it calls logging.Logger.warning",
    "loss = loss * big[0]": "the NumPy array big",
    "loss = loss * cached()": "cache",
    "T.manual_seed(3)": "seeds the random stream",
    "w.register_hook(lambda g: g / 2)": "the hooks of",
    "optim.SGD([w], 0.1).step()": "a new optimizer",
    "schedule.step(); loss = loss * schedule.get_last_lr()[0]": "learning rate",
    "schedule.step(); loss = loss * optimizer.param_groups[0]['lr']": "learning rate",
    "schedule.step(); optimizer.step()": "scheduler before",
    "optimizer.param_groups[0]['lr'] *= 0.9": "['lr']",
    "loss = loss * eval('n')": "it calls eval",
}
ELSEWHERE = {"up()": ("count += 1", "it changes count"), "careful(x)": ("cholesky", "catches")}


@pytest.mark.parametrize("line", [*OBSTACLES, *ELSEWHERE])
def test_one_early_warning_names_the_line_and_the_cause(line):
    def scenario(compile, calls=8):
        names = script(STEP.format(line))
        step = compile(names["step"])
        for _ in range(calls):
            yield step(T.randn(3)), names["w"], names["file"].getvalue()

    blamed, cause = ELSEWHERE.get(line) or (line, OBSTACLES[line])
    (message,) = compare(scenario, fullgraph=False)
    problem, place, _ = message.splitlines()
    assert cause in problem and "script.py:" in place and blamed in place
    with pytest.raises(CompileError, match="cannot be replayed"):
        list(scenario(T.compile(backend="numpy", fullgraph=True), calls=3))


def test_a_call_that_does_not_print_is_still_replayed(capsys):
    @T.compile(backend="numpy")
    def step(x, verbose):
        if verbose:
            print("now")
        return x * 2

    with pytest.warns(CompileWarning) as caught:
        for i in range(12):
            step(T.ones(1), i % 4 == 0)
    assert [x.filename for x in caught] == [__file__]
    assert capsys.readouterr().out == "now\n" * 3 and step.replays == 8


def test_a_number_that_keeps_changing_ends_in_a_warning_and_a_bounded_cache():
    step = T.compile(lambda x, rate: x * rate, backend="numpy")
    with pytest.warns(CompileWarning, match="rate keeps changing") as caught:
        assert [step(T.ones(()), n).item() for n in range(90)] == list(range(90))
    assert len(caught) == 1 and step.traces_made < 40
    assert len(step._traces) == compiling.MOST_TRACES
    for n in range(5000):
        step(T.ones(()), -n)
    assert step.traces_made < 40  # Traces that never pay become ever rarer.


def test_a_fault_of_a_back_end_is_reported_and_survived(monkeypatch):
    monkeypatch.setattr(compiling, "NumpyProgram", lambda program: 1 / 0)

    def scenario(compile):
        model = network()
        step = compile(training_step(model, optim.SGD(model.parameters(), 0.1)))
        for _ in range(4):
            yield step(*batch()), model

    (message,) = compare(scenario, fullgraph=False)
    assert "ZeroDivisionError" in message


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("bad_call", [0, 2])
def test_an_error_is_the_eager_one_and_leaves_the_same_state(backend, bad_call):
    def scenario(compile):
        model = nn.Sequential(nn.Dropout(), nn.Linear(3, 4, bias=False), nn.BatchNorm1d(4))
        optimizer = optim.Adam(model.parameters())

        @compile
        def step(x, y):
            optimizer.zero_grad()
            loss = F.cross_entropy(model(x), y) + F.dropout(x).sum()
            loss.backward()
            optimizer.step()
            return loss

        for call in range(5):
            try:
                yield step(T.randn(6, 3), T.full((6,), 9 if call == bad_call else 1))
            except IndexError as error:
                yield str(error)
            yield model, optimizer

    assert compare(scenario, backend)[0].replays == 3


@pytest.mark.parametrize(
    "options, error",
    [
        ({"backend": "inductor"}, ValueError),
        ({"mode": "max-autotune"}, NotImplementedError),
        ({"fulgraph": True}, TypeError),
        ({"model": nn.Linear}, TypeError),
    ],
)
def test_bad_options(options, error):
    with pytest.raises(error, match="compile: "):
        T.compile(**{"model": T.relu, **options})


@pytest.mark.parametrize("place", ["__init__", "on_read", "_review", "close"])
def test_ctrl_c_while_tracing_does_not_stop_later_traces(place, monkeypatch):
    def interrupt(*args, **named):
        raise KeyboardInterrupt

    step = T.compile(lambda x: x.sum().item(), backend="numpy")
    with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
        patches.setattr(compiling.Tracer, place, interrupt)
        step(T.ones(2))
    assert [step(T.ones(3)), step(T.zeros(3))] == [3, 0] and step.replays == 1
