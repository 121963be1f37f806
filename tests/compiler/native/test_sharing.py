"""Threads share large kernels, and change no result."""

import threading

import numpy as np
import pytest
from compiler.programs import Trainer, assert_alike, programs
from hypothesis import given, settings

import tinygrad_edu as T
from tinygrad_edu.compiler.native import loops, sharing


@pytest.fixture
def threads(monkeypatch):
    """Share every kernel, however small. Gives a function that sets the number of threads."""
    monkeypatch.setattr(sharing, "_WORTH_SHARING", 0)
    loops.written.cache_clear()
    yield lambda count: monkeypatch.setattr(sharing, "thread_count", lambda: count)
    loops.written.cache_clear()


def trained(program, steps):
    T.manual_seed(0)
    trainer = Trainer(program, np.float32)
    step = T.compile(trainer.step, "native", fullgraph=True)
    return [x for _ in range(steps) for x in step(*trainer.batch())] + trainer.state(), step


@settings(max_examples=settings().max_examples // 3)
@given(programs())
def test_any_number_of_threads_gives_the_same_bits(threads, program):
    threads(1)
    expected, _ = trained(program, 6)
    threads(3)
    assert_alike(trained(program, 6)[0], expected, 0)


def test_a_bad_index_in_another_threads_piece_is_reported(threads):
    threads(2)
    table, index = T.randn(50, 64), T.randint(50, (20_000,))
    compiled = T.compile(lambda index: table[index], "native", fullgraph=True)
    for _ in range(20):
        assert T.equal(compiled(index), table[index])
        with pytest.raises(IndexError):
            compiled(T.cat([index[1:], T.tensor([50])]))
    assert "wake" in compiled.source


def test_two_callers_can_want_the_helpers_at_once(threads):
    threads(2)
    x = T.randn(300, 200)
    steps = [T.compile(lambda x: (x @ x.T).tanh().sum(1), "native") for _ in range(2)]
    expected = [[step(x), step(x)][1] for step in steps]
    agreed = [False, False]

    def run(i):
        agreed[i] = all([T.equal(steps[i](x), expected[i]) for _ in range(200)])

    callers = [threading.Thread(target=run, args=(i,)) for i in range(2)]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert agreed == [True, True]
