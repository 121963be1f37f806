"""Datasets: collections of samples, and ways to split and join them."""

import bisect
import itertools
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from ...core.tensor import Tensor
from ...ops import randperm
from ...ops.arguments import require_tensors
from ...random import Generator

__all__ = [
    "ChainDataset",
    "ConcatDataset",
    "Dataset",
    "IterableDataset",
    "StackDataset",
    "Subset",
    "TensorDataset",
    "random_split",
]

Sample = TypeVar("Sample", covariant=True)


class Dataset(Generic[Sample]):
    """Samples that are looked up by index. A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, index: Any) -> Sample:
        raise NotImplementedError(
            f"{type(self).__name__} has no __getitem__(self, index) to return one sample."
        )

    def __add__(self, other: Any) -> "Dataset[Sample]":
        return ConcatDataset([self, other])


class IterableDataset(Dataset[Sample], Iterable[Sample]):
    """Samples that arrive one after another. A subclass defines `__iter__`."""

    def __add__(self, other: Any) -> "Dataset[Sample]":
        return ChainDataset([self, other])


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Sample `i` is row `i` of each of the tensors."""

    def __init__(self, *tensors: Tensor) -> None:
        require_tensors("TensorDataset", *tensors)
        if len({tensor.size(0) for tensor in tensors}) > 1:
            raise AssertionError(
                "TensorDataset: each tensor needs one row per sample, but the shapes "
                f"{', '.join(str(tuple(t.shape)) for t in tensors)} differ in their first size."
            )
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple([tensor[index] for tensor in self.tensors])

    def __len__(self) -> int:
        return len(self.tensors[0])


class StackDataset(Dataset[Any]):
    """Sample `i` holds sample `i` of each dataset: in a tuple, or in a dict if they are named."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if bool(args) == bool(kwargs):
            raise ValueError("StackDataset: pass datasets either all with names or all without.")
        lengths = [len(dataset) for dataset in args or kwargs.values()]
        if len(set(lengths)) > 1:
            raise ValueError(f"StackDataset: the lengths {lengths} must all be the same.")
        self.datasets, self._length = args or kwargs, lengths[0]

    def __getitem__(self, index: Any) -> Any:
        if isinstance(self.datasets, dict):
            return {name: dataset[index] for name, dataset in self.datasets.items()}
        return tuple(dataset[index] for dataset in self.datasets)

    def __len__(self) -> int:
        return self._length


class Subset(Dataset[Sample]):
    """The samples of `dataset` that are at `indices`."""

    def __init__(self, dataset: Dataset[Sample], indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: Any) -> Sample:
        if isinstance(idx, list):
            return self.dataset[[self.indices[i] for i in idx]]
        return self.dataset[self.indices[idx]]

    def __len__(self) -> int:
        return len(self.indices)


class ConcatDataset(Dataset[Sample]):
    """Several datasets, end to end."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)
        if not self.datasets or any(isinstance(part, IterableDataset) for part in self.datasets):
            raise AssertionError(
                "ConcatDataset needs one or more datasets that can be indexed. To join "
                "IterableDatasets, use ChainDataset."
            )
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))

    def __getitem__(self, idx: int) -> Any:
        if idx < -len(self):
            raise ValueError(f"ConcatDataset: index {idx} is outside its {len(self)} samples.")
        if idx >= len(self):
            raise IndexError(f"ConcatDataset: index {idx} is outside its {len(self)} samples.")
        idx %= len(self)
        part = bisect.bisect_right(self.cumulative_sizes, idx)
        return self.datasets[part][idx - (self.cumulative_sizes[part - 1] if part else 0)]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[Any]):
    """Several IterableDatasets, one after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = datasets

    def __iter__(self) -> Iterator[Any]:
        for dataset in self.datasets:
            if not isinstance(dataset, IterableDataset):
                raise AssertionError("ChainDataset joins IterableDatasets. Use ConcatDataset.")
            yield from dataset

    def __len__(self) -> int:
        return sum(map(len, self.datasets))


def random_split(
    dataset: Any, lengths: Sequence[Any], generator: Generator | None = None
) -> list[Subset[Any]]:
    """Deal the samples out at random. `lengths` are counts, or fractions that add up to 1."""
    total = len(dataset)
    counts = list(lengths)
    if math.isclose(sum(lengths), 1):
        counts = _shares(total, lengths)
    if sum(counts) != total or min(counts, default=0) < 0:
        raise ValueError(
            f"random_split: the lengths {list(lengths)} must add up to the dataset's {total} "
            "samples, or be fractions that add up to 1. Make the last one the remainder."
        )
    order = iter(randperm(total, generator=generator).tolist())
    return [Subset(dataset, [next(order) for _ in range(count)]) for count in counts]


def _shares(total: int, fractions: Sequence[float]) -> list[int]:
    """Each fraction of `total`, rounded down. The first ones each get one of those left over."""
    counts = [math.floor(total * fraction) for fraction in fractions]
    for i in range(total - sum(counts)):
        counts[i % len(counts)] += 1
    if 0 in counts:
        warnings.warn(f"random_split: part {counts.index(0)} gets no samples.", stacklevel=3)
    return counts
