"""Many small matrix products that are added up become one: `a @ b + c @ d` is `[a c] @ [b; d]`.

A weight that a loop uses at every turn gets its gradient as such a sum.
"""

from .building import Builder
from .program import Program, Value, redefine

_FEWEST = 4


def merge_products(program: Program) -> None:
    users = program.users()
    inner: set[Value] = set()
    for total in program.steps[::-1]:
        if _is_sum(total) and total.ndim == 2 and total not in inner:
            terms = _terms(total, users, inner)
            products = [x for x in terms if _is_thin_product(x, total) and len(users[x]) == 1]
            rest = list(set(terms) - set(products))
            if len(products) >= _FEWEST and len(terms) - len(products) == len(rest) <= 1:
                _replace(total, products, rest)


def _is_sum(x: Value) -> bool:
    return x.kind == "add" and x.args[0] is not x.args[1]


def _terms(total: Value, users: dict[Value, list[Value]], inner: set[Value]) -> list[Value]:
    """What a tree of additions adds up. The additions inside it are put in `inner`."""
    terms, stack = [], list(total.args)
    while stack:
        x = stack.pop()
        if _is_sum(x) and x.shape == total.shape and len(users[x]) == 1:
            inner.add(x)
            stack += x.args
        else:
            terms.append(x)
    return terms


def _is_thin_product(x: Value, total: Value) -> bool:
    """Whether copying its factors costs less than writing its result and adding that."""
    is_product = x.kind == "matmul" and x.shape == total.shape
    return is_product and x.args[0].size + x.args[1].size <= 2 * x.size


def _replace(total: Value, products: list[Value], rest: list[Value]) -> None:
    build, (lefts, rights) = Builder(), zip(*[x.args for x in products], strict=True)
    # Whole rows are quicker to copy, and these are often transposed already.
    stacked = build.concatenate([build.transpose(x, (1, 0)) for x in lefts], 0)
    merged = build.matmul(build.transpose(stacked, (1, 0)), build.concatenate(rights, 0))
    redefine(total, Value("add", (*rest, merged), total.shape, total.dtype) if rest else merged)
