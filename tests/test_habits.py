"""What programs do before they compute: look for a GPU, check the version, set switches."""

import importlib

import pytest
from support import assert_agrees

import tinygrad_edu as T

HABITS = """
    t.cuda.is_available(), t.cuda.device_count(), t.cuda.manual_seed_all(0), t.cuda.empty_cache()
    t.xpu.is_available(), t.backends.cudnn.benchmark, t.backends.cuda.matmul.allow_tf32
    t.set_num_threads(0)
    t.get_default_device(), t.get_float32_matmul_precision(), t.is_autocast_enabled()
    t.__version__.split(".")[:2], t.__version__ >= "2.9", t.__version__ < (2, 4)
    t.__version__ > "2.13", t.__version__ <= "2.13.0", t.__version__ < "10.0.0a1"
    t.device("cpu").__enter__().__exit__(None, None, None)
    t.autocast("cpu", enabled=False)(lambda: t.ones(1, 1) @ t.ones(1, 1))()
    t.amp.GradScaler(enabled=False).scale(t.ones(1)), t.amp.GradScaler(enabled=False).state_dict()
    (m := t.nn.DataParallel(t.nn.Linear(2, 1))).state_dict(), m(t.ones(2)), repr(m)
    t.testing.assert_close({"a": [t.ones(2), 1.0]}, {"a": [t.ones(2) + 1e-6, 1.0]})
    t.testing.assert_close(1.0, 1)
    t.testing.assert_close(t.ones(2), t.ones(2) + 1e-4)
    t.testing.assert_close(t.ones(2), t.ones(2) + 1e-4, rtol=0, atol=1e-3)
    t.testing.assert_close(t.ones(2), t.ones(2), rtol=0)
    t.testing.assert_close(t.ones(2), t.ones(1))
    t.testing.assert_close(t.ones(2), t.ones(2).double())
    t.testing.assert_close(t.ones(2), t.ones(2).double() + 1e-6, check_dtype=False)
    t.testing.assert_close(t.tensor(t.nan), t.tensor(t.nan))
    t.testing.assert_close(t.tensor([t.nan, t.inf]), t.tensor([t.nan, t.inf]), equal_nan=True)
    t.testing.assert_close(t.tensor(1), t.tensor(2))
    t.testing.assert_close(t.tensor(1.0), 1.0)
    t.testing.assert_close(t.ones(2).numpy(), t.ones(2))
    t.testing.assert_close([1], [1, 2])
"""


@pytest.mark.parametrize("line", [line.strip() for line in HABITS.strip().splitlines()])
def test_like_pytorch(torch, line):
    assert_agrees(torch, lambda t: eval(line, {"t": t}))


@pytest.mark.parametrize(
    "line",
    [
        "T.cuda.get_device_name(0)",
        "T.cuda.FloatTensor([1])",
        "T.ones(1).type(T.cuda.FloatTensor)",
        "T.set_default_device('mps')",
        "T.set_default_tensor_type('torch.cuda.FloatTensor')",
        "T.set_default_tensor_type(T.cuda.FloatTensor)",
        "with T.device('cuda'): pass",
    ],
)
def test_asking_for_a_gpu_is_a_clear_error(line):
    with pytest.raises(AssertionError, match="CPU only"):
        exec(line)


def test_there_is_no_accelerator():
    assert not (T.backends.mps.is_available() or T.mps.is_available() or T.version.cuda)
    assert not T.accelerator.is_available() and T.accelerator.current_accelerator() is None


def test_mixed_precision_switches_itself_off_for_a_gpu_and_is_refused_on_the_cpu():
    weight = T.ones(1, requires_grad=True)
    with pytest.warns(UserWarning, match="switched off"), T.cuda.amp.autocast():
        scaler = T.cuda.amp.GradScaler()
    scaler.scale(weight.sum()).backward()
    scaler.step(T.optim.SGD([weight], lr=0.25))
    assert weight.item() == 0.75
    for make in (T.autocast, T.GradScaler):
        with pytest.raises(NotImplementedError, match="enabled=False"):
            make("cpu")


def test_the_default_tensor_type():
    try:
        T.set_default_tensor_type(T.DoubleTensor)
        assert T.ones(1).dtype is T.float64
    finally:
        T.set_default_tensor_type("torch.FloatTensor")
    assert T.ones(1).dtype is T.float32


def test_the_version_parses():
    parse = pytest.importorskip("packaging.version").parse
    assert parse(T.__version__).release == (2, 13, 0) and T.__version__ >= parse("2.9")


@pytest.mark.parametrize(
    "path", ["", ".nn", ".nn.init", ".nn.modules.loss", ".optim", ".utils.data", ".backends.mps"]
)
def test_a_name_that_we_lack_says_so(path):
    module = importlib.import_module(f"tinygrad_edu{path}")
    assert not hasattr(module, "absent")
    with pytest.raises(AttributeError, match=r"tinygrad_edu does not have \S*absent"):
        _ = module.absent
    with pytest.raises(ImportError, match=r"tinygrad_edu does not have \S*absent"):
        exec(f"from tinygrad_edu{path} import absent")
