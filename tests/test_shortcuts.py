import numpy as np
import pytest
from hypothesis import given, strategies as st
from op_cases import CASES
from support import check, const, leaf

import tinygrad_edu as T
from tinygrad_edu.core.op import OPS
from tinygrad_edu.shortcuts import CALLS_BEFORE_UNROLLING, Unroller


def outcome(function, arrays, tracked):
    inputs = [T.tensor(array, requires_grad=i in tracked) for i, array in enumerate(arrays)]
    result = function(*inputs)
    if result.requires_grad:
        result.backward(T.arange(result.numel()).view(result.shape))
    grads = [x.grad is not None and x.grad.tolist() for x in inputs]
    return repr((result, result.tolist(), grads, result._view is None))


@pytest.mark.parametrize("name", OPS)
@given(data=st.data())
def test_unrolled_calls_give_exactly_what_the_plain_engine_gives(name, data):
    op = OPS[name]
    function, arrays = data.draw(CASES[name])
    subsets = st.sets(st.sampled_from(range(len(arrays))))
    dtypes = st.lists(st.sampled_from("ddfe"), min_size=len(arrays), max_size=len(arrays))
    calls = [(arrays, data.draw(subsets))]
    if name not in (
        "dot",
        "matmul",
        "linear",
        "binary_cross_entropy",
        "where_positive",
    ):  # One dtype only.
        calls.append((list(map(np.asarray, arrays, data.draw(dtypes))), data.draw(subsets)))

    def outcomes():
        with T.no_grad():
            unrecorded = outcome(function, *calls[0])
        return unrecorded, [outcome(function, *call) for call in calls]

    op.plan.cache_clear()
    op.apply = op.run
    expected = outcomes()
    Unroller(op)
    for _ in range(CALLS_BEFORE_UNROLLING):
        outcome(function, *calls[0])
    assert outcomes() == expected


def test_frequent_calls_are_unrolled_and_keep_their_checks():
    unroller, w, x = Unroller(OPS["mul"]), leaf([1.0, 2.0]), const([3.0, 4.0])
    for _ in range(10 * CALLS_BEFORE_UNROLLING):
        loss = (w * x).sum()
    assert unroller.calls.total() == CALLS_BEFORE_UNROLLING
    x += 1
    with pytest.raises(RuntimeError, match="modified in place"):
        loss.backward()
    with pytest.raises(RuntimeError, match="do not broadcast"):
        w * T.ones(3)
    row = x.view(2)
    x += w  # The view now needs a gradient, though it does not know yet.
    (w * row).sum().backward()
    check(w.grad, [6, 9])
