import tracemalloc

import numpy as np
import pytest
from support import check, const, leaf

import tinygrad_edu as T
from tinygrad_edu import nn


def test_in_place_update_of_a_leaf_is_allowed_only_under_no_grad():
    w = leaf([1.0, 2.0])
    with pytest.raises(RuntimeError):
        w -= 0.5
    check(w, [1, 2])
    with T.no_grad():
        w -= 0.5
    check(w, [0.5, 1.5])
    assert w.requires_grad and w.is_leaf


def test_changing_a_saved_tensor_in_place_makes_backward_raise():
    w, x = leaf([1.0, 2.0]), const([3.0, 4.0])
    loss = (w * x).sum()
    x.add_(1)
    with pytest.raises(RuntimeError):
        loss.backward()


def test_item_assignment_cuts_the_old_gradient_and_routes_the_new_one():
    x, v = leaf([1.0, 2.0, 3.0]), leaf(5.0)
    y = x * 2
    y[1] = v * 3
    y.backward(const([1.0, 10.0, 100.0]))
    check(y, [2, 15, 6])
    check(x.grad, [2, 0, 200])
    check(v.grad, 30)


def test_accumulating_into_one_addend_leaves_the_other_gradient_alone():
    a, b = leaf([1.0, 2.0]), leaf([3.0, 4.0])
    (a + b).sum().backward()
    (a * 5).sum().backward()
    check(a.grad, [6, 6])
    check(b.grad, [1, 1])


def through_numpy(x):
    x.numpy()[...] = 9


CHANGES = {
    "in place": lambda x: x.mul_(3),
    "item assignment": lambda x: x.__setitem__(0, 9),
    "a view": lambda x: x.view(1, 2)[0].zero_(),
    "detach": lambda x: x.detach().fill_(9),
    ".data": lambda x: x.data.add_(5),
    ".data assigned": lambda x: setattr(x, "data", T.full((2,), 9.0)),
    "numpy": through_numpy,
    "numpy of a view": lambda x: through_numpy(x[1:]),
    "asarray": lambda x: np.asarray(x).fill(9),
    "a second tensor": lambda x: T.from_numpy(x.numpy()).zero_(),
    "in place, then looked at": lambda x: x.mul_(3).numpy(),
    "init": lambda x: nn.init.normal_(x),
}


class Product(T.autograd.Function):
    @staticmethod
    def forward(ctx, w, x, how):
        ctx.save_for_backward(x) if how == "saved" else None
        ctx.kept = {"saved": None, "attribute": x, "array": [x.numpy()] if how == "array" else 0}[
            how
        ]
        return w * x

    @staticmethod
    def backward(ctx, grad):
        kept = ctx.saved_tensors[0] if ctx.kept is None else ctx.kept
        return grad * (kept[0] if isinstance(kept, list) else kept), None, None


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("how", ["op", "saved", "attribute", "array"])
@pytest.mark.parametrize(
    "source", [const, lambda x: T.from_numpy(np.float32(x))], ids=["own", "shared"]
)
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_after_forward_gives_the_right_gradient_or_an_error(
    change, source, how, create_graph
):
    w, x = leaf([1.0, 2.0]), source([3.0, 4.0])
    loss = (w * x if how == "op" else Product.apply(w, x, how)).sum()
    CHANGES[change](x)
    try:
        loss.backward(create_graph=create_graph)
    except RuntimeError as error:
        assert "modified in place" in str(error)
    else:
        check(w.grad, [3, 4])


def test_a_numpy_buffer_can_be_refilled_between_uses():
    w, buffer = leaf([1.0]), np.zeros(1, np.float32)
    x, loss = T.from_numpy(buffer), 0
    for value in (1, 1, 10, 100):
        buffer[0] = value
        loss = loss + w * x
    loss.backward()
    check(w.grad, [112])


def test_a_shared_matrix_used_in_a_loop_is_copied_once():
    matrix, x = T.from_numpy(np.eye(100, dtype=np.float32)), leaf(np.ones(100))
    tracemalloc.start()
    for _ in range(100):
        x = matrix @ x
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert used < 20 * matrix.numpy().nbytes


def test_looking_at_a_saved_tensor_through_numpy_is_harmless():
    x = leaf([0.0])
    y = x.sigmoid()
    assert y.detach().numpy() == 0.5
    y.backward()
    check(x.grad, [0.25])


def test_an_index_changed_after_forward_is_not_used():
    x, index = leaf([1.0, 2.0]), np.array([0])
    y = x[index]
    index[0] = 1
    y.backward()
    check(x.grad, [1, 0])
    tensor = T.tensor([0])
    y = x[tensor]
    tensor += 1
    with pytest.raises(RuntimeError, match="modified in place"):
        y.backward()


def test_an_optimizer_step_between_forward_and_backward_is_an_error():
    w = leaf([2.0])
    loss = (w * w).sum()
    loss.backward(retain_graph=True)
    T.optim.SGD([w], lr=0.1).step()
    with pytest.raises(RuntimeError, match="optimizer step"):
        loss.backward()


def test_a_value_that_a_repeated_index_overwrites_gets_no_gradient():
    x, values = T.zeros(2), leaf([1.0, 2.0, 3.0])
    x[[0, 1, 0]] = values
    x.sum().backward()
    check(x, [3, 2])
    check(values.grad, [0, 1, 1])


def test_multiplying_in_place_by_itself_uses_the_old_values():
    x = leaf([3.0])
    y = x + 0
    y *= y
    y.backward()
    check(x.grad, [6])


def test_reading_and_writing_rows_does_not_copy_the_whole_tensor_each_time(monkeypatch):
    x, out = leaf(np.ones((50, 3))), T.zeros(50, 3)
    for i in range(50):
        out[i] = x[i] * i
    targets, add_at, put = set(), T.core.backward.add_at, T.core.primitives.put
    kept = []

    def spy(op):
        def call(value, target, *key):
            kept.append(target)
            targets.add(id(target))
            return op.forward(value, target, *key)

        return call

    monkeypatch.setattr(T.core.backward, "add_at", spy(add_at))
    monkeypatch.setattr(T.core.primitives, "put", spy(put))
    T.autograd.backward(out.sum(), inputs=x)
    assert (len(kept), len(targets)) == (50 + 49, 2)  # Into one array for `x`, and one for `out`.
    check(x.grad, np.arange(50)[:, None] * np.ones(3))


def test_views_keep_working_when_their_parent_is_reshaped_in_place():
    w = leaf(2.0)
    x = T.ones(3)
    tail = x[1:]
    x.unsqueeze_(0)
    tail *= w
    x.sum().backward()
    check(x, [[1, 2, 2]])
    check(w.grad, 2)


def test_a_view_of_a_tensor_that_was_given_other_memory_stands_alone():
    w, x = leaf(2.0), T.ones(3)
    tail = x[1:]
    x.data = T.zeros(3)
    tail *= w
    assert tail.requires_grad and not x.requires_grad
    check(x, [0, 0, 0])


def test_writes_that_cannot_be_right_are_refused():
    with pytest.raises(RuntimeError, match="expanded"):
        T.ones(1).expand(3).add_(1)
    y = leaf([1.0, 2.0]) * 2
    with T.no_grad():
        view = y[0]
    with pytest.raises(RuntimeError, match="under no_grad"):
        view.mul_(2)
    with pytest.raises(RuntimeError, match="view of a leaf"):
        leaf([1.0, 2.0])[0].zero_()
