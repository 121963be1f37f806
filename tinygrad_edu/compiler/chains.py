"""Finding, in a function's bytecode, the paths such as `self.config["depth"]` that it reads."""

import dis
import functools
from types import CodeType
from typing import Any, NamedTuple

from .kinds import is_plain

Link = tuple[str, Any]  # ("attribute", name) or ("item", key)

_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")
_WRITES = ("STORE_ATTR", "DELETE_ATTR")
_CONSTANT = ("LOAD_CONST", "LOAD_SMALL_INT")
_BY_NAME = ("getattr", "hasattr", "setattr", "delattr", "vars", "dir")


class Chain(NamedTuple):
    # "local" or "global" for a variable. "any" for an attribute of a computed object.
    start: str
    name: str
    links: tuple[Link, ...] = ()
    writes: bool = False  # The last link is assigned to, not read.
    by_name: bool = False  # The end goes to `getattr` or the like, with a computed name.


class _Instruction(NamedTuple):
    opname: str
    argval: Any
    argrepr: str
    is_jump_target: bool


@functools.lru_cache(maxsize=1024)
def chains(code: CodeType) -> dict[int, Chain]:
    """By the offset of its first instruction, each path that the code follows."""
    steps, offsets = _instructions(code)
    found, at = {}, 0
    while at < len(steps):
        chain, end = _chain(steps, at)
        if chain is not None:
            found.update(dict.fromkeys(offsets[at], chain))
        at = end
    return found


def _instructions(code: CodeType) -> tuple[list[_Instruction], list[list[int]]]:
    """The instructions, and for each the offsets at which a trace function may hear of it."""
    steps, offsets, prefix = [], [], []
    for step in dis.get_instructions(code):
        prefix.append(step)
        if step.opname != "EXTENDED_ARG":
            landing = prefix[0].is_jump_target
            steps.append(_Instruction(step.opname, step.argval, step.argrepr, landing))
            offsets.append([x.offset for x in prefix])
            prefix = []
    return steps, offsets


def _chain(steps: list[_Instruction], at: int) -> tuple[Chain | None, int]:
    kind, name = steps[at].opname, steps[at].argval
    if kind in ("STORE_GLOBAL", "DELETE_GLOBAL"):
        return Chain("global", name, writes=True), at + 1
    if kind in (*_ATTRIBUTE, *_WRITES, "IMPORT_FROM", "LOAD_SUPER_ATTR"):
        return Chain("any", name), at + 1
    if kind == "IMPORT_NAME":
        return Chain("import", name), at + 1
    if kind in ("LOAD_GLOBAL", "LOAD_NAME"):
        start = "global"
    elif kind == "LOAD_DEREF" or kind.startswith("LOAD_FAST"):
        start, name = "local", name[-1] if isinstance(name, tuple) else name
    else:
        return None, at + 1
    links, writes, end = _links(steps, at + 1)
    before = steps[at - 1]
    if before.opname != "LOAD_GLOBAL" or before.argval not in _BY_NAME:
        return Chain(start, name, links, writes), end
    spelled = steps[end].opname == "LOAD_CONST" and steps[end + 1].opname.startswith(
        ("PRECALL", "CALL", "LOAD_CONST")
    )
    if spelled and before.argval in ("getattr", "hasattr") and type(steps[end].argval) is str:
        return Chain(start, name, (*links, ("attribute", steps[end].argval))), end
    return Chain(start, name, links, by_name=True), end


def _links(steps: list[_Instruction], at: int) -> tuple[tuple[Link, ...], bool, int]:
    links: list[Link] = []
    while not (step := steps[at]).is_jump_target:
        if step.opname in (*_ATTRIBUTE, *_WRITES):
            links.append(("attribute", step.argval))
            writes, at = step.opname in _WRITES, at + 1
        elif step.opname in _CONSTANT and is_plain(step.argval) and _subscripts(steps[at + 1]):
            links.append(("item", step.argval))
            writes, at = steps[at + 1].opname == "STORE_SUBSCR", at + 2
        else:
            break
        if writes:
            return tuple(links), True, at
    return tuple(links), False, at


def _subscripts(step: _Instruction) -> bool:
    named = step.opname in ("BINARY_SUBSCR", "STORE_SUBSCR")
    return not step.is_jump_target and (named or (step.opname, step.argrepr) == ("BINARY_OP", "[]"))


def goes_straight_to_return(code: CodeType, offset: int) -> bool:
    """Whether the result of the call at `offset` is returned untouched, alone or in a tuple."""
    later = [x for x in dis.get_instructions(code) if x.offset > offset]
    above = 0  # How many things lie on top of the result, on the stack.
    for step, following in zip(later, later[1:], strict=False):
        if step.opname == "BUILD_TUPLE" and following.opname == "RETURN_VALUE":
            return bool(step.argval > above)
        effect = dis.stack_effect(step.opcode, step.arg)
        pushes = step.opname.startswith("LOAD_") and step.opname not in _ATTRIBUTE
        if step.opcode in dis.hasjrel or (not pushes and min(above, above + effect) < 1):
            break
        above += effect
    return later[0].opname == "RETURN_VALUE"
