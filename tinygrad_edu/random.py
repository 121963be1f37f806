"""The random stream: PyTorch's recipes, fed by NumPy's Mersenne Twister.

PyTorch's CPU generator is the same MT19937, so a seed gives both the same 32-bit words. Each method
here turns words into numbers as PyTorch does, and uses up as many. `np.random` is never touched.
"""

import contextlib
import functools
import itertools
import math
import operator
import os
import struct
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from .core.tensor import Tensor, wrap
from .devices import CPU, require_cpu
from .kernels import Array
from .random_kernels import box_muller, in_chunks, swapped_at_once

Shape = tuple[int, ...]

# PyTorch's saved state: the seed, three fields for the place in the twister's 624 words, those
# words, the spare normal number, and whether there is one.
_STATE = "<QiiQ624Q8xd8xi12x"
_FEW = 512
_LOW_24, _STEP_24 = np.array(2**24 - 1, np.uint32), np.array(2.0**-24, np.float32)


class Generator:
    """A stream of random numbers of its own, for the `generator=` option."""

    device = CPU

    def __init__(self, device: Any = "cpu") -> None:
        require_cpu(device)
        self.manual_seed(67280421310721)  # Where PyTorch's generators start.

    def manual_seed(self, seed: int) -> Self:
        """Restart the stream from `seed`."""
        if not -(2**63) <= operator.index(seed) < 2**64:
            raise ValueError(f"manual_seed: {seed} does not fit in 64 bits.")
        self._seed = operator.index(seed) % 2**64
        self._spare_normal: float | None = None
        if "_twister" in vars(self):
            self._twister.seed(self._seed % 2**32)
        return self

    def seed(self) -> int:
        """Restart the stream from an unpredictable seed, and return that."""
        return self.manual_seed(int.from_bytes(os.urandom(8))).initial_seed()

    def initial_seed(self) -> int:
        """The seed that the stream started from."""
        return self._seed

    def get_state(self) -> Tensor:
        """Where the stream stands, as bytes for `set_state`: ours or PyTorch's."""
        twister: Any = self._twister.get_state()
        words, used = twister[1:3]
        fresh = used == 624 and words[0] == self._seed % 2**32
        place, spare = (625 - used, 1, 0 if fresh else used), self._spare_normal
        packed = struct.pack(_STATE, self._seed, *place, *words, spare or 0, spare is not None)
        return wrap(np.frombuffer(packed, np.uint8).copy())

    def set_state(self, new_state: Tensor) -> Self:
        """Go back to where the stream stood at `get_state`."""
        if not isinstance(new_state, Tensor) or new_state._array.dtype != np.uint8:
            raise TypeError("set_state: expected the uint8 tensor that get_state returned.")
        packed = new_state._array.tobytes()
        if len(packed) != struct.calcsize(_STATE):
            raise RuntimeError(f"set_state: {len(packed)} bytes are not a generator's state.")
        seed, left, seeded, _, *words, spare, has_spare = struct.unpack(_STATE, packed)
        if not (seeded and 1 <= left <= 624):
            raise RuntimeError("set_state: these bytes are not a generator's state.")
        self._twister.set_state(("MT19937", np.array(words).astype(np.uint32), 625 - left, 0, 0.0))
        self._seed, self._spare_normal = seed, spare if has_spare else None
        return self

    def clone_state(self) -> "Generator":
        """A new generator that will give the same numbers as this one."""
        return Generator().set_state(self.get_state())

    def __reduce__(self) -> tuple[Any, ...]:
        return Generator, (), self.get_state()

    __setstate__ = set_state

    # These two are made on first use, because importing `np.random` takes a while.

    @functools.cached_property
    def _twister(self) -> "np.random.RandomState":
        return np.random.RandomState(self._seed % 2**32)

    @functools.cached_property
    def _raw(self) -> Callable[..., Any]:
        """Gives words as uint64. It starts far sooner than `randint`, but is slower per word."""
        return self._twister._bit_generator.random_raw

    def words(self, count: int) -> Array:
        """The next `count` 32-bit words."""
        if count < _FEW:
            return self._raw(count)
        return self._twister.randint(0, 2**32, count, np.uint32)

    def longs(self, count: int) -> Array:
        """64-bit numbers, each from two words, the first one high."""
        if count < _FEW:
            return self._raw(2 * count).astype(">u4").view(">u8").astype(np.uint64)
        return self._twister.randint(0, 2**64, count, np.uint64)

    def _unit(self, count: int, dtype: Any) -> Array:
        """Uniform in [0, 1), from as many low bits as the dtype has digits."""
        if dtype == np.float64:
            return (self.longs(count) & 2**53 - 1).view(np.int64) * 2.0**-53
        words = self.words(count)
        words &= _LOW_24
        units = words.astype(np.float32)
        units *= _STEP_24
        return units

    def one_uniform(self) -> float:
        """One float64 from `uniform`, without the cost of an array."""
        high, low = self._raw(2).tolist()
        return float((high << 32 | low) % 2**53 * 2.0**-53)

    @contextlib.contextmanager
    def reading_ahead(self, block: int) -> Iterator[None]:
        """Makes `one_uniform` quicker by drawing a block at a time, and returns what is unused."""
        start = self._twister.get_state()
        unread: Iterator[float] = iter([0.0] * block)

        def next_block() -> Any:
            nonlocal start, unread
            start, unread = self._twister.get_state(), iter(self._unit(block, np.float64).tolist())
            return unread

        vars(self)["one_uniform"] = itertools.chain.from_iterable(iter(next_block, None)).__next__
        try:
            yield
        finally:
            del vars(self)["one_uniform"]
            self._twister.set_state(start)
            self.longs(block - operator.length_hint(unread))

    def one_normal(self) -> float:
        """Each pair of uniforms gives two normals. The second waits for the next call."""
        value, self._spare_normal = self._spare_normal, None
        if value is None:
            angle = 2 * math.pi * self.one_uniform()
            radius = math.sqrt(-2 * math.log1p(-self.one_uniform()))
            value, self._spare_normal = radius * math.cos(angle), radius * math.sin(angle)
        return value

    def uniform(self, shape: Shape, dtype: Any, low: float = 0.0, high: float = 1.0) -> Array:
        """An array of uniform numbers from `low` up to `high`."""
        return in_chunks(self._uniform, shape, dtype, low, high)

    def _uniform(self, count: int, dtype: Any, low: float, high: float) -> Array:
        values = self._unit(count, dtype)
        if (low, high) != (0, 1) or dtype == np.float16:
            start, end = values.dtype.type(low), values.dtype.type(high)
            # float64 holds the product exactly, so this rounds once, like PyTorch's fused op.
            values = values.astype(np.float64, copy=False)
            values *= float(end - start)
            values += float(start)
            values = values.astype(dtype, copy=False)
            values[values == dtype.type(high)] = low
        return values

    def normal(
        self, shape: Shape, dtype: Any, mean: float = 0.0, std: float = 1.0, in_blocks: bool = True
    ) -> Array:
        """An array of normal numbers. From 16 on, PyTorch makes them in blocks if it can."""
        count = math.prod(shape)
        if count < 16:
            few = [self.one_normal() * std + mean for _ in range(count)]
            return np.array(few, dtype).reshape(shape)
        if not in_blocks:
            return (self._normal_pairs(count) * std + mean).astype(dtype).reshape(shape)
        return in_chunks(self._normal_blocks, shape, dtype, float(mean), float(std))

    def _normal_blocks(self, count: int, dtype: Any, mean: float, std: float) -> Array:
        whole = count - count % 16
        if whole == count:
            values = box_muller(self._unit(count, dtype))
        else:  # A ragged tail draws a new block, which makes the last 16.
            units = self._unit(16 + (whole if dtype == np.float16 else count), dtype)
            units[whole : whole + 16] = units[-16:]
            values = box_muller(units[: whole + 16])
            values = np.concatenate([values[: count - 16], values[-16:]])
        if std != 1:
            values *= std
        if mean:
            values += mean
        return values.astype(dtype, copy=False)

    def _normal_pairs(self, count: int) -> Array:
        """`one_normal`, `count` times."""
        spare = [] if self._spare_normal is None else [self._spare_normal]
        units = self._unit((count - len(spare) + 1) // 2 * 2, np.float64)
        angle, radius = 2 * np.pi * units[::2], np.sqrt(-2 * np.log1p(-units[1::2]))
        pairs = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
        values = np.concatenate([spare, pairs.ravel()])
        self._spare_normal = float(values[count]) if len(values) > count else None
        return values[:count]

    def exponential(self, shape: Shape) -> Array:
        """An array of float64 waiting times at the rate 1."""
        return in_chunks(lambda count: -np.log1p(-self._unit(count, np.float64)), shape)

    def coins(self, shape: Shape, p: float) -> Array:
        """`uniform(shape, float64) < p`, compared as integers."""
        return in_chunks(self._coins, shape, math.ceil(p * 2**53))

    def _coins(self, count: int, limit: int) -> Array:
        bits = self.longs(count)
        bits &= 2**53 - 1
        return bits < limit

    def integers(self, shape: Shape, low: int, high: int) -> Array:
        """An array of whole numbers from `low` up to, but not including, `high`."""
        return in_chunks(self._integers, shape, low, high - low)

    def _integers(self, count: int, low: int, span: int) -> Array:
        bits = self.longs(count) if span >= 2**28 else self.words(count)
        if span == 2**64:
            return bits.astype(np.int64)
        bits = bits % span if count < _FEW else bits - bits // span * span  # Only // is vectorised.
        return bits.astype(np.int64) + low

    def permutation(self, count: int) -> Array:
        """The numbers below `count`, after each in turn has swapped with itself or a later one."""
        partners = np.arange(count)
        partners[:-1] += self.words(max(count - 1, 0)).astype(np.int64) % np.arange(count, 1, -1)
        if _FEW <= count < 2**31:
            return swapped_at_once(partners)
        order = list(range(count))
        for i, j in enumerate(partners.tolist()):
            order[i], order[j] = order[j], order[i]
        return np.array(order, np.int64)


default_generator = Generator()
default_generator.seed()


def manual_seed(seed: int) -> Generator:
    """Make the random numbers that follow repeatable, and the same as PyTorch's."""
    return default_generator.manual_seed(int(seed))


def seed() -> int:
    """Restart the default stream from an unpredictable seed, and return that."""
    return default_generator.seed()


def initial_seed() -> int:
    """The seed that the default stream started from."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """Where the default stream stands."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Take the default stream back to where it stood at `get_rng_state`."""
    default_generator.set_state(new_state)


@contextlib.contextmanager
def fork_rng(devices: Any = None, enabled: bool = True, device_type: Any = None) -> Iterator[None]:
    """A block after which the default stream goes on as if the block had drawn nothing."""
    for device in devices or ():
        require_cpu(device)
    state = get_rng_state()
    try:
        yield
    finally:
        if enabled:
            set_rng_state(state)
