"""Guessing, from the code that is running, whether a NaN is about to be masked away.

A wrong "yes" only puts the error off until the NaN reaches the loss or the block ends.
"""

import dis
import sys
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType

from ..watching import is_ours

_MASKS = {"where", "choose", "only_where", "masked_fill", "masked_fill_", "masked_select", "isnan"}
_MASKS |= {"nan_to_num", "nan_to_num_", "isinf", "isfinite", "nansum", "nanmean", "nanmedian"}
_MASKS |= {"nanquantile", "fill_diagonal_", "triu", "tril", "fmax", "fmin"}
_LIMITS = {"clamp", "clamp_", "clamp_min", "clamp_max", "clip", "minimum", "maximum"}  # For inf.
_MOST_CALLERS, _LINES_AHEAD = 4, 2


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if not frame.f_globals.get("__name__", "").startswith(f"{__package__}.anomaly"):
            yield frame
        frame = frame.f_back


def in_backward() -> bool:
    """Whether a derivative rule, a hook or a Function's backward is running."""
    return any(
        is_ours(frame.f_code) and frame.f_code.co_qualname.endswith(("propagate", "Node.backward"))
        for frame in _frames()
    )


def may_be_masked(outermost: CodeType, has_nan: bool, partly: bool) -> bool:
    """Whether a caller, up to `outermost`, mentions a way of masking such a value."""
    guards, callers = _MASKS if has_nan else _MASKS | _LIMITS, 0
    for frame in _frames():
        if not guards.isdisjoint(frame.f_code.co_names):
            return True
        if is_ours(frame.f_code):
            continue
        if any(not guards.isdisjoint(code.co_names) for code in _helpers(frame)):
            return True
        if partly and _indexes_soon(frame):
            return True
        callers += 1
        if frame.f_code is outermost or callers == _MOST_CALLERS:
            break
    return False


def _nearby(frame: FrameType) -> Iterator[dis.Instruction]:
    """The instructions from the line before the current one to a few lines after it."""
    for instruction in dis.get_instructions(frame.f_code):
        line = (instruction.positions and instruction.positions.lineno) or 0
        if -1 <= line - frame.f_lineno <= _LINES_AHEAD:
            yield instruction


def _helpers(frame: FrameType) -> list[CodeType]:
    """The user's functions that are mentioned nearby."""
    scope = {**frame.f_globals, **frame.f_locals}
    found = [scope.get(x.argval) for x in _nearby(frame) if isinstance(x.argval, str)]
    return [x.__code__ for x in found if isinstance(x, FunctionType) and not is_ours(x.__code__)]


def _indexes_soon(frame: FrameType) -> bool:
    """Whether something like `y[ok]` or `y[bad] = 0` comes next."""
    ahead = [x for x in _nearby(frame) if x.offset > frame.f_lasti]
    return any(x.opname.endswith("_SUBSCR") or x.argrepr == "[]" for x in ahead)
