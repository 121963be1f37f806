import numpy as np
import pytest

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tinygrad_edu.learn import check_gradients

X = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
Y = np.array([[0.0], [1], [1], [0]])


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def tutorial(seed, dtype):
    """The XOR tutorial's first parameters, and its gradients."""
    stream = np.random.RandomState(seed)
    shapes = {"W1": (2, 2), "b1": (1, 2), "W2": (2, 1), "b2": (1, 1)}
    params = {name: (stream.rand(*shape) * 0.1).astype(dtype) for name, shape in shapes.items()}
    x, y = X.astype(dtype), Y.astype(dtype)
    hidden = sigmoid(x @ params["W1"] + params["b1"])
    dz2 = sigmoid(hidden @ params["W2"] + params["b2"]) - y
    dz1 = dz2 @ params["W2"].T * hidden * (1 - hidden)
    return params, {
        "W1": x.T @ dz1,
        "b1": dz1.mean(0, keepdims=True),
        "W2": hidden.T @ dz2,
        "b2": dz2.mean(0, keepdims=True),
    }


def numpy_loss(dtype):
    x, y = X.astype(dtype), Y.astype(dtype)

    def loss(W1, b1, W2, b2):
        p = sigmoid(sigmoid(x @ W1 + b1) @ W2 + b2)
        return -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))

    return loss


def tensor_loss(dtype):
    x, y = tg.tensor(X.astype(dtype)), tg.tensor(Y.astype(dtype))
    return lambda W1, b1, W2, b2: F.binary_cross_entropy(
        ((x @ W1 + b1).sigmoid() @ W2 + b2).sigmoid(), y
    )


def kinds(report):
    return {name: verdict.kind for name, verdict in report.items()}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("written", [numpy_loss, tensor_loss])
@pytest.mark.parametrize("held_as", [np.asarray, tg.tensor])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_xor_tutorial(seed, written, held_as, dtype):
    params, gradients = ({k: held_as(x) for k, x in d.items()} for d in tutorial(seed, dtype))
    report = check_gradients(written(dtype), params, gradients)
    assert kinds(report) == {"W1": "factor", "b1": "ok", "W2": "factor", "b2": "ok"}
    assert str(report).count("is 4x too large. 4 is the batch size.") == 2 and not report.ok
    mended = gradients | {name: gradients[name] / 4 for name in ("W1", "W2")}
    assert check_gradients(written(dtype), params, mended).ok


A = np.array([[1.0, -2.0, 0.5], [3.0, 0.7, -1.5]])
SQUARE = A[:, :2]


@pytest.mark.parametrize("scale", [1, 1e-12, 1e12])
@pytest.mark.parametrize(
    ("w", "given", "kind", "words"),
    [
        (A, 2 * A, "ok", "correct"),
        (A, -2 * A, "sign", "wrong sign"),
        (A, A, "factor", "2x too small"),
        (A, -7 * A, "factor", "wrong sign and is 3.5x too large"),
        (A, 2 * A.T, "transpose", "transposed"),
        (SQUARE, 2 * SQUARE.T, "transpose", "transposed"),
        (A[0], np.stack([A[0], A[0]]), "missing-sum", "sum over dim 0"),
        (A[0], np.stack([2 * A[0], 2 * A[0]]), "missing-sum", "also is 2x too large"),
        (A, 2 * A + np.eye(2, 3, 2), "element", "worst element is [0, 2]"),
        (A, np.full((2, 3), np.nan), "element", "nan"),
        (A, 0 * A, "element", "worst element is [1, 0]"),
        (A, np.ones(5), "shape", "should have (2, 3)"),
    ],
)
def test_names_the_slip_at_any_scale(w, given, kind, words, scale):
    for held_as in np.asarray, tg.tensor:
        report = check_gradients(
            lambda w: (w * w).sum() * scale, {"w": held_as(w)}, {"w": given * scale}
        )
        assert report["w"].kind == kind and words in str(report)


@pytest.mark.parametrize("held_as", [np.asarray, tg.tensor])
def test_a_tiny_gradient_beside_a_large_one(held_as):
    params = {"a": held_as(A), "b": held_as(A)}
    report = check_gradients(
        lambda a, b: (a * a).sum() + 1e-7 * (b * b).sum(), params, {"a": 2 * A, "b": 6e-7 * A}
    )
    assert kinds(report) == {"a": "ok", "b": "factor"}


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64])
@pytest.mark.parametrize(
    "square",
    [
        lambda w: w * w.detach(),
        lambda w: w.detach() ** 2,
        lambda w: w * tg.tensor(w.tolist(), dtype=w.dtype),
    ],
)
def test_is_not_fooled_by_detach(square, dtype):
    params, ones = {"w": tg.tensor(A, dtype=dtype)}, tg.ones(3, dtype=dtype)

    def loss(w):
        return (square(w) @ ones).sum()

    assert check_gradients(loss, params, {"w": 2 * A}).ok
    assert "2x too small" in str(check_gradients(loss, params, {"w": A}))


def test_a_function_that_returns_a_float():
    params = {"w": tg.tensor(A).float()}
    assert check_gradients(lambda w: w.float().sin().sum().item(), params, {"w": np.cos(A)}).ok


def test_either_slope_at_a_kink_is_right():
    w = np.array([0.0, 1.0, -1.0, 2.0])
    for slopes, kind in (w > 0, "ok"), (w >= 0, "ok"), (3 * (w > 0), "factor"):
        report = check_gradients(lambda w: np.maximum(w, 0).sum(), {"w": w}, {"w": slopes})
        assert report["w"].kind == kind


@pytest.mark.parametrize("seed", range(6))
def test_kinks_within_a_float32_step_are_no_slip(seed):
    tg.manual_seed(seed)
    x, y = tg.randn(64, 3), tg.randint(8, (64,))
    params = {"w": tg.randn(3, 8).requires_grad_(), "b": tg.zeros(8).requires_grad_()}

    def loss(w, b):
        return F.cross_entropy((x @ w * 0.3 + b).relu(), y)

    loss(**params).backward()
    gradients = {"w": params["w"].grad * 64, "b": params["b"].grad}
    unfollowed = check_gradients(lambda **given: loss(**given).item(), params, gradients)
    assert kinds(unfollowed) == {"w": "factor", "b": "ok"}
    report = check_gradients(loss, params, gradients)
    assert "64 is the batch size" in str(report["w"]) and str(report["b"]) == "correct."


def test_a_tiny_parameter_near_the_edge_of_its_domain():
    w = np.array([1e-7, 2.0])
    assert check_gradients(lambda w: np.log(w).sum(), {"w": w}, {"w": 1 / w}).ok


def test_gradients_that_cancel_to_zero():
    params, gradients = tutorial(0, np.float32)
    zeros = {name: 0 * x for name, x in params.items()}
    noise = {name: 0 * x + 1e-8 for name, x in gradients.items()}
    for written in numpy_loss, tensor_loss:
        assert check_gradients(written(np.float32), zeros, zeros).ok
        assert check_gradients(written(np.float32), zeros, noise).ok


def test_arrays_keep_numpys_meaning():
    assert check_gradients(lambda w: w.var(), {"w": A}, {"w": 2 * (A - A.mean()) / A.size}).ok


def test_plain_numbers():
    report = check_gradients(lambda a, b: a * b, {"a": 2, "b": 3.0}, {"a": 3})
    assert kinds(report) == {"a": "ok", "b": "missing"}


def test_changes_nothing():
    w, other = tg.tensor(A, requires_grad=True), tg.ones((), requires_grad=True)
    tg.manual_seed(0)
    kept = F.dropout(tg.ones_like(w))
    tg.manual_seed(0)
    ours, numpys = tg.get_rng_state(), np.random.get_state()[1:3]

    def loss(w):
        return F.dropout(w).sum() * other + np.random.rand()

    with tg.no_grad():
        assert check_gradients(loss, {"w": w}, {"w": kept}).ok
    assert w.grad is None and other.grad is None and w.tolist() == A.tolist()
    assert tg.equal(ours, tg.get_rng_state())
    np.testing.assert_equal(np.random.get_state()[1:3], numpys)


@pytest.mark.parametrize(
    ("fn", "params", "gradients", "error", "words"),
    [
        (lambda w: w, {"w": A}, {"w": A}, ValueError, "one number, not shape"),
        (lambda w: None, {"w": A}, {"w": A}, ValueError, "not a NoneType"),
        (lambda w: w.sum(), {"w": A}, {"dw": A}, ValueError, "named after"),
        (lambda w: w.sum(), [A], [A], TypeError, "must be dicts"),
        (lambda v: v.sum(), {"w": A}, {"w": A}, TypeError, "keyword argument 'w'"),
        (lambda w: np.sum(w), {"w": np.ones(10**5)}, {}, ValueError, "too long"),
    ],
)
def test_misuse(fn, params, gradients, error, words):
    with pytest.raises(error, match=words):
        check_gradients(fn, params, gradients)
