"""Finding, in a function's bytecode, the paths such as `self.config["depth"]` that it follows.

A trace function can see a frame's variables but not its stack. So when a variable is about to be
loaded, we look ahead for the attributes and items that will be taken from it. The further a path
can be followed, the fewer facts the trace assumes: all of `config` would do, but would make a
change to any other entry cost a new trace.
"""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType
from typing import Any, Literal, NamedTuple

from .bytecode import Instruction, call_taking, consumer, instructions
from .kinds import MISSING, is_plain

# What becomes of the value at the end of a chain.
Use = Literal[
    "any",  # It may be passed to code that we cannot see into.
    "held",  # It goes into a local variable, whose uses we will see, or nowhere.
    "loop",  # Its items go, one by one, into a local variable.
    "replaced",  # It is not read: another is put in its place.
]

_STARTS = {"LOAD_GLOBAL": "global", "LOAD_FAST": "local", "LOAD_DEREF": "cell"}
_CHANGES = {"STORE_GLOBAL": "global", "DELETE_GLOBAL": "global"}
_CHANGES |= {"STORE_DEREF": "cell", "DELETE_DEREF": "cell"}
_ATTRIBUTES = ("LOAD_ATTR", "STORE_ATTR", "DELETE_ATTR", "LOAD_SUPER_ATTR", "IMPORT_FROM")
_BY_NAME = ("getattr", "hasattr", "setattr", "delattr", "vars")


class Link(NamedTuple):
    kind: str  # "attribute", "item", or the method that gives or finds an item: "get", "in"
    key: Any  # A constant, the chain that gives it, or MISSING if it is computed.
    offset: int  # Of the instruction that takes this step.
    writes: bool = False


class Chain(NamedTuple):
    """A path. It starts from a variable ("local", "global" or "cell"), or is one of these:

    computed    an attribute of whatever object is on the stack
    asked       the same by way of `getattr` or the like, so the object may lack it
    import      a module
    identity    no path, but an `is` or an `in`
    """

    start: str
    name: str = ""
    links: tuple[Link, ...] = ()
    use: Use = "any"
    callee: Any = None  # If the value is an argument of a call, the chain of what is called.


@functools.lru_cache(maxsize=1024)
def chains(code: CodeType) -> dict[int, list[Chain]]:
    """By offset, the chains that start at each instruction."""
    steps, found = instructions(code), defaultdict(list)
    callees = dict(_callees(steps))
    for at, step in enumerate(steps):
        for chain in _starting_at(steps, at, callees):
            for offset in step.offsets:
                found[offset].append(chain)
        if link := _by_name(steps, at):
            found[link.offset].append(Chain("asked", links=(link,)))
    return dict(found)


def _callees(steps: list[Instruction]) -> Iterator[tuple[int, Chain]]:
    """Each call of a variable or of its attribute, with that chain."""
    for at, step in enumerate(steps):
        if step.name in _STARTS:
            chain, end = _dotted(steps, at)
            call, above = consumer(steps, end)
            is_called = steps[call].name == "CALL" and above >= steps[call].argument
            if is_called and not any(x.is_target for x in steps[end : call + 1]):
                yield call, chain


def _starting_at(steps: list[Instruction], at: int, callees: dict[int, Chain]) -> Iterator[Chain]:
    step, before = steps[at], steps[at - 1]
    if step.name in _STARTS:
        # In `x = ...; x` as one instruction, the variable does not hold its new value yet.
        if before[:2] != ("STORE_FAST", step.argument) or before.offsets != step.offsets:
            yield _from_variable(steps, at, callees)
    elif step.name in _CHANGES:
        use: Use = "replaced" if step.name.startswith("STORE") else "held"
        yield Chain(_CHANGES[step.name], step.argument, use=use)
    elif step.name in _ATTRIBUTES and not _is_of_plain_text(before, step):
        yield Chain("computed", links=(_attribute(step),))
    elif step.name == "MATCH_CLASS":
        yield Chain("computed", links=(Link("attribute", MISSING, step.offsets[0]),))
    elif step.name == "IMPORT_NAME":
        yield Chain("import", "." * steps[at - 2].argument + step.argument)
    elif step.name in ("IS_OP", "CONTAINS_OP") and before.name != "LOAD_CONST":
        yield Chain("identity")


def _is_of_plain_text(before: Instruction, step: Instruction) -> bool:
    """Whether it is a method of a string like `"layer{}"`, which asks for no attribute."""
    is_text = before.name == "LOAD_CONST" and type(before.argument) is str and not step.is_target
    return is_text and not re.search(r"\{[^{}:]*\.", before.argument)


def _from_variable(steps: list[Instruction], at: int, callees: dict[int, Chain]) -> Chain:
    chain, end = _path(steps, at)
    if _by_name(steps, at):
        return chain._replace(use="held")  # The `getattr` itself, which a link stands for.
    if (link := _by_name(steps, at - 1)) and call_taking(steps, end, 0) == consumer(steps, at)[0]:
        return chain._replace(links=(*chain.links, link))
    if chain.links and chain.links[-1].writes:
        return chain._replace(use="replaced" if steps[end - 1].name.startswith("STORE") else "held")
    before, after = steps[at - 1], [x.name for x in steps[end : end + 3]]
    if after[0] == "CONTAINS_OP" and before.name == "LOAD_CONST" and not steps[at].is_target:
        link = Link("in", before.argument, steps[end].offsets[0])
        return chain._replace(links=(*chain.links, link), use="held")
    if link := _get(steps, end):
        return chain._replace(links=(*chain.links[:-1], link))
    if after == ["GET_ITER", "FOR_ITER", "STORE_FAST"]:
        return chain._replace(use="loop")
    alone = after[0] == "STORE_FAST" and steps[end].offsets != steps[end + 1].offsets
    if alone:
        return chain._replace(use="held")
    call, above = consumer(steps, end)
    is_argument = call in callees and above < steps[call].argument
    if is_argument and before[:2] == ("LOAD_ATTR", "__setattr__"):  # `object.__setattr__(x, ...)`
        link = Link("attribute", MISSING, steps[call].offsets[0])
        return chain._replace(links=(*chain.links, link))
    return chain._replace(callee=callees[call]) if is_argument else chain


def _path(steps: list[Instruction], at: int) -> tuple[Chain, int]:
    """The variable loaded at `at` with the links that follow, and the instruction after those."""
    links: list[Link] = []
    start, at = steps[at], at + 1
    while not (step := steps[at]).is_target and not (links and links[-1].writes):
        if step.name in _ATTRIBUTES[:3]:
            link, at = _attribute(step), at + 1
        else:
            key, end = _key(steps, at)
            if key is MISSING or steps[end].is_target or not steps[end].name.endswith("_SUBSCR"):
                break
            writes = steps[end].name != "BINARY_SUBSCR"
            link, at = Link("item", key, steps[end].offsets[0], writes), end + 1
        links.append(link)
    return Chain(_STARTS[start.name], start.argument, tuple(links)), at


def _attribute(step: Instruction) -> Link:
    return Link("attribute", step.argument, step.offsets[0], step.name in _ATTRIBUTES[1:3])


def _key(steps: list[Instruction], at: int) -> tuple[Any, int]:
    """The constant, or the variable and its attributes, that is loaded at `at`. Else MISSING."""
    step = steps[at]
    if step.is_target or step.name not in (*_STARTS, "LOAD_CONST"):
        return MISSING, at
    if step.name == "LOAD_CONST":
        return step.argument if is_plain(step.argument) else MISSING, at + 1
    return _dotted(steps, at)


def _dotted(steps: list[Instruction], at: int) -> tuple[Chain, int]:
    step, end = steps[at], at + 1
    while steps[end].name == "LOAD_ATTR" and not steps[end].is_target:
        end += 1
    links = tuple(map(_attribute, steps[at + 1 : end]))
    return Chain(_STARTS[step.name], step.argument, links), end


def _get(steps: list[Instruction], end: int) -> Link | None:
    """The link for a path that ends in `.get(key)` or `.get(key, default)`."""
    if steps[end - 1][:2] != ("LOAD_ATTR", "get"):
        return None
    key, after = _key(steps, end)
    if key is MISSING or call_taking(steps, after, 0) is None:
        return None
    return Link("get", key, steps[end - 1].offsets[0])


def _by_name(steps: list[Instruction], at: int) -> Link | None:
    """The link that `getattr(x, name)` or `vars(x)[name]` stands for, if one starts at `at`."""
    step = steps[at]
    if step.name != "LOAD_GLOBAL" or step.argument not in _BY_NAME or step.effect != 2:
        return None  # A function that is about to be called takes two places on the stack.
    call, above = consumer(steps, at + 1)
    if steps[call][:2] != ("CALL", above):
        return None
    if step.argument == "vars":
        key, after = _key(steps, call + 1)
        whole = steps[after].name == "BINARY_SUBSCR" and not steps[after].is_target
    else:
        # The first argument ends at the last point where it is alone on the stack.
        heights = itertools.accumulate(x.effect for x in steps[at + 1 : call])
        second = max((i for i, height in enumerate(heights, at + 2) if height == 1), default=call)
        key, after = _key(steps, second)
        whole = call_taking(steps, after, 1) == call
    writes = step.argument in ("setattr", "delattr")
    return Link("attribute", key if whole else MISSING, steps[call].offsets[0], writes)
