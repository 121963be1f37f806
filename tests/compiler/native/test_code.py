"""What the native back end makes, and what it leaves to NumPy."""

import re

import llvmlite.binding as llvm
import pytest

import tinygrad_edu as T
import tinygrad_edu.nn.functional as F
from tinygrad_edu.compiler import CompileWarning, recording, tracing
from tinygrad_edu.compiler.native import assembling, machine


def traced(function, *inputs):
    compiled = T.compile(function, "native", fullgraph=True)
    compiled(*inputs)
    ours, expected = compiled(*inputs), function(*inputs)
    assert T.allclose(ours, expected, rtol=1e-4, atol=1e-4)
    return compiled


def test_a_layer_is_one_kernel_and_one_call():
    layer = T.nn.Linear(48, 64).requires_grad_(False)
    layer.weight.data = layer.weight.data.T.contiguous().T
    compiled = traced(lambda x: layer(x).relu(), T.randn(32, 48))
    assert re.findall(r"# kernel\d+: (.*) over", compiled.source) == ["dot, add, maximum"]
    assert compiled.source.count("run_kernels") == 1
    assert "fmuladd" in compiled.ir
    assert "kernel0" in compiled.assembly


def test_the_same_code_compiles_for_arm(monkeypatch):
    narrow = machine.host()._replace(vector_bytes=16)
    monkeypatch.setattr(machine, "host", lambda: narrow)
    compiled = traced(lambda x: F.cross_entropy((x @ x.T).tanh(), T.arange(37)), T.randn(37, 21))
    assert not re.search(r"x86|\b(fast|nnan|ninf|nsz|afn)\b", compiled.ir)
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    arm = llvm.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine()
    assert "fmla" in arm.emit_assembly(llvm.parse_assembly(compiled.ir))


def test_numpy_runs_between_native_segments():
    compiled = traced(lambda x: ((x * 2).sort().values.cumsum(1) + 1).tanh(), T.randn(5, 6))
    assert compiled.source.count("run_kernels") >= 2
    assert "cumsum(" in compiled.source


def test_large_products_go_to_blas():
    compiled = traced(lambda x: (x @ x.T).relu(), T.rand(1000, 600))
    assert "np.matmul" in compiled.source


def test_a_long_loop_reuses_its_kernels():
    def recurrence(steps):
        def run(h, w):
            for _ in range(steps):
                h = (h @ w).tanh()
            return h

        return traced(run, T.randn(8, 16), T.randn(16, 16) / 8).ir

    assert recurrence(300) == recurrence(10)


def test_a_trace_with_too_much_code_runs_on_numpy(monkeypatch):
    monkeypatch.setattr(assembling, "MOST_LINES", 500)
    compiled = traced(lambda x: sum(x[:n].exp().sum() for n in range(1, 30)), T.randn(30))
    assert "run_kernels" not in compiled.source


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (lambda: T.nn.Conv1d(3, 5, 4, stride=3, padding=2), (2, 3, 17)),
        (lambda: T.nn.Conv2d(4, 18, 3, padding=1), (3, 4, 9, 11)),
        (lambda: T.nn.Conv2d(6, 6, (3, 2), (2, 1), (3, 0), (1, 2), groups=6), (2, 6, 10, 7)),
        (lambda: T.nn.Conv3d(4, 6, 2, groups=2, bias=False), (1, 4, 3, 4, 5)),
        (lambda: T.nn.ConvTranspose2d(4, 2, 3, 2, 2, 1, groups=2), (2, 4, 5, 6)),
        (lambda: T.nn.MaxPool2d(3, 2, 1, ceil_mode=True), (2, 19, 8, 9)),
        (lambda: T.nn.AdaptiveMaxPool1d(3), (5, 7)),
        (lambda: T.nn.LSTM(5, 7, bidirectional=True), (3, 2, 5)),
        (lambda: T.nn.GRU(5, 7), (3, 2, 5)),
        (lambda: T.nn.TransformerEncoderLayer(8, 2, 12, 0.0, "gelu"), (5, 2, 8)),
        (lambda: T.nn.BatchNorm2d(3), (4, 3, 5, 5)),
        (lambda: T.nn.LogSoftmax(1), (4, 9)),
    ],
)
def test_common_layers_need_no_numpy(layer, shape):
    layer = layer()

    def gradients(x):
        out = layer(x)
        out = out[0] if isinstance(out, tuple) else out
        found = T.autograd.grad((out * out.tanh()).sum(), [x, *layer.parameters()])
        return T.cat([grad.flatten() for grad in found])

    compiled = traced(gradients, T.randn(shape, requires_grad=True))
    code = [line for line in compiled.source.splitlines()[1:] if not line.strip().startswith("#")]
    assert len(code) == 1
    assert "run_kernels" in code[0]


@pytest.mark.parametrize("depth", [16_384, 16_001])
def test_a_long_product_goes_by_blocks(depth):
    compiled = traced(lambda a, b: a.T @ b / depth, T.randn(depth, 20), T.randn(depth, 17))
    assert f"dot over {depth // 512} x" in compiled.source


def test_a_step_with_too_many_ops_is_traced_only_once(monkeypatch):
    monkeypatch.setattr(recording, "MOST_OPS", 20)
    tracers, run = [], tracing.Tracer.run
    monkeypatch.setattr(tracing.Tracer, "run", lambda *args: tracers.append(1) or run(*args))
    compiled = T.compile(lambda x: sum(x * n for n in range(30)))
    with pytest.warns(CompileWarning, match="more than 20 ops") as caught:
        results = [compiled(T.tensor(float(n))).item() for n in range(50)]
    assert results == [435 * n for n in range(50)]
    assert len(caught) == len(tracers) == 1
