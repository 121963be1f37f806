"""What several test files share."""

import warnings

import numpy as np

import tinygrad_edu as T


def leaf(values):
    return T.tensor(np.array(values, dtype=np.float32), requires_grad=True)


def const(values):
    return T.tensor(np.array(values, dtype=np.float32))


def check(tensor, expected, rtol=1e-5, atol=1e-6):
    """Compare shape and values; NaN never counts as a match."""
    actual, expected = tensor.detach().numpy(), np.asarray(expected, dtype=np.float64)
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol, equal_nan=False)


_TOLERANCE = {"float16": 2e-3, "float32": 2e-5, "float64": 1e-10}


def assert_same(ours, theirs):
    """Our result and PyTorch's have the same structure, dtypes, shapes and values."""
    if isinstance(ours, T.Tensor):
        assert str(ours.dtype) == str(theirs.dtype)
        assert ours.shape == tuple(theirs.shape)
        assert ours.requires_grad == theirs.requires_grad
        a, b = np.array(ours.tolist()), np.array(theirs.tolist())
        tolerance = _TOLERANCE.get(ours.dtype.name, 0)
        np.testing.assert_allclose(a * 1, b * 1, rtol=tolerance, atol=tolerance / 10)
    elif isinstance(ours, dict):
        assert list(ours) == list(theirs)
        assert_same(list(ours.values()), list(theirs.values()))
    elif isinstance(ours, (tuple, list)):
        assert len(ours) == len(theirs)
        for a, b in zip(ours, theirs, strict=True):
            assert_same(a, b)
    elif isinstance(ours, float):
        np.testing.assert_allclose(ours, theirs, rtol=2e-5, atol=1e-12)
    else:
        assert ours == theirs or repr(ours) == repr(theirs)


def assert_agrees(torch, program):
    """`program(framework)` gives the same result, or the same type of error, under both."""
    torch.manual_seed(0)
    T.manual_seed(0)
    try:
        with warnings.catch_warnings(action="ignore"):
            expected = program(torch)
    except Exception as error:
        try:
            program(T)
        except type(error):
            return
        raise AssertionError(f"PyTorch raises {error!r}, and we do not") from None
    assert_same(program(T), expected)
