"""Transforms that are made of others."""

import random
from collections.abc import Callable, Sequence
from typing import Any

from .base import Sometimes

__all__ = ["Compose", "Lambda", "RandomApply", "RandomChoice", "RandomOrder"]

Transforms = Sequence[Callable[..., Any]]


def checked(owner: object, transforms: Any) -> Any:
    """The list of transforms, after a look for the usual slips."""
    name = type(owner).__name__
    if not hasattr(transforms, "__iter__"):
        raise TypeError(f"{name} takes a list of transforms, as in {name}([a, b]).")
    for step in transforms if isinstance(transforms, Sequence) else ():
        if isinstance(step, type) and step.__module__.startswith(str(__package__)):
            raise TypeError(f"{name} was given a class. Build it first: {step.__name__}().")
    return transforms


def _listing(owner: object, lines: Sequence[Any]) -> str:
    return "".join([f"{type(owner).__name__}(", *(f"\n    {line}" for line in lines), "\n)"])


class Compose:
    """Apply the transforms one after another."""

    def __init__(self, transforms: Transforms) -> None:
        self.transforms = checked(self, transforms)

    def __call__(self, img: Any) -> Any:
        for step in self.transforms:
            img = step(img)
        return img

    def __repr__(self) -> str:
        return _listing(self, self.transforms)


class RandomOrder(Compose):
    """Apply all the transforms, in an order from Python's `random`."""

    def __call__(self, img: Any) -> Any:
        steps = list(self.transforms)
        random.shuffle(steps)
        return Compose(steps)(img)


class RandomChoice(Compose):
    """Apply one of the transforms, chosen by Python's `random` with the weights `p`."""

    def __init__(self, transforms: Transforms, p: Sequence[float] | None = None) -> None:
        super().__init__(transforms)
        self.p = p

    def __call__(self, *args: Any) -> Any:
        return random.choices(self.transforms, self.p)[0](*args)

    def __repr__(self) -> str:
        return f"{super().__repr__()}(p={self.p})"


class RandomApply(Sometimes):
    """Apply all the transforms with probability `p`, and otherwise none."""

    def __init__(self, transforms: Transforms, p: float = 0.5) -> None:
        super().__init__(p)
        self.transforms = checked(self, transforms)

    def _change(self, img: Any) -> Any:
        return Compose(self.transforms)(img)

    def __repr__(self) -> str:
        return _listing(self, [f"p={self.p}", *self.transforms])


class Lambda:
    """Any function as a transform."""

    def __init__(self, lambd: Callable[[Any], Any]) -> None:
        if not callable(lambd):
            raise TypeError(f"Lambda takes a function, not a {type(lambd).__name__}.")
        self.lambd = lambd

    def __call__(self, img: Any) -> Any:
        return self.lambd(img)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"
