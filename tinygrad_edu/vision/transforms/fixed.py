"""The transforms that do the same every time."""

from typing import Any

from ...core import dtypes
from ...core.tensor import Tensor
from . import functional as F
from .base import Step
from .functional.images import (
    Image,
    Interpolation,
    Numbers,
    Size,
    interpolation_mode,
    pair,
    sides,
)
from .functional.shaping import margins

__all__ = [
    "CenterCrop",
    "ConvertImageDtype",
    "FiveCrop",
    "Grayscale",
    "Normalize",
    "PILToTensor",
    "Pad",
    "Resize",
    "ToPILImage",
    "ToTensor",
]


class ToTensor(Step):
    """A Pillow image or an (H, W, C) array to a (C, H, W) tensor. Bytes are scaled to [0, 1]."""

    def forward(self, pic: Any) -> Tensor:
        return F.to_tensor(pic)


class PILToTensor(Step):
    """A Pillow image to a (C, H, W) tensor, with its values as they are."""

    def forward(self, pic: Image) -> Tensor:
        return F.pil_to_tensor(pic)


class ToPILImage(Step):
    """A (C, H, W) tensor or an (H, W, C) array to a Pillow image."""

    _shown = "mode?"

    def __init__(self, mode: str | None = None) -> None:
        super().__init__()
        self.mode = mode

    def forward(self, pic: Any) -> Image:
        return F.to_pil_image(pic, self.mode)


class ConvertImageDtype(Step):
    """Change a tensor's dtype, and scale its values so that white stays white."""

    def __init__(self, dtype: dtypes.dtype) -> None:
        super().__init__()
        self.dtype = dtype

    def forward(self, image: Tensor) -> Tensor:
        return F.convert_image_dtype(image, self.dtype)


class Normalize(Step):
    """`(tensor - mean) / std`, with a mean and a std for each channel."""

    _shown = "mean std"

    def __init__(self, mean: Numbers, std: Numbers, inplace: bool = False) -> None:
        super().__init__()
        self.mean, self.std, self.inplace = mean, std, inplace

    def forward(self, tensor: Tensor) -> Tensor:
        return F.normalize(tensor, self.mean, self.std, self.inplace)


class Resize(Step):
    """Scale to (height, width). One number is the shorter side, and keeps the proportions."""

    _shown = "size interpolation max_size antialias"

    def __init__(
        self,
        size: Size,
        interpolation: Interpolation = F.InterpolationMode.BILINEAR,
        max_size: int | None = None,
        antialias: bool | None = True,
    ) -> None:
        super().__init__()
        sides("Resize: size", size)
        self.size, self.interpolation = size, interpolation_mode(interpolation)
        self.max_size, self.antialias = max_size, antialias

    def forward(self, img: Image) -> Image:
        return F.resize(img, self.size, self.interpolation, self.max_size, self.antialias)


class CenterCrop(Step):
    """Cut out the middle. An image that is too small gets a black border."""

    _shown = "size"

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.size = pair(f"{type(self).__name__}: size", size)

    def forward(self, img: Image) -> Image:
        return F.center_crop(img, self.size)


class FiveCrop(CenterCrop):
    """Five images from one: the four corners and the middle."""

    def forward(self, img: Image) -> tuple[Image, ...]:
        return F.five_crop(img, self.size)


class Pad(Step):
    """Add a border: the same all round, (sides, top and bottom), or (left, top, right, bottom)."""

    _shown = "padding fill padding_mode"

    def __init__(self, padding: Size, fill: Numbers = 0, padding_mode: str = "constant") -> None:
        super().__init__()
        margins(padding, padding_mode)
        self.padding, self.fill, self.padding_mode = padding, fill, padding_mode

    def forward(self, img: Image) -> Image:
        return F.pad(img, self.padding, self.fill, self.padding_mode)


class Grayscale(Step):
    """Remove the colour, leaving one channel or three equal ones."""

    _shown = "num_output_channels"

    def __init__(self, num_output_channels: int = 1) -> None:
        super().__init__()
        self.num_output_channels = num_output_channels

    def forward(self, img: Image) -> Image:
        return F.rgb_to_grayscale(img, self.num_output_channels)
