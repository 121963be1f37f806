"""v2's transforms that are made of others. They draw from the package's generator."""

from collections.abc import Callable, Sequence
from typing import Any

from .... import ops
from ..base import happens, probability
from ..composing import Transforms, checked
from .base import Transform, each, sample_of

__all__ = ["Compose", "Identity", "Lambda", "RandomApply", "RandomChoice", "RandomOrder"]


class Compose(Transform):
    """Apply the transforms one after another."""

    def __init__(self, transforms: Transforms) -> None:
        super().__init__()
        self.transforms = checked(self, transforms)
        if not len(transforms):
            raise ValueError(f"{type(self).__name__} needs at least one transform.")

    def _chosen(self) -> Any:
        return self.transforms

    def forward(self, *inputs: Any) -> Any:
        sample = sample_of(inputs)
        for step in self._chosen():
            sample = step(sample) if len(inputs) == 1 else step(*sample)
        return sample

    def extra_repr(self) -> str:
        return "\n".join(f"    {step}" for step in self.transforms)


class RandomApply(Compose):
    """Apply all the transforms with probability `p`, and otherwise none."""

    def __init__(self, transforms: Transforms, p: float = 0.5) -> None:
        super().__init__(transforms)
        self.p = probability(self, p)

    def _chosen(self) -> Any:
        return self.transforms if happens(self.p) else ()


class RandomChoice(Compose):
    """Apply one of the transforms, chosen with the weights `p`."""

    extra_repr = Transform.extra_repr

    def __init__(self, transforms: Transforms, p: Sequence[float] | None = None) -> None:
        super().__init__(transforms)
        weights = [1] * len(transforms) if p is None else p
        if len(weights) != len(transforms):
            raise ValueError(f"RandomChoice: {len(transforms)} transforms, but the weights {p}.")
        self.p = [weight / sum(weights) for weight in weights]

    def _chosen(self) -> Any:
        return [self.transforms[int(ops.multinomial(ops.tensor(self.p), 1))]]


class RandomOrder(Compose):
    """Apply all the transforms, in a random order."""

    extra_repr = Transform.extra_repr

    def _chosen(self) -> Any:
        return [self.transforms[i] for i in ops.randperm(len(self.transforms)).tolist()]


class Lambda(Transform):
    """Apply a function to each part of the sample, or only to the parts of these types."""

    def __init__(self, lambd: Callable[[Any], Any], *types: type) -> None:
        super().__init__()
        self.lambd, self.types = lambd, types or (object,)

    def forward(self, *inputs: Any) -> Any:
        sample = sample_of(inputs)
        return each(sample, lambda x: self.lambd(x) if isinstance(x, self.types) else x)

    def extra_repr(self) -> str:
        name = f"{self.lambd.__name__}, " if hasattr(self.lambd, "__name__") else ""
        return f"{name}types={[kind.__name__ for kind in self.types]}"


class Identity(Transform):
    """Change nothing."""

    def forward(self, *inputs: Any) -> Any:
        return sample_of(inputs)
