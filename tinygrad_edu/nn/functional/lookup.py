"""Turning whole numbers, such as words or classes, into vectors."""

import operator

from ... import ops
from ...core import dtypes
from ...core.op import labelled
from ...core.tensor import Tensor
from ...ops import lookup
from ...ops.arguments import require_tensors
from ...ops.indexing import take_along

__all__ = ["embedding", "embedding_bag", "one_hot"]


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """Add a last dim that holds 1 at each label and 0 elsewhere. The result is int64."""
    _require_indices("one_hot", tensor, (dtypes.int64,))
    return lookup.one_hot.apply(tensor, operator.index(num_classes))


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """`weight[input]`: one row for each index. The row `padding_idx` gets no gradient."""
    _require_indices("embedding", input)
    require_tensors("embedding", weight)
    refuse_sparse("embedding", sparse)
    if weight._array.ndim != 2:
        raise RuntimeError(
            f"embedding: the weight must be a matrix, but its shape is {tuple(weight.shape)}."
        )
    padding_idx = padding_row(padding_idx, len(weight._array))
    if max_norm is not None:
        _shorten_rows(weight.detach(), input, max_norm, norm_type)
    return lookup.embedding.apply(weight, input, padding_idx, scale_grad_by_freq)


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """The "sum", "mean" or "max" of each bag's embeddings.

    A bag is a row of a 2-d `input`, or the part of a 1-d one from one offset to the next.
    """
    _require_indices("embedding_bag", input)
    _check_bag_options(input, mode, per_sample_weights)
    count = _count_bags(input, offsets, include_last_offset)
    index = input.flatten()
    rows = embedding(index, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse)
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.reshape(-1, 1)
    if input.ndim == 2 and input.numel() and padding_idx is None and mode != "max":
        rows = rows.view(count, input.shape[1], rows.shape[1])  # The bags are all of one size.
        return labelled(rows.sum(1) if mode == "sum" else rows.mean(1), "EmbeddingBagBackward0")
    if offsets is None:
        bags = ops.arange(count)[:, None].expand_as(input).flatten()
    else:
        bags = lookup.bag_numbers(offsets, len(input))
    if padding_idx is not None:
        bags = bags.masked_fill(index == padding_row(padding_idx, len(weight)), count)
    # One extra bag collects what belongs to none.
    result = _pooled(rows, bags, count + 1, mode)[:count].clone()
    return labelled(result, "EmbeddingBagBackward0")


def _count_bags(input: Tensor, offsets: Tensor | None, include_last_offset: bool) -> int:
    if input.ndim == 2 and offsets is None:
        return len(input)
    if input.ndim != 1 or offsets is None or offsets.ndim != 1:
        given = "none" if offsets is None else f"shape {tuple(offsets.shape)}"
        raise ValueError(
            "embedding_bag: needs a 2-d input and no offsets, or a 1-d input and 1-d offsets. "
            f"The input has shape {tuple(input.shape)}, and the offsets {given}."
        )
    _require_indices("embedding_bag", offsets)
    return len(offsets) - include_last_offset


def _pooled(rows: Tensor, bags: Tensor, count: int, mode: str) -> Tensor:
    """One row for each bag. An empty bag gives zeros."""
    if mode == "max":
        then_zeros = ops.cat([rows, rows.new_zeros(1, rows.shape[1])])
        return take_along(then_zeros, 0, lookup.argmax_in_bags(rows, bags, count))
    totals = lookup.add_rows(rows, bags, count)
    if mode == "sum":
        return totals
    return totals / lookup.add_rows(rows.new_ones(len(rows), 1), bags, count).clamp(min=1)


def _check_bag_options(input: Tensor, mode: str, per_sample_weights: Tensor | None) -> None:
    if mode not in ("sum", "mean", "max"):
        raise ValueError(f"embedding_bag: mode must be 'sum', 'mean' or 'max', not {mode!r}.")
    if per_sample_weights is not None and per_sample_weights.shape != input.shape:
        raise ValueError(
            f"embedding_bag: per_sample_weights must have the input's shape, {tuple(input.shape)}, "
            f"not {tuple(per_sample_weights.shape)}."
        )
    if per_sample_weights is not None and mode != "sum":
        raise NotImplementedError("embedding_bag: per_sample_weights needs mode='sum'.")


def _shorten_rows(table: Tensor, index: Tensor, max_norm: float, norm_type: float) -> None:
    """Scale down, in place, each row that is read and is longer than `max_norm`."""
    index = index.flatten()
    rows = lookup.embedding(table, index, None, False)
    norms = rows.norm(norm_type, 1, keepdim=True)
    table[index] = rows * ops.where(norms > max_norm, max_norm / (norms + 1e-7), 1.0)


def padding_row(padding_idx: int | None, rows: int) -> int | None:
    """`padding_idx`, counted from the start."""
    if padding_idx is None:
        return None
    if not -rows <= padding_idx < rows:
        raise AssertionError(
            f"embedding: padding_idx {padding_idx} is out of range for a vocabulary of size "
            f"{rows}. Count the padding token in num_embeddings."
        )
    return operator.index(padding_idx) % rows


def refuse_sparse(name: str, sparse: bool) -> None:
    """Raise if sparse gradients are asked for."""
    if sparse:
        raise NotImplementedError(
            f"{name}: there are no sparse gradients here. Leave out sparse=True: the gradient has "
            "the same values, and suits every optimizer."
        )


def _require_indices(
    name: str, index: Tensor, allowed: tuple[dtypes.dtype, ...] = (dtypes.int64, dtypes.int32)
) -> None:
    require_tensors(name, index)
    if index.dtype not in allowed:
        raise RuntimeError(
            f"{name}: indices must be int64, not {index.dtype}. Convert them with .long()."
        )
