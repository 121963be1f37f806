"""Datasets, samplers and the loader give PyTorch's batches and leave the stream where it does."""

import collections
import functools

import numpy as np
import pytest
from support import assert_agrees

import tinygrad_edu as T
from tinygrad_edu.utils.data import DataLoader, Subset, TensorDataset

Point = collections.namedtuple("Point", "x y")


def rows(t, count=10):
    return t.utils.data.TensorDataset(t.arange(count * 2.0).reshape(count, 2), t.arange(count))


def epochs(t, loader, generator=None):
    """Two whole epochs and a broken one, with other draws between the batches."""
    seen = [[(batch, t.rand(1, generator=generator)) for batch in loader] for _ in range(2)]
    started = iter(loader)
    return seen, t.rand(1), next(started), t.rand(1), t.rand(1, generator=generator)


def test_dataloader_keeps_the_short_last_batch_unless_drop_last():
    for drop_last, sizes in [(False, [4, 4, 2]), (True, [4, 4])]:
        loader = DataLoader(rows(T), batch_size=4, drop_last=drop_last)
        assert [len(x) for x, _ in loader] == sizes and len(loader) == len(sizes)


@pytest.mark.parametrize("own_generator", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"batch_size": None, "shuffle": True},
        {"batch_size": 4, "shuffle": True},
        {"batch_size": 5, "shuffle": True},
        {"batch_size": 4, "shuffle": True, "drop_last": True, "pin_memory": True},
        {"batch_size": 3, "shuffle": True, "collate_fn": len},
        {"batch_sampler": [[3, 1], [-1]]},
        {"batch_size": 2, "sampler": [4, 4, 0]},
        {"batch_size": 2, "shuffle": True, "num_workers": 1},
        {"batch_size": 0},
        {"shuffle": True, "sampler": [0]},
        {"batch_size": 2, "batch_sampler": [[0]]},
        {"batch_size": None, "drop_last": True},
        {"num_workers": -1},
        {"persistent_workers": True},
        {"sampler": [10]},
    ],
    ids=str,
)
def test_loader(torch, options, own_generator):
    def program(t):
        generator = t.Generator().manual_seed(1) if own_generator else None
        loader = t.utils.data.DataLoader(rows(t), generator=generator, **options)
        return len(loader), loader.batch_size, epochs(t, loader, generator)

    assert_agrees(torch, program)


@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}]
)
def test_a_dataset_that_draws_random_numbers(torch, options):
    def program(t):
        class Noisy(t.utils.data.Dataset):
            def __len__(self):
                return 7

            def __getitem__(self, i):
                return i + t.rand(2)

        forked = {"multiprocessing_context": "fork"} if options else {}
        loader = t.utils.data.DataLoader(Noisy(), 2, shuffle=True, **options, **forked)
        return epochs(t, loader)

    assert_agrees(torch, program)


@pytest.mark.parametrize("own_generator", [False, True])
@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("RandomSampler", (range(10), True)),
        ("RandomSampler", (range(10), True, 70)),
        ("RandomSampler", (range(10), False, 4)),
        ("RandomSampler", (range(10), False, 25)),
        ("RandomSampler", ([],)),
        ("SubsetRandomSampler", ([7, 2, 5, 1],)),
        ("SubsetRandomSampler", (np.arange(3, 9),)),
        ("WeightedRandomSampler", ([0.1, 5, 1, 2], 9)),
        ("WeightedRandomSampler", ([0.1, 5, 1, 2], 3, False)),
        ("WeightedRandomSampler", ([[1, 2]], 3)),
    ],
)
def test_samplers(torch, name, args, own_generator):
    def program(t):
        generator = t.Generator().manual_seed(1) if own_generator else None
        sampler = getattr(t.utils.data, name)(*args, generator=generator)
        return len(sampler), epochs(
            t, t.utils.data.DataLoader(rows(t), 3, sampler=sampler), generator
        )

    assert_agrees(torch, program)


@pytest.mark.parametrize(
    "lengths", [[7, 3], [0.33, 0.33, 0.34], [0.7, 0.2, 0.1], [5, 4], [0.5, 0.4]]
)
def test_random_split(torch, lengths):
    def program(t):
        parts = t.utils.data.random_split(rows(t), lengths)
        return [(p.indices, p[0], p[:1], list(t.utils.data.DataLoader(p, 2, True))) for p in parts]

    assert_agrees(torch, program)


@pytest.mark.parametrize(
    "sample",
    [
        lambda t, i: (i, i / 2, i > 1, str(i)),
        lambda t, i: {"a": np.full(2, i, "f4"), "b": [t.tensor(i), np.float64(i), np.int32(i)]},
        lambda t, i: Point(np.array(i), collections.OrderedDict(x=range(i, i + 2))),
        lambda t, i: i / 2 if i else 0,
        lambda t, i: np.ones(2, "f8" if i else "f4"),
        lambda t, i: t.zeros(i),
        lambda t, i: [0] * i,
        lambda t, i: None,
        lambda t, i: np.array(["a"]),
    ],
)
def test_collation(torch, sample):
    def program(t):
        batch = t.utils.data.default_collate([sample(t, i) for i in range(3)])
        return batch, repr(batch)

    assert_agrees(torch, program)


def test_joined_and_iterable_datasets(torch):
    def program(t):
        data = t.utils.data

        class Counting(data.IterableDataset[int]):
            def __iter__(self):
                assert data.get_worker_info() is None
                return (np.array([i, t.rand(1).item()]) for i in range(5))

        joined = rows(t, 2) + rows(t, 0) + rows(t, 3)
        sources = [joined, Counting() + Counting(), data.StackDataset(a=rows(t), b=range(10))]
        loaders = [data.DataLoader(source, size) for source in sources for size in (None, 3)]
        return joined[-1], list(joined), [epochs(t, loader) for loader in loaders]

    assert_agrees(torch, program)


@pytest.mark.parametrize("options", [{}, {"num_workers": 1}, {"batch_size": None}])
def test_a_source_that_shuffles_as_it_starts(torch, options):
    def program(t):
        class Order:
            def __iter__(self):
                self.left = t.randperm(5).tolist()
                return self

            def __next__(self):
                if not self.left:
                    raise StopIteration
                return self.left.pop()

        class Stream(Order, t.utils.data.IterableDataset):
            pass

        class Eager:
            def __iter__(self):
                return iter(t.randperm(10).tolist())

        forked = {"multiprocessing_context": "fork"} if "num_workers" in options else {}
        loader = functools.partial(t.utils.data.DataLoader, **{"batch_size": 2} | options | forked)
        return epochs(t, loader(Stream())), epochs(t, loader(rows(t), sampler=Eager()))

    assert_agrees(torch, program)


def test_subclasses_keep_their_own_getitem():
    class Doubled(TensorDataset):
        def __getitem__(self, i):
            return self.tensors[0][i] * 2

    class Negated(Subset):
        def __getitem__(self, i):
            return -super().__getitem__(i)

    dataset = Subset(Negated(Doubled(T.arange(5)), T.tensor([4, 1, 2])), range(2))
    assert next(iter(DataLoader(dataset, 2))).tolist() == [-8, -2]


def test_a_plain_tensor_dataset_is_indexed_once_per_batch(monkeypatch):
    keys, index = [], T.Tensor.__getitem__
    monkeypatch.setattr(T.Tensor, "__getitem__", lambda x, key: keys.append(key) or index(x, key))
    source = T.arange(8.0, requires_grad=True)
    (batch,) = next(iter(DataLoader(Subset(TensorDataset(source), np.arange(2, 8)), 4)))
    assert len(keys) == 1 and repr(batch) == "tensor([2., 3., 4., 5.], grad_fn=<StackBackward0>)"
