"""Some ops take another way when the input is large, or when nothing records them."""

import math
import operator
import pickle

import numpy as np
import pytest
from support import assert_agrees, check, leaf

import tinygrad_edu as T
from tinygrad_edu.core.op import observers
from tinygrad_edu.core.views import lineage

ODD = [0.0, -0.0, math.inf, -math.inf, math.nan, 1e-40, -1e-40, 3e38]


def many(odd=(), dtype="f"):
    values = np.random.default_rng(0).normal(0, 50, (67, 131)).astype(dtype)
    values[3, : len(odd)] = odd
    return values


def same(tensor, array):
    np.testing.assert_array_equal(tensor.detach().numpy(), array, strict=True)


@pytest.mark.parametrize("odd", [(), ODD[:2], ODD[5:7], ODD])
@pytest.mark.parametrize("divisor", [2.0, -0.3, 7, 1e-6, 0.0, math.inf, many()[0]])
def test_remainder_is_exact(odd, divisor):
    x = many(odd)
    with np.errstate(all="ignore"):
        expected = x % divisor
    result = T.tensor(x) % divisor
    same(result, expected)
    same(result.nan_to_num().signbit(), np.signbit(np.nan_to_num(expected)))


@pytest.mark.parametrize("dtype", ["f", "d", "i", "?"])
def test_choosing(dtype):
    x, mask = many(ODD if dtype in "fd" else (), dtype), many().T.reshape(67, 131) > 0
    tensor, condition = T.tensor(x), T.tensor(mask)
    same(T.where(condition, tensor, tensor[0]), np.where(mask, x, x[0]))
    same(T.where(condition.T, tensor[:, 0], tensor.T), np.where(mask.T, x[:, 0], x.T))
    same(tensor.masked_fill(condition, 1), np.where(mask, x.dtype.type(1), x))
    same(tensor[condition], x[mask])
    same(tensor.view(67, 1, 131).nonzero(), np.argwhere(x[:, None]))
    if dtype != "?":
        same(T.where(condition, -2, tensor), np.where(mask, -2, x))
        same(tensor.clamp(-3, 9), np.clip(x, -3, 9))


def test_a_large_transpose_is_copied_whole():
    values = np.random.default_rng(0).random((70, 1100), np.float32)
    x = T.zeros(1100, 70, requires_grad=True)
    x.T.backward(T.tensor(values))
    for result in (x.grad, T.tensor(values).T.contiguous()):
        same(result, values.T)
        assert result.is_contiguous()


def test_a_large_mask_sends_its_gradient_back():
    x = leaf(many())
    (x[x > 0] ** 2).sum().backward()
    check(x.grad, 2 * np.maximum(many(), 0))


@pytest.mark.parametrize("count", [0, 1, 1024, 1025, 8193, 2**20 + 5, 9 * 2**20])
def test_long_sums_keep_their_digits(count):
    x = np.random.default_rng(0).random(count, np.float32)
    check(T.tensor(x).sum(), x.sum(dtype=np.float64), rtol=1e-6)


@pytest.mark.parametrize("count", [17, 511, 512, 513, 65535, 65536, 65537, 98319, 140001])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_long_draws_follow_pytorch(torch, count, dtype):
    def program(t):
        blank = t.empty(count, dtype=getattr(t, dtype))
        normal = blank.clone().normal_(20, 2), blank.clone().uniform_(1, 3)
        return normal, t.randperm(count), t.randint(-3, 1000, (count,)), t.rand(2)

    assert_agrees(torch, program)


def outcome(write, dtype, source):
    target = T.arange(6).view(2, 3).to(dtype)
    try:
        write(target, source)
    except Exception as error:
        return repr(error), target.tolist()
    return repr(target.tolist()), target._storage.written_at > 0


WRITES = [operator.iadd, operator.isub, operator.imul, operator.itruediv]
WRITES += [T.Tensor.fill_, T.Tensor.copy_]
KEYS = [0, 5, (1, 2), (None, slice(1)), (0, 0, 0), T.tensor([1, 1]), T.tensor([[1, 0, 1]] * 2) > 0]
WRITES += [lambda x, value, key=key: x.__setitem__(key, value) for key in KEYS]
MASKS = [KEYS[-1], KEYS[-1][0], KEYS[-1][None], KEYS[-1].long(), T.tensor([True, False])]
WRITES += [lambda x, value, mask=mask: x.masked_fill_(mask, value) for mask in MASKS]


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("dtype", [T.float16, T.float32, T.int64, T.uint8, T.bool])
def test_a_direct_write_does_what_the_engine_does(write, dtype):
    tensors = [T.full(shape, 2.6) for shape in [(), (1,), (3,), (4,), (1, 1, 3), (2, 2, 3)]]
    sources = [0, 3, -1, 300, 2**70, 0.1, 1e40, *tensors, *[x.to(dtype) for x in tensors]]
    direct = [outcome(write, dtype, source) for source in sources]
    observers.append(lambda *_: None)
    try:
        assert direct == [outcome(write, dtype, source) for source in sources]
    finally:
        observers.pop()


VIEWS = [lambda h: h.view(h.shape), lambda h: h.t(), lambda h: h[1:], lambda h: h[None][0, :, 1:]]


@pytest.mark.parametrize("take_view", VIEWS)
@pytest.mark.parametrize("dims", [(0, 1), (1, 0)])
@pytest.mark.parametrize("gaps", [False, True])
def test_writes_through_ever_more_views(torch, take_view, dims, gaps):
    def program(t):
        x = t.rand(30, 31, requires_grad=True)
        root = h = x.permute(dims) * 1
        if gaps:
            root = h = t.zeros(70, 63)[3:63:2, 1::2].permute(dims).detach().copy_(h)
        kept = []
        for step in range(25):
            kept.append(h := take_view(h))
            if step % 2:
                h.mul_(1.1)
            else:
                h[0] = x[0, 0]
            assert t is torch or len(lineage(h)) < 10
        (root.sum() + sum((view * view).mean() for view in kept)).backward()
        return root, x.grad, h._base is root

    assert_agrees(torch, program)


@pytest.mark.parametrize("key", [(), (0,), (slice(2),), (None,), (1, None, slice(None)), (0, 1, 2)])
def test_a_key_that_starts_with_dots(torch, key):
    def program(t):
        part = t.rand(2, 3, 4, requires_grad=True)[..., *key]
        return part, part.grad_fn.name()

    assert_agrees(torch, program)


@pytest.mark.parametrize("dtype", [None, T.float32, T.float64, T.int64])
def test_tensor_copies_a_tensor_through_ops(dtype):
    x, seen = leaf([[1.5, 2.5], [3.5, 4.5]]).t(), []
    observers.append(lambda op, args, result: seen.append(result._array))
    try:
        made = T.tensor(x, dtype=dtype)
    finally:
        observers.pop()
    assert seen[-1] is made._array and made.is_contiguous() and not made.requires_grad
    assert made.tolist() == x.to(dtype or x.dtype).tolist() and made.data_ptr() != x.data_ptr()


@pytest.mark.parametrize("name", ["cumsum", "cumprod"])
@pytest.mark.parametrize("dim", [0, 1, 2])
def test_many_running_totals_side_by_side(torch, name, dim):
    def program(t):
        x = t.rand(30, 40, 20, requires_grad=True)
        result = getattr(x, name)(dim)
        result.backward(t.rand(x.shape))
        return result, x.grad, result.is_contiguous(), getattr((x * 3).long(), name)(dim)

    assert_agrees(torch, program)


def test_backward_leaves_the_given_gradient_alone_and_may_start_from_a_grad():
    x, y, given = leaf([1.0, 2.0]), leaf([3.0, 4.0]), T.ones(2, dtype=T.float64)
    for _ in range(2):
        (x + y + x).backward(given)
    check(given, [1, 1])
    (x + y).backward(x.grad)
    check(x.grad, [8, 8])
    check(y.grad, [6, 6])


def test_an_op_and_its_method_can_be_pickled():
    for function in (T.tanh, T.Tensor.tanh):
        assert pickle.loads(pickle.dumps(function)) is function


def test_an_op_kept_in_a_class_is_not_given_self():
    class Model:
        activation = T.tanh

    check(Model().activation(T.zeros(1)), [0])


@pytest.mark.parametrize("size", [(), (4,), (3, 1), (2, 3, 4), (1, 1, 1), (2,), (1, 2, 3, 4)])
@pytest.mark.parametrize("dtype", ["float32", "int32", "bool"])
def test_sum_to_size(torch, size, dtype):
    assert_agrees(
        torch, lambda t: t.arange(24).view(2, 3, 4).to(getattr(t, dtype)).sum_to_size(size)
    )


def test_a_batch_of_pillow_images_suggests_to_tensor():
    image = pytest.importorskip("PIL.Image").new("L", (2, 2))
    with pytest.raises(TypeError, match=r"transform=ToTensor\(\)"):
        next(iter(T.utils.data.DataLoader([(image, 0)])))
