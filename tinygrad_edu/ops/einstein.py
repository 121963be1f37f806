"""Einstein summation: name each dim with a letter, and sum over the letters that are left out.

It needs no derivative of its own. Any two operands can be permuted and reshaped so that their
product is a batched `matmul`, and more operands are multiplied two at a time.
"""

import functools
import itertools
import math
import string
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..core.op import labelled
from ..core.promotion import matching
from ..core.tensor import Tensor
from .arguments import one_dim, public, require_tensors
from .shapes import Shape, reshaped

__all__ = ["einsum", "tensordot"]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
_UNNAMED = "".join(map(chr, range(0x100, 0x140)))  # Letters for the dims that "..." stands for.


class _Term(NamedTuple):
    """A tensor, with a letter for each of its dims."""

    tensor: Tensor
    letters: str

    def arranged(self, letters: str) -> Tensor:
        if letters == self.letters:
            return self.tensor
        return self.tensor.permute([self.letters.index(c) for c in letters])

    def summed_to(self, needed: str) -> "_Term":
        dims = [d for d, c in enumerate(self.letters) if c not in needed]
        return _Term(self.tensor.sum(dims), _among(self.letters, needed)) if dims else self


def _among(letters: str, others: str) -> str:
    return "".join([c for c in letters if c in others])


def _without(letters: str, others: str) -> str:
    return "".join([c for c in letters if c not in others])


def einsum(*args: Any) -> Tensor:
    """`einsum("ij,jk->ik", a, b)` is `a @ b`. "..." stands for any dims, which broadcast."""
    equation, operands = _equation_and_operands(args)
    inputs, output, sizes = _parse(equation, tuple([x._array.shape for x in operands]))
    terms = [_distinct(x, letters, sizes) for x, letters in zip(operands, inputs, strict=True)]
    if len(terms) == 1:
        if len(output) < len(terms[0].letters):
            rest = _without(terms[0].letters, output)
            return _Term(terms[0].arranged(output + rest), output + rest).summed_to(output).tensor
        return terms[0].tensor.permute([terms[0].letters.index(c) for c in output])
    while len(terms) > 1:
        i, j = _cheapest_pair(terms, output, sizes) if len(terms) > 2 else (0, 1)
        needed = _needed(terms, i, j, output)
        terms[i] = _multiply(terms[i], terms.pop(j), needed, sizes)
    sums = len(sizes) > len(output)
    return labelled(terms[0].arranged(output), "ViewBackward0" if sums else "MulBackward0")


def _equation_and_operands(args: Sequence[Any]) -> tuple[str, Sequence[Tensor]]:
    """Also reads the form `einsum(a, [0, 1], b, [1, 2], [0, 2])`, which numbers the dims."""

    def spelled(numbers: Sequence[Any]) -> str:
        if not all(n is ... or 0 <= n < len(_LETTERS) for n in numbers):
            raise ValueError(f"einsum: number the dims from 0 to 51, not as {numbers}.")
        return "".join("..." if n is ... else _LETTERS[n] for n in numbers)

    if len(args) < 2:
        raise ValueError("einsum: give an equation and tensors, as in einsum('ij,j->i', a, b).")
    if isinstance(args[0], str):
        equation = args[0]
        operands = args[1] if len(args) == 2 and isinstance(args[1], (list, tuple)) else args[1:]
    else:
        equation, operands = ",".join(map(spelled, args[1::2])), args[:-1:2]
        equation += f"->{spelled(args[-1])}" if len(args) % 2 else ""
    require_tensors("einsum", *operands)
    return equation, operands


def _error(equation: str, problem: str) -> RuntimeError:
    return RuntimeError(f"einsum: in {equation!r}, {problem}")


@functools.lru_cache(maxsize=256)
def _parse(equation: str, shapes: tuple[Shape, ...]) -> tuple[list[str], str, dict[str, int]]:
    """The letters of each operand and of the result, with "..." spelled out, and their sizes."""
    left, arrow, output = equation.replace(" ", "").replace("...", "…").partition("->")
    parts = left.split(",")
    if strange := _without("".join(parts) + output, _LETTERS + "…"):
        raise _error(equation, f"{strange[0]!r} cannot name a dim. Use single letters, or '...'.")
    if len(parts) != len(shapes):
        raise _error(
            equation, f"there are {len(parts)} operand(s), but got {len(shapes)} tensor(s)."
        )
    inputs = []
    for i, (part, shape) in enumerate(zip(parts, shapes, strict=True)):
        spare = len(shape) - len(part.replace("…", ""))
        if spare < 0 or part.count("…") > 1 or (spare and "…" not in part):
            raise _error(
                equation,
                f"{part.replace('…', '...')!r} does not fit operand {i}, of shape "
                f"{shape}. Give one letter per dim, or one '...' for the rest.",
            )
        inputs.append(part.replace("…", _UNNAMED[:spare][::-1]))
    used = "".join(inputs)
    if not arrow:  # The result then has the letters that appear once, in alphabetical order.
        output = "…" + "".join(sorted(c for c in _among(used, _LETTERS) if used.count(c) == 1))
    for c in output:
        if output.count(c) > 1 or c not in used + "…":
            problem = "twice" if output.count(c) > 1 else "but no operand does"
            raise _error(equation, f"the result has {c.replace('…', '...')!r} {problem}.")
    output = output.replace("…", _among(_UNNAMED, used)[::-1])
    return inputs, output, _sizes(equation, inputs, shapes)


def _sizes(equation: str, inputs: list[str], shapes: Sequence[Shape]) -> dict[str, int]:
    """The size that each letter stands for. Between operands, a size of 1 broadcasts."""
    sizes: dict[str, int] = {}
    for letters, shape in zip(inputs, shapes, strict=True):
        for c, size in zip(letters, shape, strict=True):
            known = sizes.get(c, 1)
            if size != shape[letters.index(c)] or (size != known and 1 not in (size, known)):
                listed = " and ".join(map(str, shapes))
                raise _error(
                    equation,
                    f"{c if c in _LETTERS else '...'!r} stands for a dim of size {known} and for "
                    f"one of size {size}. The shapes are {listed}: check the order of the letters.",
                )
            sizes[c] = known if size == 1 else size
    return sizes


def _distinct(x: Tensor, letters: str, sizes: dict[str, int]) -> _Term:
    """Take the diagonal where a letter repeats, and drop the dims that only broadcast."""
    for c in letters:
        while letters.count(c) > 1:
            first, last = letters.index(c), letters.rindex(c)
            x = x.diagonal(0, first, last)
            letters = letters[:first] + letters[first + 1 : last] + letters[last + 1 :] + c
    kept = "".join([c for c, n in zip(letters, x._array.shape, strict=True) if n == sizes[c]])
    return _Term(x if kept == letters else x.reshape([sizes[c] for c in kept]), kept)


def _needed(terms: list[_Term], i: int, j: int, output: str) -> str:
    """The letters that must outlive the product of terms i and j."""
    return output + "".join([term.letters for k, term in enumerate(terms) if k not in (i, j)])


def _cheapest_pair(terms: list[_Term], output: str, sizes: dict[str, int]) -> tuple[int, int]:
    def size_of_product(pair: tuple[int, int]) -> int:
        letters = terms[pair[0]].letters + terms[pair[1]].letters
        return math.prod([sizes[c] for c in set(_among(letters, _needed(terms, *pair, output)))])

    return min(itertools.combinations(range(len(terms)), 2), key=size_of_product)


def _multiply(a: _Term, b: _Term, needed: str, sizes: dict[str, int]) -> _Term:
    """The product of two terms, summed over every letter that is not `needed`."""

    def grouped(term: _Term, *groups: str) -> Tensor:
        shape = tuple([math.prod(map(sizes.__getitem__, group)) for group in groups])
        return reshaped(term.arranged("".join(groups)), shape)

    a, b = a.summed_to(needed + b.letters), b.summed_to(needed + a.letters)
    shared = _among(a.letters, b.letters)
    batch, inner = _among(shared, needed), _without(shared, needed)
    rows, columns = _without(a.letters, shared), _without(b.letters, shared)
    letters = batch + rows + columns
    if not inner:
        left = grouped(a, *batch, *rows, *[""] * len(columns))
        return _Term(left * grouped(b, *batch, *[""] * len(rows), *columns), letters)
    matching("einsum", [a.tensor, b.tensor])
    product = grouped(a, *batch, rows, inner) @ grouped(b, *batch, inner, columns)
    return _Term(product.reshape([sizes[c] for c in letters]), letters)


@public
def tensordot(a: Tensor, b: Tensor, dims: int | Tensor | Sequence[Any] = 2) -> Tensor:
    """Sum products over pairs of dims: the last `dims` of a with the first of b, or two lists."""
    require_tensors("tensordot", b)
    matching("tensordot", [a, b])
    shapes = f"shapes {a._array.shape} and {b._array.shape}"
    pairs: Any = dims.squeeze(0).tolist() if isinstance(dims, Tensor) else dims
    if isinstance(pairs, int):
        if not 0 <= pairs <= min(a.ndim, b.ndim):
            raise RuntimeError(f"tensordot: cannot sum over {pairs} dims of {shapes}.")
        pairs = range(-pairs, 0), range(pairs)
    of_a, of_b = (
        [one_dim("tensordot", x, d) for d in ds] for x, ds in zip((a, b), pairs, strict=True)
    )
    if not len(of_a) == len(of_b) == len(set(of_a)) == len(set(of_b)):
        raise RuntimeError(f"tensordot: {pairs} must be two equally long lists of distinct dims.")
    left, right = list(_LETTERS[: a.ndim]), list(_LETTERS[a.ndim : a.ndim + b.ndim])
    for i, j in zip(of_a, of_b, strict=True):
        if a.shape[i] != b.shape[j] and 1 not in (a.shape[i], b.shape[j]):
            raise RuntimeError(
                f"tensordot: with {shapes}, dim {i} of the first (size {a.shape[i]}) cannot pair "
                f"with dim {j} of the second (size {b.shape[j]}). List the pairs in dims."
            )
        right[j] = left[i]
    return labelled(einsum(f"{''.join(left)},{''.join(right)}", a, b).to(a.dtype), "ViewBackward0")
