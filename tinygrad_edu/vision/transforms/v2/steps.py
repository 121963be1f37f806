"""v2's single transforms. Most are the older ones, taught to find the image in a sample."""

from collections.abc import Sequence
from typing import Any

from .... import ops
from ....core import dtypes
from ....core.tensor import Tensor
from .. import augmenting, fixed, random_colours, random_shapes, random_warps
from ..base import Step, below, uniform
from ..functional.converting import white
from ..functional.images import Image, Size, sides
from ..functional.shaping import room_around
from . import functional as F
from .base import Transform
from .composing import Identity

__all__ = [
    "CenterCrop",
    "ColorJitter",
    "ConvertImageDtype",
    "FiveCrop",
    "GaussianBlur",
    "Grayscale",
    "Normalize",
    "PILToTensor",
    "Pad",
    "RandAugment",
    "RandomAdjustSharpness",
    "RandomAffine",
    "RandomAutocontrast",
    "RandomCrop",
    "RandomEqualize",
    "RandomErasing",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomInvert",
    "RandomPerspective",
    "RandomPosterize",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomSolarize",
    "RandomVerticalFlip",
    "Resize",
    "ToDtype",
    "ToImage",
    "ToPILImage",
    "ToPureTensor",
    "ToTensor",
    "TrivialAugmentWide",
]


def _for_samples(older: type[Step], **settings: bool) -> Any:
    members = {"__doc__": older.__doc__, "__module__": __name__, **settings}
    return type(older.__name__, (Transform, older), members)


CenterCrop = _for_samples(fixed.CenterCrop)
FiveCrop = _for_samples(fixed.FiveCrop)
Grayscale = _for_samples(fixed.Grayscale)
Pad = _for_samples(fixed.Pad)
RandomAffine = _for_samples(random_warps.RandomAffine)
RandomPerspective = _for_samples(random_warps.RandomPerspective)
RandomErasing = _for_samples(random_shapes.RandomErasing)
RandomHorizontalFlip = _for_samples(random_shapes.RandomHorizontalFlip)
RandomResizedCrop = _for_samples(random_shapes.RandomResizedCrop)
RandomRotation = _for_samples(random_warps.RandomRotation)
RandomVerticalFlip = _for_samples(random_shapes.RandomVerticalFlip)
ColorJitter = _for_samples(random_colours.ColorJitter)
GaussianBlur = _for_samples(random_colours.GaussianBlur)
RandomAdjustSharpness = _for_samples(random_colours.RandomAdjustSharpness)
RandomAutocontrast = _for_samples(random_colours.RandomAutocontrast)
RandomEqualize = _for_samples(random_colours.RandomEqualize)
RandomGrayscale = _for_samples(random_colours.RandomGrayscale)
RandomInvert = _for_samples(random_colours.RandomInvert)
RandomPosterize = _for_samples(random_colours.RandomPosterize)
RandomSolarize = _for_samples(random_colours.RandomSolarize)

# These let an image pass if it is not of the kind that they convert.
ConvertImageDtype = _for_samples(fixed.ConvertImageDtype, _takes_pillow=False)
PILToTensor = _for_samples(fixed.PILToTensor, _takes_tensors=False)
ToPILImage = _for_samples(fixed.ToPILImage, _takes_pillow=False, _takes_arrays=True)
ToTensor = _for_samples(fixed.ToTensor, _takes_tensors=False, _takes_arrays=True)


class ToImage(Transform):
    """A Pillow image or an (H, W, C) array to a (C, H, W) tensor, with its values as they are."""

    _takes_arrays = True

    def transform(self, inpt: Any, params: dict[str, Any]) -> Tensor:
        return F.to_image(inpt)


class ToDtype(Transform):
    """Change a tensor's dtype. With `scale`, white stays white: 255 becomes 1.0."""

    _takes_pillow = False

    def __init__(self, dtype: dtypes.dtype, scale: bool = False) -> None:
        super().__init__()
        if not isinstance(dtype, dtypes.dtype):
            raise ValueError(f"ToDtype takes one dtype, such as torch.float32, not {dtype!r}.")
        self.dtype, self.scale = dtype, scale

    def transform(self, inpt: Tensor, params: dict[str, Any]) -> Tensor:
        return F.to_dtype(inpt, self.dtype, self.scale)


class ToPureTensor(Identity):
    """Nothing to do, as `ToImage` gives a plain tensor here."""


class Normalize(Transform, fixed.Normalize):
    """`(tensor - mean) / std`, with a mean and a std for each channel."""

    def __init__(self, mean: Sequence[float], std: Sequence[float], inplace: bool = False) -> None:
        super().__init__(list(mean), list(std), inplace)


class Resize(Transform, fixed.Resize):
    """Scale to (height, width). One number is the shorter side, and keeps the proportions."""

    def __init__(self, size: Size, *args: Any, **options: Any) -> None:
        super().__init__(sides("Resize: size", size), *args, **options)


class RandomCrop(Transform, random_shapes.RandomCrop):
    """Pad the image if asked to, then cut out a box of `size` at a random place."""

    def _box(self, img: Image) -> random_shapes.Box:
        """Unlike the older one, this draws nothing for a side with no room."""
        height, width = self.size
        top, left = (room and below(room + 1) for room in room_around(img, height, width))
        return top, left, height, width


class _FromMenu(Transform):
    """v2 draws a change's direction in another way, and scales a threshold to the image's white."""

    def _backwards(self) -> bool:
        return uniform(0, 1) <= 0.5

    def _threshold(self, img: Image, level: int) -> float:
        full = white(img.dtype) if isinstance(img, Tensor) else 255
        return full * float(ops.linspace(1, 0, self.num_magnitude_bins)[level])


class TrivialAugmentWide(_FromMenu, augmenting.TrivialAugmentWide):
    """One random change of random strength."""


class RandAugment(_FromMenu, augmenting.RandAugment):
    """`num_ops` random changes, each of strength `magnitude`."""
