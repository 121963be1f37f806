"""A traced step as a flat list of array operations with fixed shapes.

A value never changes: a write makes a new one. Memory changes only at the end, where each of the
program's `stores` puts a value into one of its inputs. The kinds of value, with their arguments:

    input                                   constant(array)
    any NumPy ufunc, by name                where(condition, x, y)      cast(x)
    reshape(x)    broadcast(x)              transpose(x, dims)          slice(x, key)
    windows(x, sizes)                       concatenate(dim, *parts)
    sum, max, min (x, dims, keepdims)       matmul(a, b)                contract(a, b, dims)
    take(x, *key)                           put, add_at (target, value, *key)
    check(condition)                        call(op, *args)
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.storage import now

Shape = tuple[int, ...]

VIEWS = ("reshape", "transpose", "broadcast", "slice", "windows")
REDUCTIONS = ("sum", "max", "min")


@dataclass(eq=False, repr=False, slots=True)
class Value:
    """One array in a program, and how it is computed."""

    kind: str
    args: tuple[Any, ...]
    shape: Shape
    dtype: np.dtype[Any]
    name: str = ""
    strides: Shape = ()  # Of an input, in bytes.
    essential: bool = False  # It may raise or draw random numbers, so it runs even if it is unused.
    time: float = field(default_factory=now)  # A value is always younger than its operands.

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def operands(self) -> list["Value"]:
        return [x for x in self.args if type(x) is Value]

    @property
    def is_elementwise(self) -> bool:
        ufunc = getattr(np, self.kind, None)
        return self.kind in ("where", "cast") or (type(ufunc) is np.ufunc and not ufunc.signature)

    @property
    def base(self) -> "Value":
        """The value whose memory this one shows: itself, unless it is a view."""
        value = self
        while value.kind in VIEWS:
            value = value.args[0]
        return value

    def is_filled_with(self, number: float) -> bool:
        base = self.base
        return base.kind == "constant" and base.size == 1 and base.args[0].item() == number


def needed_for(roots: Iterable[Value]) -> list[Value]:
    """The roots and all that they are computed from, in order. The rest is dead code."""
    stack = list(roots)
    seen = set(stack)
    while stack:
        for operand in stack.pop().operands:
            if operand not in seen:
                seen.add(operand)
                stack.append(operand)
    return sorted(seen, key=lambda value: value.time)


def redefine(value: Value, new: Value) -> None:
    """Have a value be computed as `new` is, from values that were made only just now."""
    parts, stack, earliest = set(), new.operands, value.time - 0.5
    while stack:
        if (part := stack.pop()).time < value.time:
            earliest = max(earliest, part.time)
        elif part not in parts:
            parts.add(part)
            stack += part.operands
    for i, part in enumerate(sorted(parts, key=lambda x: x.time), 1):  # They go just before it.
        part.time = earliest + (value.time - earliest) * i / (len(parts) + 1)
    value.kind, value.args = new.kind, new.args


class Program:
    """What a back end turns into a function. That takes the inputs' arrays and returns nothing."""

    def __init__(self, stores: dict[Value, Value], essentials: list[Value]) -> None:
        self.stores = {target: value for target, value in stores.items() if value is not target}
        for target, value in self.stores.items():
            if value.base in self.stores:  # Another store is about to change it.
                self.stores[target] = Value("cast", (value,), value.shape, value.dtype)
        self.essentials = essentials
        self.inputs = [x for x in needed_for([*self.stores, *self.roots]) if x.kind == "input"]

    @property
    def roots(self) -> list[Value]:
        return [*self.stores.values(), *self.essentials]

    @property
    def steps(self) -> list[Value]:
        return [x for x in needed_for(self.roots) if x.kind not in ("input", "constant")]

    def users(self) -> dict[Value, list[Value]]:
        """For each value, the steps that read it. A store counts as a use by its target."""
        users: dict[Value, list[Value]] = {x: [] for x in needed_for(self.roots)}
        for step in self.steps:
            for operand in dict.fromkeys(step.operands):
                users[operand].append(step)
        for target, value in self.stores.items():
            users[value].append(target)
        return users
