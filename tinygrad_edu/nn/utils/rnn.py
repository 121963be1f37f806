"""Batches of sequences that differ in length: padded to one length, or packed with no padding."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ...core import dtypes
from ...core.op import labelled
from ...core.tensor import Tensor
from ...ops import cat, tensor
from ...ops.arguments import require_tensors
from .ties import longest_first


class _Fields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None = None
    unsorted_indices: Tensor | None = None


class PackedSequence(_Fields):
    """Step 0 of every sequence, then step 1 of those that have one, and so on: longest first.

    `batch_sizes` counts the sequences at each step, and `sorted_indices` says which is which.
    """

    __slots__ = ()

    def __new__(
        cls,
        data: Tensor,
        batch_sizes: Tensor,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> Self:
        if unsorted_indices is None and sorted_indices is not None:
            unsorted_indices = sorted_indices.argsort()
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    @property
    def is_cuda(self) -> bool:
        """Always False."""
        return False

    def to(self, *args: Any, **options: Any) -> Self:
        """The same sequences, with their data converted by `Tensor.to`."""
        return self._replace(data=self.data.to(*args, **options))

    def cpu(self) -> Self:
        """The sequences, which are on the CPU already."""
        return self

    def cuda(self) -> Self:
        """Raises: there is no GPU here."""
        return self.to("cuda")

    def long(self) -> Self:
        """`to(int64)`"""
        return self.to(dtypes.int64)

    def float(self) -> Self:
        """`to(float32)`"""
        return self.to(dtypes.float32)

    def double(self) -> Self:
        """`to(float64)`"""
        return self.to(dtypes.float64)


def pack_padded_sequence(
    input: Tensor,
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence:
    """Drop the padding from a (steps, batch, ...) tensor, so that a recurrent layer skips it."""
    require_tensors("pack_padded_sequence", input)
    sizes = _as_counts(lengths)
    padded = input.transpose(0, 1) if batch_first else input
    _check_lengths(padded, sizes, enforce_sorted)
    order = None
    if not enforce_sorted:
        order = tensor(longest_first(sizes.tolist()))
        sizes = sizes[order]
    present = np.arange(int(sizes[0]))[:, None] < np.array(sizes.tolist())
    data = padded[_places(present, order)]
    return PackedSequence(
        labelled(data, "PackPaddedSequenceBackward0"), tensor(present.sum(1)), order
    )


def _as_counts(lengths: Tensor | Sequence[int]) -> Tensor:
    return (lengths if isinstance(lengths, Tensor) else tensor(lengths)).long()


def _check_lengths(padded: Tensor, sizes: Tensor, enforce_sorted: bool) -> None:
    lengths = sizes.tolist()
    if padded.ndim < 2 or sizes.shape != padded.shape[1:2] or not lengths:
        problem = f"it needs one length for each sequence, and got shape {tuple(sizes.shape)}"
    elif max(lengths) > len(padded):
        problem = f"no length can be {max(lengths)}"
    elif min(lengths) < 1:
        raise RuntimeError(
            f"pack_padded_sequence: a sequence has length {min(lengths)}. Leave out empty ones."
        )
    elif enforce_sorted and lengths != sorted(lengths, reverse=True):
        raise RuntimeError(
            "pack_padded_sequence: the sequences are not in order from longest to shortest. "
            "Pass enforce_sorted=False to have them sorted."
        )
    else:
        return
    raise RuntimeError(
        f"pack_padded_sequence: the input's (steps, batch) is {tuple(padded.shape[:2])}, so "
        f"{problem}. Check batch_first."
    )


def _places(present: Any, order: Tensor | None) -> tuple[Tensor, Tensor]:
    """The step and the sequence that each row of packed data belongs to."""
    steps, ranks = map(tensor, present.nonzero())
    return steps, ranks if order is None else order[ranks]


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Undo `pack_padded_sequence`. Gives the padded tensor and the lengths, in the first order."""
    if not isinstance(sequence, PackedSequence):
        raise TypeError(
            f"pad_packed_sequence: expected a PackedSequence, but got a {type(sequence).__name__}. "
            "A recurrent layer returns (output, state): pass the output alone."
        )
    data, counts = sequence.data, np.array(sequence.batch_sizes.tolist())
    if total_length is not None and total_length < len(counts):
        raise ValueError(
            f"pad_packed_sequence: total_length is {total_length}, but the longest sequence has "
            f"{len(counts)} steps."
        )
    present = np.arange(counts[0]) < counts[:, None]
    padded = data.new_full((total_length or len(counts), counts[0], *data.shape[1:]), padding_value)
    padded[_places(present, None)] = data
    padded, lengths = padded.transpose(0, 1) if batch_first else padded, tensor(present.sum(0))
    if (order := sequence.unsorted_indices) is None:
        return padded, lengths
    return padded.index_select(0 if batch_first else 1, order), lengths[order]


def pad_sequence(
    sequences: Tensor | Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stack sequences into (steps, batch, ...), filling out the short ones."""
    sequences = list(sequences)
    require_tensors("pad_sequence", *sequences)
    if padding_side not in ("left", "right"):
        raise RuntimeError(
            f"pad_sequence: padding_side is 'left' or 'right', not {padding_side!r}."
        )
    if len({x.shape[1:] for x in sequences}) != 1 or not all(x.ndim for x in sequences):
        raise RuntimeError(
            "pad_sequence: needs one or more tensors that differ only in the size of dim 0, but "
            f"got shapes {sorted({tuple(x.shape) for x in sequences})}. Put the steps in dim 0."
        )
    first, lengths = sequences[0], np.array([len(x) for x in sequences])
    present = np.arange(lengths.max()) < lengths[:, None]
    rows, steps = _places(present if padding_side == "right" else present[:, ::-1], None)
    shape = present.shape if batch_first else present.shape[::-1]
    padded = first.new_full((*shape, *first.shape[1:]), padding_value)
    padded[(rows, steps) if batch_first else (steps, rows)] = cat(sequences).to(first.dtype)
    return labelled(padded, "CopySlices")


def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor | Sequence[int], batch_first: bool = False
) -> list[Tensor]:
    """Undo `pad_sequence`."""
    sequences = padded_sequences.unbind(0 if batch_first else 1)
    sizes = _as_counts(lengths).tolist()
    return [x[:size].clone() for x, size in zip(sequences, sizes, strict=True)]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack a list of sequences."""
    lengths = [len(x) for x in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """Undo `pack_sequence`."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
