"""What the datasets share: a root, transforms, and a way to print."""

import operator
import os
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ...kernels import Array
from ...utils.data import Dataset
from ..absent import library
from ..transforms import Compose, ToTensor, v2

Root: TypeAlias = str | os.PathLike[str]
MaybeTransform: TypeAlias = Callable[..., Any] | None

_CHAINS = (Compose, v2.Compose)
_READ_ARRAYS = (ToTensor, v2.ToTensor, v2.ToImage)


class VisionDataset(Dataset[Any]):
    """The base of the image datasets. A subclass defines `__getitem__` and `__len__`."""

    def __init__(
        self,
        root: Root | None = None,
        transforms: MaybeTransform = None,
        transform: MaybeTransform = None,
        target_transform: MaybeTransform = None,
    ) -> None:
        for name, given in [("transform", transform), ("target_transform", target_transform)]:
            _check_transform(f"{type(self).__name__}: {name}", given)
        if transform is not None or target_transform is not None:
            if transforms is not None:
                raise ValueError(
                    f"{type(self).__name__}: pass either transforms, which gets the image and the "
                    "target together, or transform and target_transform."
                )
            transforms = StandardTransform(transform, target_transform)
        self.root: Any = os.path.expanduser(root) if isinstance(root, str) else root
        self.transform, self.target_transform = transform, target_transform
        self.transforms = transforms

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} has no __len__ to count its samples.")

    def extra_repr(self) -> str:
        """More lines for the dataset's description."""
        return ""

    def __repr__(self) -> str:
        lines = [f"Dataset {type(self).__name__}", f"Number of datapoints: {len(self)}"]
        lines += [f"Root location: {self.root}"] * (self.root is not None)
        lines += self.extra_repr().splitlines()
        lines += [repr(self.transforms)] * (self.transforms is not None)
        return "\n    ".join(lines)


class StandardTransform:
    """One transform for the image and one for the target, as a transform of the pair."""

    def __init__(self, transform: MaybeTransform = None, target_transform: MaybeTransform = None):
        self.transform, self.target_transform = transform, target_transform

    def __call__(self, input: Any, target: Any) -> tuple[Any, Any]:
        return transformed(self, input, target)

    def __repr__(self) -> str:
        parts = {"Transform: ": self.transform, "Target transform: ": self.target_transform}
        lines = [
            title + repr(part).replace("\n", "\n" + " " * len(title))
            for title, part in parts.items()
            if part is not None
        ]
        return "\n".join([type(self).__name__, *lines])


def transformed(owner: Any, image: Any, target: Any) -> tuple[Any, Any]:
    """The sample after the transforms that `owner` has now: programs often assign new ones."""
    return (
        image if owner.transform is None else owner.transform(image),
        target if owner.target_transform is None else owner.target_transform(target),
    )


def position(index: Any) -> int:
    """The index of one sample, which may come as a tensor."""
    try:
        return operator.index(index)
    except TypeError:
        raise TypeError(
            f"A dataset gives one sample at a time, so the index must be an integer, not {index}. "
            "For several, use Subset(dataset, indices), or index dataset.data."
        ) from None


def as_image(pixels: Array, transform: MaybeTransform) -> Any:
    """A Pillow image. If the first step would only turn that back into an array, the array."""
    if type(_first_step(transform)) in _READ_ARRAYS and pixels.dtype == np.uint8:
        return pixels
    return library("PIL.Image").fromarray(pixels)


def _first_step(transform: Any) -> Any:
    is_chain = type(transform) in _CHAINS and type(transform.transforms) is list
    return transform.transforms[0] if is_chain and transform.transforms else transform


def _check_transform(what: str, given: Any) -> None:
    if isinstance(given, type) and given.__module__.startswith("tinygrad_edu.vision"):
        raise TypeError(f"{what} is a class. Build it first: {given.__name__}().")
    if given is not None and not callable(given):
        raise TypeError(
            f"{what} must be callable, but it is a {type(given).__name__}. "
            "To apply several, use transforms.Compose([...])."
        )
