"""Samplers: the order in which a dataset's indices are visited.

Each draws its random numbers when PyTorch's does, as late as it can, so that a program that also
draws between batches sees the same stream.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

from ... import ops
from ...core.dtypes import float64
from ...random import Generator, default_generator

__all__ = [
    "BatchSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "SubsetRandomSampler",
    "WeightedRandomSampler",
]

Index = TypeVar("Index", covariant=True)


def draw_seed(generator: Generator | None) -> int:
    """A seed for another generator."""
    return int((generator or default_generator).integers((), 0, 2**63))


def in_batches(items: Iterator[Any], size: int, drop_last: bool) -> Iterator[list[Any]]:
    """The items in lists of `size`. The last may be shorter, unless it is dropped."""
    # Looping over `items` itself would call its `__iter__` again, which may restart it.
    rest = map(next, itertools.repeat(items))
    while len(batch := list(itertools.islice(rest, size))) == size:
        yield batch
    if batch and not drop_last:
        yield batch


def _require_count(what: str, value: object, hint: str = "") -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value < 1:
        raise ValueError(f"{what} must be a Python int of at least 1, but it is {value!r}.{hint}")


def _require_bool(what: str, value: object, error: type[Exception] = ValueError) -> None:
    if not isinstance(value, bool):
        raise error(f"{what} must be True or False, but it is {value!r}.")


class Sampler(Generic[Index]):
    """The base class. A subclass defines `__iter__`, and `__len__` if the loader needs a length."""

    def __init__(self, data_source: Sized | None = None) -> None:
        """Older programs pass the dataset up. It is theirs to keep."""

    def __iter__(self) -> Iterator[Index]:
        raise NotImplementedError(f"{type(self).__name__} has no __iter__ to yield the indices.")


class SequentialSampler(Sampler[int]):
    """Every index, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """Every index in a random order, or `num_samples` of them, with or without replacement."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source, self.replacement = data_source, replacement
        self._num_samples, self.generator = num_samples, generator
        _require_bool("replacement", replacement, TypeError)
        hint = " The dataset is empty." if num_samples is None else ""
        _require_count("The number of samples to shuffle", self.num_samples, hint)

    @property
    def num_samples(self) -> int:
        """How many indices one pass gives."""
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        size = len(self.data_source)
        generator = self.generator or Generator().manual_seed(draw_seed(None))
        at_once = 32 if self.replacement else size
        rounds, rest = divmod(self.num_samples, at_once)
        # PyTorch shuffles once more even for a rest of 0, which shows in a caller's generator.
        last = [rest] if rest or self.generator else []
        for count in itertools.chain(itertools.repeat(at_once, rounds), last):
            if self.replacement:
                yield from ops.randint(size, (count,), generator=generator).tolist()
            else:
                yield from ops.randperm(size, generator=generator).tolist()[:count]

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """The given indices, in a random order."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        for i in ops.randperm(len(self), generator=self.generator).tolist():
            yield self.indices[i]

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """`num_samples` indices, each drawn with a chance in proportion to its weight."""

    def __init__(
        self,
        weights: Any,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        _require_count("num_samples", num_samples)
        _require_bool("replacement", replacement)
        self.weights = ops.as_tensor(weights, dtype=float64)
        if self.weights.ndim != 1:
            raise ValueError(
                "WeightedRandomSampler needs a flat list with one weight per sample, but the "
                f"weights have shape {tuple(self.weights.shape)}."
            )
        self.num_samples, self.replacement, self.generator = num_samples, replacement, generator

    def __iter__(self) -> Iterator[int]:
        yield from ops.multinomial(
            self.weights, self.num_samples, self.replacement, generator=self.generator
        ).tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Another sampler's indices, in lists of `batch_size`."""

    def __init__(self, sampler: Iterable[int], batch_size: int, drop_last: bool) -> None:
        _require_count("batch_size", batch_size)
        _require_bool("drop_last", drop_last)
        self.sampler, self.batch_size, self.drop_last = sampler, batch_size, drop_last

    def __iter__(self) -> Iterator[list[int]]:
        yield from in_batches(iter(self.sampler), self.batch_size, self.drop_last)

    def __len__(self) -> int:
        whole, rest = divmod(len(self.sampler), self.batch_size)  # type: ignore[arg-type]
        return whole + bool(rest and not self.drop_last)
