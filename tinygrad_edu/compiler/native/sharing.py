"""Sharing a large kernel among the processor's cores.

One of the kernel's output axes is cut into pieces. Each thread claims pieces, starting with its own
so that its cache stays warm, until none is left. The caller waits only for pieces that someone has
begun, so a helper that is asleep, or has no core to run on, costs nothing. No sum is ever split,
so the results are the same with any number of threads.
"""

import contextlib
import ctypes
import functools
import math
import os
import sys
import threading
from pathlib import Path

from ...settings import get_num_threads
from .kernel import Kernel, Tile
from .machine import MachineCode, host

MOST_THREADS = 16
_PIECES_PER_THREAD = 3
_WORTH_SHARING = 500_000  # Multiplications: about four microseconds.


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else MOST_THREADS
    return min(get_num_threads(), cores, MOST_THREADS)


def axis_to_share(kernel: Kernel, tile: Tile) -> int | None:
    """The axis to cut, if the kernel is large enough.

    The output's outermost one is best: the next kernel is then likely to be cut in the same place,
    and each core finds its part in its own cache.
    """
    is_product = any(term.kind == "dot" for term in kernel.terms)
    work = math.prod(kernel.sizes) * (1 if is_product else 4 * len(kernel.terms) + 4)
    strides = kernel.output.strides if kernel.output else (1,) * kernel.outer
    # Along an axis with no stride an index decides the place, and two pieces might get the same.
    axes = sorted((x for x in range(kernel.outer) if strides[x]), key=lambda x: -abs(strides[x]))
    turns = {axis: kernel.sizes[axis] // tile.steps[axis] for axis in axes}
    best = max(turns, key=lambda axis: min(turns[axis], 8), default=None)
    return best if best is not None and turns[best] > 1 and work >= _WORTH_SHARING else None


class Helpers:
    """The threads that take pieces, and the machine code that they run."""

    def __init__(self) -> None:
        self._code = MachineCode(Path(__file__).with_suffix(".ll").read_text("ascii"), host())
        self._alarms: list[threading.Lock] = []  # A helper sleeps on its own, until it is released.
        if sys.platform == "win32":
            give_way = ctypes.windll.kernel32.SwitchToThread
        else:
            give_way = ctypes.CDLL(None).sched_yield
        word = ctypes.c_void_p.from_address(self._code.address("yield"))
        word.value = ctypes.cast(give_way, ctypes.c_void_p).value

    def job(self, address: int, size: int, step: int, accesses: int, threads: int) -> list[int]:
        """The words that go in a table in the place of the kernel's address."""
        while len(self._alarms) < threads - 1:
            self._alarms.append(alarm := threading.Lock())
            threading.Thread(
                target=self._serve, args=(alarm, len(self._alarms)), daemon=True
            ).start()
        # A ragged end overlaps the turn before it, so the last piece takes both.
        turns = size // step
        pieces = min(turns, threads * _PIECES_PER_THREAD)
        return [
            self._code.address("share"),
            address,
            turns,
            step,
            size,
            threads << 8 | pieces,
            accesses,
        ]

    def _serve(self, alarm: threading.Lock, number: int) -> None:
        help_out = ctypes.CFUNCTYPE(None, ctypes.c_int64)(self._code.address("help"))
        while alarm.acquire():
            help_out(number)

    def wake(self, threads: int) -> None:
        for alarm in self._alarms[: threads - 1]:
            if alarm.locked():
                with contextlib.suppress(RuntimeError):  # Another caller was quicker.
                    alarm.release()


helpers = functools.cache(Helpers)
