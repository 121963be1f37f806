import copy
import itertools

import numpy as np
import pytest
from support import assert_same, check, const, leaf

import tinygrad_edu as T
from tinygrad_edu import nn


def test_python_and_numpy_scalars_never_widen_float32():
    x = leaf([1.0, 2.0])
    for y in [
        x * 0.1,
        1 / x,
        x + np.float64(0.5),
        x * T.tensor(2.0, dtype=T.float64),
        x.mean(),
        x.sum() + 1,
    ]:
        assert y.dtype == T.float32
    (x.mean() / 3).backward()
    assert x.grad.dtype == T.float32


def test_integer_and_bool_tensors_promote_to_float32_or_int64():
    n, flags = T.tensor([1, 2, 5]), T.tensor([True, False, True])
    for y in [n / 2, n * 0.5, n + const([1.0, 1.0, 1.0]), flags * 1.5]:
        assert y.dtype == T.float32
    assert (n + 1).dtype == T.int64
    assert flags.sum().dtype == T.int64
    check(n / 2, [0.5, 1, 2.5])


def test_numpy_scalar_on_the_left_yields_a_tracked_tensor():
    x = leaf([1.0, 4.0])
    y = np.float64(3.0) * x
    assert isinstance(y, T.Tensor)
    assert y.dtype == T.float32
    y.sum().backward()
    check(x.grad, [3, 3])


def test_ndarray_times_tensor_is_refused_or_tracked_but_never_leaves_the_graph():
    x = leaf([1.0, 4.0])
    try:
        y = np.array([2.0, 5.0], dtype=np.float32) * x
    except TypeError:
        return  # PyTorch refuses; a tracked result is acceptable too, a bare array is not.
    assert isinstance(y, T.Tensor)
    y.sum().backward()
    check(x.grad, [2, 5])


NAMES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]


def operands(F):
    tensors = [F.tensor(data).to(getattr(F, name)) for name in NAMES for data in (3, [2, 3])]
    return [*tensors, True, 2, -300, 2.5, np.float64(1.5), np.int64(2)]


@pytest.mark.parametrize("symbol", ["+", "-", "*", "/", "**", "<", "==", "&", "+=", "/="])
def test_promotion_matches_pytorch(torch, symbol):
    def program(F, i, j):
        names = dict(a=copy.deepcopy(made[F][i]), b=made[F][j])
        exec(f"a {symbol} b" if symbol in ("+=", "/=") else f"a = a {symbol} b", names)
        return names["a"]

    made = {F: operands(F) for F in (T, torch)}
    for i, j in itertools.product(range(len(made[T])), repeat=2):
        a, b = made[T][i], made[T][j]
        exact_here = symbol in ("<", "==", "**") and -300 in [x for x in (a, b) if type(x) is int]
        if (T.is_tensor(a) or (T.is_tensor(b) and type(a) in (int, float))) and not exact_here:
            try:
                expected = program(torch, i, j)
            except (RuntimeError, TypeError):
                continue
            assert_same(program(T, i, j), expected)


def test_a_comparison_does_not_wrap_its_number_round():
    assert (T.tensor([100], dtype=T.uint8) < 300).item()


def test_float16_is_computed_in_float32():
    x = T.full((70_000,), 2.0, dtype=T.half, requires_grad=True)
    mean = x.mean()
    mean.backward()
    assert (mean.item(), mean.dtype, x.grad.dtype) == (2, T.half, T.half)
    assert (T.tensor([0.001], dtype=T.half) * 100_000).item() == pytest.approx(100, rel=1e-3)


def test_a_gradient_has_the_dtype_of_its_tensor():
    x = leaf([1.0, 2.0])
    (x * T.tensor([3.0, 4.0], dtype=T.float64)).sum().backward()
    assert x.grad.dtype is T.float32
    check(x.grad, [3, 4])


def test_the_default_dtype_can_be_changed():
    T.set_default_dtype(T.float64)
    try:
        made = [T.tensor(1.0), T.ones(1), T.tensor(1) / 2, nn.Linear(1, 1).weight]
    finally:
        T.set_default_dtype(T.float32)
    assert {x.dtype for x in made} == {T.float64}


def test_a_0d_operand_is_not_narrowed_to_float16_first():
    assert (T.tensor([6e4]).half() / T.tensor(100_000)).item() == pytest.approx(0.6, rel=1e-3)
