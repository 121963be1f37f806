"""A function's instructions, in a form that is the same on every version of Python."""

import dis
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

_SAME_AS = {
    "CALL_KW": "CALL",
    "LOAD_CLASSDEREF": "LOAD_DEREF",
    "LOAD_FAST_BORROW": "LOAD_FAST",
    "LOAD_FAST_CHECK": "LOAD_FAST",
    "LOAD_FROM_DICT_OR_DEREF": "LOAD_DEREF",
    "LOAD_FROM_DICT_OR_GLOBALS": "LOAD_GLOBAL",
    "LOAD_METHOD": "LOAD_ATTR",
    "LOAD_NAME": "LOAD_GLOBAL",
    "LOAD_SMALL_INT": "LOAD_CONST",
}
_PREFIXES = ("EXTENDED_ARG", "PRECALL", "KW_NAMES")  # Each is really a part of the next one.
_ONLY_PUSH = ("LOAD_CONST", "LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL", "PUSH_NULL", "NOP")
_LEAVE = ("RETURN_CONST", "RAISE_VARARGS", "RERAISE")


class Instruction(NamedTuple):
    name: str
    argument: Any
    effect: int  # How much higher it leaves the stack.
    offsets: tuple[int, ...]  # Where a trace function may hear of it.
    is_target: bool = False  # A jump lands here, so the stack may not be what the last one left.
    jumps: bool = False


def instructions(code: CodeType) -> list[Instruction]:
    found: list[Instruction] = []
    parts = []
    for part in dis.get_instructions(code):
        parts.append(part)
        if part.opname == "CALL_KW":  # The constant with the keywords' names is a part of it too.
            names = found.pop()
            (call,) = _plain(parts)
            found.append(call._replace(effect=call.effect + 1, is_target=names.is_target))
            parts = []
        elif part.opname not in _PREFIXES:
            found += _plain(parts)
            parts = []
    return found


def _plain(parts: list[dis.Instruction]) -> Iterator[Instruction]:
    last, offsets, is_target = parts[-1], tuple(x.offset for x in parts), parts[0].is_jump_target
    name = _SAME_AS.get(last.opname, last.opname)
    if name.count("FAST") == 2:  # Two instructions in one, from Python 3.13 on.
        kinds = [word for word in name.split("_") if word in ("LOAD", "STORE")]
        for kind, variable in zip(kinds, last.argval, strict=True):
            effect = 1 if kind == "LOAD" else -1
            yield Instruction(f"{kind}_FAST", variable, effect, offsets, is_target)
            is_target = False
        return
    name = "BINARY_SUBSCR" if (name, last.argrepr) == ("BINARY_OP", "[]") else name
    effect = sum(dis.stack_effect(x.opcode, x.arg, jump=False) for x in parts)
    jumps = last.opcode in dis.hasjrel or name in _LEAVE
    yield Instruction(name, last.argval, effect, offsets, is_target, jumps)


def consumer(steps: list[Instruction], at: int) -> tuple[int, int]:
    """From `at` on, the first instruction that may use the value now on top of the stack.

    Also gives how many values lie above that one by then. A jump ends the search.
    """
    above = 0
    while not (step := steps[at]).jumps:
        if step.name == "SWAP":
            above = {0: step.argument - 1, step.argument - 1: 0}.get(above, above)
        elif _reach(step) > above:
            break
        above, at = above + step.effect, at + 1
    return at, above


def _reach(step: Instruction) -> int:
    """How many values from the top of the stack an instruction may use."""
    if step.name in _ONLY_PUSH:
        return 0
    if step.name == "COPY":
        return int(step.argument)
    return 1 if step.name in ("POP_TOP", "STORE_FAST") else max(1, 1 - step.effect)


def call_taking(steps: list[Instruction], at: int, number: int) -> int | None:
    """The call whose argument `number`, from 0, is the value on top of the stack before `at`."""
    end, above = consumer(steps, at)
    return end if steps[end].name == "CALL" and steps[end].argument == number + 1 + above else None


def place_in_return(code: CodeType, offset: int) -> tuple[int, ...] | None:
    """Where the result of the call at `offset` ends up, if it is returned untouched.

    That is `()` for `return f()`, and `(1,)` for `return a, f()` or `return {"a": a, "b": f()}`.
    """
    steps = instructions(code)
    at = next(i for i, step in enumerate(steps) if step.offsets[0] > offset)
    place: tuple[int, ...] = ()
    while True:
        at, above = consumer(steps, at)
        name, size = steps[at][:2]
        if name in ("BUILD_TUPLE", "BUILD_LIST"):
            place = size - 1 - above, *place
        elif name == "BUILD_CONST_KEY_MAP":  # The keys lie on top, in one tuple.
            place = size - above, *place
        elif name == "BUILD_MAP" and above % 2 == 0:
            place = size - 1 - above // 2, *place
        else:
            return place if name == "RETURN_VALUE" else None
        at += 1
