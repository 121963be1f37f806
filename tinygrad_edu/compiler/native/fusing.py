"""Deciding which values become machine code, and which of those need no memory of their own."""

import math
from dataclasses import dataclass

from ..program import REDUCTIONS, VIEWS, Program, Shape, Value
from .machine import Target
from .memory import whole_key
from .tiling import WORK
from .vectors import can_compute, has_type

# A product with this many multiplications is better left to BLAS, which blocks it for the caches.
# So then are all but the small ones, since BLAS's threads and ours would get in each other's way.
_LARGE, _SMALL = 1 << 29, 1 << 22
_MOST_WORK = 150  # In one kernel.
_MOST_AFTER_A_PRODUCT = 12  # This part is written out once for each accumulator.


def left_to_numpy(program: Program, target: Target) -> set[Value]:
    steps = [x for x in program.steps if x.kind not in VIEWS]
    products = {x: math.prod(_dims(x)) for x in steps if x.kind == "matmul" and min(_dims(x)) >= 16}
    # Processors with narrow vectors may have matrix units, which only their BLAS can use.
    blas = max(products.values(), default=0) >= _LARGE or target.vector_bytes < 32
    return {x for x in steps if not is_native(x) or (blas and products.get(x, 0) >= _SMALL)}


def _dims(product: Value) -> Shape:
    return *product.shape[-2:], product.args[0].shape[-1]


def is_native(value: Value) -> bool:
    kind, everything = value.kind, [value, *value.operands]
    if not all(x.size and has_type(x.dtype) and _has_whole_strides(x.base) for x in everything):
        return False
    if value.is_elementwise:
        return can_compute(kind, value.dtype, value.args[-1].dtype)
    if kind == "matmul":
        return value.args[1].dtype == value.dtype and value.dtype.kind == "f"
    if kind in ("take", "put", "add_at"):
        indexed, key = value.args[0], value.args[1 if kind == "take" else 2 :]
        if not any(type(k) is Value for k in key):
            return True
        parts = whole_key(key, indexed.ndim)
        return all(k.dtype.kind == "i" if type(k) is Value else k == slice(None) for k in parts)
    return kind in (*REDUCTIONS, "contract", "concatenate", "check")


def _has_whole_strides(value: Value) -> bool:
    return not any(stride % value.dtype.itemsize for stride in value.strides)


def is_reduction(value: Value) -> bool:
    return value.kind in REDUCTIONS or _is_product(value)


def _is_product(value: Value) -> bool:
    return value.kind == "contract" or (value.kind == "matmul" and value.args[0].shape[-1] > 1)


@dataclass
class Group:
    """The values that one kernel computes."""

    root: Value
    work: int
    reduction: Value | None


def fuse(program: Program, for_numpy: set[Value]) -> dict[Value, Value]:
    """For each value that is computed inside another's kernel, that kernel's own value.

    A value goes into its user's kernel if it has one user, which needs each element once.
    """
    users, roots = program.users(), {}
    groups: dict[Value, Group] = {}
    reduced: set[Value] = set()  # Those that are computed inside a reduction's loops.
    for value in program.steps[::-1]:
        if value.kind in VIEWS or value in for_numpy:
            continue
        work, user = WORK.get(value.kind, 1), users[value][0] if len(users[value]) == 1 else None
        group = groups.get(user) if user and not value.essential else None
        if user and group and _fits(value, user, group, user in reduced):
            roots[value], group.work = group.root, group.work + work
            group.reduction = value if is_reduction(value) else group.reduction
            if user in reduced or user.kind in REDUCTIONS:
                reduced.add(value)
        else:
            group = Group(value, work, value if is_reduction(value) else None)
        groups[value] = group
    return roots


def _fits(value: Value, user: Value, group: Group, inside_reduction: bool) -> bool:
    once = user.kind in (*REDUCTIONS, "check") or (user.is_elementwise and user.size == value.size)
    if not once or group.work > _MOST_WORK:
        return False
    if not is_reduction(value):
        after_product = group.reduction and _is_product(group.reduction)
        fits = not after_product or group.work + WORK.get(value.kind, 1) <= _MOST_AFTER_A_PRODUCT
        return fits and (value.is_elementwise or value.kind in ("matmul", "take"))
    free = group.reduction is None and not inside_reduction and group.root.kind != "check"
    return free and (not _is_product(value) or group.work <= _MOST_AFTER_A_PRODUCT)
