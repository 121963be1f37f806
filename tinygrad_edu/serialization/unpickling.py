"""Reading a pickle, which is a program for a small stack machine.

Python's own machine can import and call anything, and believes any size that it is told. This one
has only the instructions that build data, and only the names in `allowed`.
"""

import pickletools
from collections import deque
from collections.abc import Callable
from typing import Any

from . import allowed
from .errors import CheckpointError, require

_LITERALS = frozenset(
    """BININT BININT1 BININT2 LONG1 BINFLOAT BINUNICODE SHORT_BINUNICODE BINUNICODE8 BINSTRING
    SHORT_BINSTRING BINBYTES SHORT_BINBYTES BINBYTES8 BYTEARRAY8""".split()  # noqa: SIM905
)
_FRESH: dict[str, Callable[[], Any]] = {
    "NONE": lambda: None,
    "NEWTRUE": lambda: True,
    "NEWFALSE": lambda: False,
    "EMPTY_TUPLE": tuple,
    "EMPTY_LIST": list,
    "EMPTY_DICT": dict,
    "EMPTY_SET": set,
}
# How many values these take off the stack. None means all of them since the last MARK.
_TAKES = {
    **dict.fromkeys(["TUPLE", "FROZENSET", "APPENDS", "SETITEMS", "ADDITEMS"]),
    **dict.fromkeys(["TUPLE1", "APPEND", "BUILD", "BINPERSID"], 1),
    **dict.fromkeys(["TUPLE2", "SETITEM", "REDUCE", "NEWOBJ", "STACK_GLOBAL"], 2),
    "TUPLE3": 3,
}


class Machine:
    """Runs pickles of `size` bytes in all. `find_block` turns a reference into its memory."""

    def __init__(self, size: int, find_block: Callable[[Any], Any]) -> None:
        self.find_block = find_block
        self.allowance = 16 * size + 2**16

    def run(self, program: Any) -> Any:
        """The value that `program`, bytes or a file, builds."""
        stack: list[Any] = []
        marks: list[int] = []
        memo: dict[int, Any] = {}
        arg: Any
        for opcode, arg, _ in pickletools.genops(program):
            name = opcode.name
            if name in _LITERALS:
                stack.append(arg)
            elif name in ("BINPUT", "LONG_BINPUT", "MEMOIZE"):
                memo[len(memo) if arg is None else arg] = stack[-1]
            elif name in ("BINGET", "LONG_BINGET"):
                stack.append(memo[arg])
            elif name in _FRESH:
                stack.append(_FRESH[name]())
            elif name == "MARK":
                marks.append(len(stack))
            elif name == "GLOBAL":
                stack.append(allowed.look_up(*arg.split(" ", 1)))
            elif name in _TAKES:
                count = _TAKES[name]
                start = marks.pop() if count is None else len(stack) - count
                require(0 <= start <= len(stack), "its instructions are out of order")
                values, stack[start:] = stack[start:], []
                self._combine(name, values, stack)
            elif name not in ("PROTO", "FRAME", "STOP"):
                raise CheckpointError(f"it has the pickle instruction {name}, which is not allowed")
        require(len(stack) == 1 and not marks, "its instructions are out of order")
        return stack[0]

    def _combine(self, name: str, values: list[Any], stack: list[Any]) -> None:
        """Make something of the values, or add them to what is on top of the stack."""
        if name.startswith("TUPLE"):
            stack.append(tuple(values))
        elif name == "FROZENSET":
            stack.append(frozenset(map(allowed.hashable, values)))
        elif name == "STACK_GLOBAL":
            require(all(type(value) is str for value in values), "a name is not text")
            stack.append(allowed.look_up(*values))
        elif name == "BINPERSID":
            stack.append(self.find_block(values[0]))
        elif name in ("REDUCE", "NEWOBJ"):
            stack.append(allowed.call(values[0], self._charged(values[1])))
        elif name == "BUILD":
            allowed.set_state(stack[-1], self._charged(values[0]))
        elif name.startswith("APPEND"):
            require(type(stack[-1]) in (list, deque), "it appends to what is not a list")
            stack[-1].extend(values)
        elif name == "ADDITEMS":
            require(type(stack[-1]) is set, "it adds to what is not a set")
            stack[-1].update(map(allowed.hashable, values))
        else:
            require(isinstance(stack[-1], dict), "it sets an item of what is not a dict")
            for key, value in zip(values[::2], values[1::2], strict=True):
                stack[-1][allowed.hashable(key)] = value

    def _charged(self, args: Any) -> Any:
        """Count what a call may copy, or a few bytes could copy one long value again and again."""
        sized = (str, bytes, bytearray, tuple, list, dict)
        if isinstance(args, tuple):
            self.allowance -= len(args) + sum(len(arg) for arg in args if isinstance(arg, sized))
        require(self.allowance >= 0, "it would expand to far more than its own size")
        return args
