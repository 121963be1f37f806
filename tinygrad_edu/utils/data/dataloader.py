"""`DataLoader`: a sampler chooses indices, the dataset gives samples, and they are collated."""

import itertools
import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic

import numpy as np

from ...core.op import labelled
from ...core.tensor import wrap
from ...random import Generator, default_generator
from .collate import default_collate, default_convert
from .dataset import IterableDataset, Sample, Subset, TensorDataset
from .sampler import BatchSampler, RandomSampler, SequentialSampler, draw_seed, in_batches

__all__ = ["DataLoader", "get_worker_info"]


class DataLoader(Generic[Sample]):
    """The batches of a dataset, to loop over once per epoch.

    Loading stays in this process whatever `num_workers` is, so the options that tune worker
    processes and copies to a GPU are accepted and have nothing to act on.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        orders = [bool(shuffle), sampler is not None, batch_sampler is not None]
        mistakes = {
            "num_workers and timeout must not be negative": min(num_workers, timeout) < 0,
            "prefetch_factor and persistent_workers need num_workers of 1 or more": (
                not num_workers and (prefetch_factor is not None or persistent_workers)
            ),
            "shuffle, sampler and batch_sampler each choose the order, so pass only one": (
                sum(orders) > 1
            ),
            "an IterableDataset chooses its own order, so leave out shuffle and the samplers": (
                isinstance(dataset, IterableDataset) and any(orders)
            ),
            "batch_sampler makes the batches, so leave out batch_size and drop_last": (
                batch_sampler is not None and (batch_size != 1 or drop_last)
            ),
            "batch_size=None makes no batches, so leave out drop_last": (
                batch_size is None and drop_last
            ),
        }
        for message, made in mistakes.items():
            if made:
                raise ValueError(f"DataLoader: {message}.")

        if isinstance(dataset, IterableDataset):
            sampler = dataset  # Its samples take the place of indices.
        elif sampler is None and shuffle:
            sampler = RandomSampler(dataset, generator=generator)
        elif sampler is None:
            sampler = SequentialSampler(dataset)
        if batch_sampler is not None:
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)

        self.dataset, self.sampler, self.batch_sampler = dataset, sampler, batch_sampler
        self.batch_size, self.drop_last, self.generator = batch_size, drop_last, generator
        default = default_convert if batch_sampler is None else default_collate
        self.collate_fn: Callable[[Any], Any] = default if collate_fn is None else collate_fn
        self.num_workers, self.persistent_workers = num_workers, persistent_workers
        self.prefetch_factor = (prefetch_factor or 2) if num_workers else None
        self.timeout, self.worker_init_fn, self.in_order = timeout, worker_init_fn, in_order
        self.pin_memory, self.pin_memory_device = pin_memory, pin_memory_device
        self.multiprocessing_context = multiprocessing_context
        self._worker_streams: list[Generator] = []

    @property
    def _keys(self) -> Any:
        """What to fetch at each step: a list of indices, or one index if there are no batches."""
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> "_Epoch":
        return _Epoch(self)

    def _fetch(self, key: Any) -> Any:
        if isinstance(self.dataset, IterableDataset):
            return self.collate_fn(key)
        if self.batch_sampler is None:
            return self.collate_fn(self.dataset[key])
        dataset = self.dataset
        while _is_plain(dataset, Subset):
            dataset, key = dataset.dataset, [dataset.indices[i] for i in key]
        if self.collate_fn is default_collate and _is_plain(dataset, TensorDataset):
            # The same as taking the rows one by one and stacking them.
            rows = wrap(np.fromiter(map(operator.index, key), np.int64))
            return [labelled(tensor[rows], "StackBackward0") for tensor in dataset.tensors]
        if getattr(dataset, "__getitems__", None):
            return self.collate_fn(dataset.__getitems__(key))
        return self.collate_fn([dataset[i] for i in key])


def _is_plain(dataset: Any, kind: Any) -> bool:
    """Whether the dataset finds its samples just as `kind` does."""
    own = getattr(type(dataset), "__getitem__", None)
    return own is kind.__getitem__ and not hasattr(dataset, "__getitems__")


class _Epoch:
    """One pass over a loader.

    PyTorch's workers each have a random stream of their own, and are sent indices ahead of time.
    Doing both here keeps a seeded program's numbers the same for any `num_workers`.
    """

    def __init__(self, loader: DataLoader[Any]) -> None:
        self._loader, self._iterable = loader, isinstance(loader.dataset, IterableDataset)
        workers = loader.num_workers
        if not (loader.persistent_workers and loader._worker_streams):
            # A sampler may draw as it starts, and PyTorch starts it before drawing the seed.
            self._keys: Iterator[Any] = iter(() if self._iterable else loader._keys)
            seed = draw_seed(loader.generator)
            loader._worker_streams = [Generator().manual_seed(seed + i) for i in range(workers)]
        # An IterableDataset is read once, as if by one worker.
        self._streams = itertools.cycle(loader._worker_streams[: 1 if self._iterable else None])
        if self._iterable:
            self._keys = _drawing_from(next(self._streams, None), iter, loader.dataset)
            if loader.batch_size is not None:
                self._keys = in_batches(self._keys, loader.batch_size, loader.drop_last)
        elif workers:
            keys = iter(loader._keys)
            ahead = deque(itertools.islice(keys, (loader.prefetch_factor or 0) * workers))
            self._keys = _read_ahead(ahead, keys)

    def __iter__(self) -> "_Epoch":
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        stream = next(self._streams, None)
        key = _drawing_from(stream if self._iterable else None, next, self._keys)
        return _drawing_from(stream, self._loader._fetch, key)


def _read_ahead(ahead: deque[Any], rest: Iterator[Any]) -> Iterator[Any]:
    while ahead:
        ahead.extend(itertools.islice(rest, 1))
        yield ahead.popleft()


def _drawing_from(stream: Generator | None, function: Callable[[Any], Any], argument: Any) -> Any:
    """`function(argument)`, with `stream`, if any, standing in for the default generator."""
    if stream is None:
        return function(argument)
    own, default_generator.__dict__ = vars(default_generator), vars(stream)
    try:
        return function(argument)
    finally:
        default_generator.__dict__ = own


def get_worker_info() -> None:
    """None, which tells a dataset that it is being read in the main process."""
