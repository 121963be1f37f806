"""Looking up the variables of the user's code, to call tensors what the user calls them."""

import inspect
import sys
from typing import Any

from ..watching import is_ours


def user_variables(calls: int) -> dict[str, Any]:
    """The variables of so many of the user's innermost calls, and then that code's globals."""
    frames: list[Any] = []
    frame: Any = sys._getframe()
    while frame is not None and len(frames) < calls:
        if not is_ours(frame.f_code):
            frames.append(frame)
        frame = frame.f_back
    found: dict[str, Any] = {}
    for scope in [*map(_locals, frames), *(frame.f_globals for frame in frames[:1])]:
        for name, value in list(scope.items()):
            if not str(name).startswith("_"):
                found.setdefault(name, value)
    return found


def _locals(frame: Any) -> dict[str, Any]:
    snapshot = frame.f_locals
    variables = dict(snapshot)
    # Before Python 3.13 a function's frame keeps this snapshot, and with it that step's graph.
    # Empty it, unless more than the frame and this function hold it: the user called locals().
    is_copy = type(snapshot) is dict and frame.f_code.co_flags & inspect.CO_OPTIMIZED
    if is_copy and sys.getrefcount(snapshot) <= 3:
        snapshot.clear()
    return variables
