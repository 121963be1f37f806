"""Finding the image in a sample, which may be a nest of tuples, lists and dicts."""

import enum
from collections.abc import Callable
from typing import Any

import numpy as np

from ....core.tensor import Tensor
from ..base import Step
from ..functional.images import InterpolationMode, is_pillow


def sample_of(inputs: tuple[Any, ...]) -> Any:
    """A transform's arguments as one sample."""
    return inputs[0] if len(inputs) == 1 else inputs


def each(sample: Any, change: Callable[[Any], Any]) -> Any:
    """The sample, with `change` applied to everything in it."""
    if isinstance(sample, dict):
        return {key: each(part, change) for key, part in sample.items()}
    if isinstance(sample, (tuple, list)):
        parts = [each(part, change) for part in sample]
        return getattr(type(sample), "_make", type(sample))(parts)
    return change(sample)


class Transform(Step):
    """The base of v2's transforms. A subclass defines `transform`, and perhaps `make_params`."""

    _takes_arrays = False
    _takes_tensors = True
    _takes_pillow = True

    def make_params(self, flat_inputs: list[Any]) -> dict[str, Any]:
        """Draw whatever is random, for `transform` to use."""
        return {}

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        """The changed image. Ours inherit this step from the older transform of their name."""
        return super().forward(inpt)

    def forward(self, *inputs: Any) -> Any:
        sample = sample_of(inputs)
        image = self._image_in(sample)
        if image is None:
            return sample
        result = self.transform(image, self.make_params([image]))
        return each(sample, lambda part: result if part is image else part)

    def _image_in(self, sample: Any) -> Any:
        parts: list[Any] = []
        each(sample, parts.append)
        images = [x for x in parts if is_pillow(x) or (isinstance(x, Tensor) and x.ndim > 2)]
        if self._takes_arrays:
            images += [x for x in parts if isinstance(x, np.ndarray)]
        if len(images) > 1:
            raise NotImplementedError(
                f"{type(self).__name__} was given {len(images)} images, but tinygrad_edu changes "
                "one image or one batch at a time. To change several alike, stack them."
            )
        image = next(iter(images or (x for x in parts if isinstance(x, Tensor))), None)
        if isinstance(image, Tensor):
            return image if self._takes_tensors else None
        return image if self._takes_pillow or isinstance(image, np.ndarray) else None

    def extra_repr(self) -> str:
        printable = (int, float, str, tuple, list, enum.Enum)
        settings = {
            name: value.value if isinstance(value, InterpolationMode) else value
            for name, value in vars(self).items()
            if isinstance(value, printable) and name[0] != "_" and name != "training"
        }
        return ", ".join(f"{name}={value}" for name, value in settings.items())
