"""Giving back the random numbers of a program that fails.

When a program meets, say, a bad label, the step runs again eagerly, so that the op can raise its
own error. By then the program may have drawn random numbers. The eager run is handed those instead
of new ones, which leaves the stream where one eager run would have left it.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..core.op import observers
from ..ops.filling import draw

_LOCK = threading.RLock()


def noting(recipe: Callable[..., Any], drawn: list[Any]) -> Callable[..., Any]:
    """`recipe`, made to keep a copy of each result in `drawn`."""

    def noted(*given: Any) -> Any:
        numbers = recipe(*given)
        drawn.append(np.array(numbers))
        return numbers

    return noted


@contextlib.contextmanager
def drawing_again(drawn: list[Any]) -> Iterator[None]:
    """A block in which this thread's first draws give these results."""
    thread, left = threading.get_ident(), drawn[::-1]

    def again(*args: Any) -> Any:
        return left.pop() if left and threading.get_ident() == thread else forward(*args)

    def observer(*args: Any) -> None:
        """While there is an observer, no op takes a shortcut round its `forward`."""

    with _LOCK:
        forward, draw.forward = draw.forward, again
        observers.append(observer)
        try:
            yield
        finally:
            draw.forward = forward
            observers.remove(observer)
