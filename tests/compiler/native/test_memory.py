"""Generated code stays inside its arrays. A step outside one here ends the whole test run."""

import ctypes
import itertools
import mmap
import sys
import threading

import numpy as np
import pytest
from compiler.programs import Trainer, assert_alike, programs
from hypothesis import given, settings, strategies as st

import tinygrad_edu as T
import tinygrad_edu.nn.functional as F
from tinygrad_edu.compiler.native import assembling, memory
from tinygrad_edu.compiler.native.drafting import Call

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="guard pages need mprotect")


def fenced(array, at_end=True):
    """A copy of the array that begins or ends at a page which may not be touched."""
    page = mmap.PAGESIZE
    inner = (array.nbytes // page + 1) * page
    whole = np.frombuffer(mmap.mmap(-1, inner + 2 * page), np.uint8)
    for start in 0, page + inner:
        address = ctypes.c_void_p(whole.ctypes.data + start)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    start = page + (inner - array.nbytes) * at_end
    copy = whole[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def assert_within_buffers(plan):
    """Temporaries are neighbours in the arena, so no page can come between them."""
    for kernel, _, views in [step for step in plan.steps if isinstance(step, Call)]:
        for access, view in zip([*kernel.accesses, kernel.output], views, strict=False):
            spans = [(n - 1) * s for n, s in zip(kernel.sizes, access.strides, strict=True)]
            spans += [(x.size - 1) * x.stride for x in access.lookups]
            low, high = (view.offset + sum(f(x, 0) for x in spans) for f in (min, max))
            if view.buffer.outside is None:
                assert low >= 0
                assert (high + 1) * view.dtype.itemsize <= view.buffer.nbytes


@settings(max_examples=settings().max_examples // 2)
@given(programs(), st.sampled_from(["plain", "transposed", "gaps"]), st.booleans(), st.booleans())
def test_random_programs_between_guard_pages(target, program, layout, at_end, single):
    def train(compile, dtype):
        T.manual_seed(0)
        trainer = Trainer(program, dtype, lambda x: fenced(x, at_end))
        step = compile(trainer.step)
        return [x for _ in range(3) for x in step(*trainer.batch(layout))] + trainer.state()

    def checked(program, plan, *rest, make=assembling.NativeProgram):
        assert_within_buffers(plan)
        return make(program, plan, *rest)

    dtype = np.float32 if single else np.float64
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory, "allocate", lambda n: fenced(np.full(n, 255, np.uint8), at_end))
        patch.setattr(assembling, "NativeProgram", checked)
        ours = train(lambda step: T.compile(step, "native", fullgraph=True), dtype)
    assert_alike(ours, train(lambda step: step, dtype), 2e-4 if single else 1e-9)


LOOKUPS = {
    "index": lambda table, i: table[i],
    "column": lambda table, i: table.T[:, i],
    "embedding": lambda table, i: F.embedding(i, table),
    "gather": lambda table, i: table.gather(1, i[:, None]),
    "select": lambda table, i: table.index_select(1, i),
    "write": lambda table, i: table.clone().index_put_((i,), table[0]),
    "add": lambda table, i: table.index_add(0, i, table),
    "classes": lambda table, i: F.cross_entropy(table, i),
}


@pytest.mark.parametrize("name", LOOKUPS)
def test_a_bad_index_gives_the_eager_error(name):
    table, index = T.from_numpy(fenced(np.ones((19, 19), np.float32))), T.arange(19)
    compiled = T.compile(LOOKUPS[name], "native", fullgraph=True)
    for _ in range(2):
        assert T.allclose(compiled(table, index), LOOKUPS[name](table, index))
    for bad in 19, -20, 2**40, -(2**63):
        index[-1] = bad
        with pytest.raises(IndexError) as eager:
            LOOKUPS[name](table, index)
        with pytest.raises(IndexError) as ours:
            compiled(table, index)
        assert str(ours.value) == str(eager.value)


def read_only(array):
    array.flags.writeable = False
    return array


def field_of_records(array):
    records = fenced(np.zeros(array.shape, [("flag", "u1"), ("value", array.dtype)]))
    records["value"] = array
    return records["value"]


ODD_ARRAYS = {
    "read-only": lambda x: read_only(fenced(x)),
    "backwards": lambda x: fenced(x, at_end=False)[::-1, ::-1],
    "repeated": lambda x: np.broadcast_to(fenced(x[0]), x.shape),
    "unaligned": field_of_records,
    "empty": lambda x: fenced(x)[:0],
    "one row": lambda x: fenced(x)[-1:],
}


@pytest.mark.parametrize("kind", ODD_ARRAYS)
def test_odd_arrays_after_an_ordinary_one(kind):
    def function(x):
        return (x.T @ x.tanh()).sum(0) + x.sum(), x * 2

    compiled, rng = T.compile(function, "native", fullgraph=True), np.random.default_rng(0)
    for make in fenced, fenced, ODD_ARRAYS[kind], ODD_ARRAYS[kind]:
        x = T.from_numpy(make(rng.standard_normal((21, 19))))
        for ours, expected in zip(compiled(x), function(x), strict=True):
            assert T.allclose(ours, expected)


def test_a_read_only_array_is_not_written():
    compiled = T.compile(lambda x: x.mul_(2), "native", fullgraph=True)
    for _ in range(2):
        compiled(T.ones(40))
    with pytest.raises(RuntimeError, match="read-only"):
        compiled(T.from_numpy(read_only(np.ones(40, np.float32))))


def test_threads_each_run_their_own_step_and_runs_repeat_exactly():
    program = [("linear", 0, 1), ("gelu", 2, 0), ("softmax", 3, 2)], "classes", "adam", 130, 33
    trainers = [Trainer(program, np.float32) for _ in range(3)]
    steps = [T.compile(trainer.step, "native", fullgraph=True) for trainer in trainers]

    def train(i, count):
        for _ in range(count):
            steps[i](*trainers[i].batch())

    for i in range(3):
        train(i, 2)
    threads = [threading.Thread(target=train, args=(i, 300)) for i in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    train(2, 300)
    for trainer in trainers[:2]:
        assert_alike(trainer.state(), trainers[2].state(), 0)


@given(st.lists(st.tuples(st.integers(0, 500), st.integers(0, 9), st.integers(0, 9)), max_size=30))
def test_buffers_that_are_alive_together_do_not_overlap(wanted):
    lives = {memory.Buffer(size): range(min(ends), max(ends) + 1) for size, *ends in wanted}
    arena = memory.make_arena([[x for x in lives if at in lives[x]] for at in range(10)])
    for at in range(10):
        used = np.zeros(len(arena), int)
        for buffer in [x for x in lives if at in lives[x]]:
            used[buffer.start : buffer.start + buffer.nbytes] += 1
        assert used.max(initial=0) <= 1
        assert used.sum() == sum(x.nbytes for x in lives if at in lives[x])


def test_a_growing_result_reuses_its_memory():
    buffers = [memory.Buffer(6400 * n) for n in range(1, 200)]
    arena = memory.make_arena(list(itertools.pairwise(buffers)))
    assert len(arena) < 4 * buffers[-1].nbytes
