"""`transforms.functional`, and the names that v2 adds to it."""

from typing import Any

from ....core import dtypes
from ....core.tensor import Tensor, wrap
from ..functional import *  # noqa: F403
from ..functional import convert_image_dtype, get_dimensions, hflip, vflip
from ..functional.converting import channels_first, white
from ..functional.images import Image, require_tensor

horizontal_flip, vertical_flip = hflip, vflip


def get_size(inpt: Image) -> list[int]:
    """[height, width]."""
    return get_dimensions(inpt)[1:]


def to_image(inpt: Any) -> Tensor:
    """A Pillow image or an (H, W, C) array as a (C, H, W) tensor, with its values as they are."""
    if isinstance(inpt, Tensor):
        return inpt[None] if inpt.ndim == 2 else inpt
    return wrap(channels_first("to_image", inpt))


def to_dtype(inpt: Tensor, dtype: dtypes.dtype = dtypes.float32, scale: bool = False) -> Tensor:
    """Change the dtype. With `scale`, white stays white: 255 becomes 1.0."""
    require_tensor("to_dtype", inpt)
    if scale and dtype.is_floating_point and not inpt.is_floating_point():
        return inpt.to(dtype) * (1 / white(inpt.dtype))  # v2 multiplies, which rounds differently.
    return convert_image_dtype(inpt, dtype) if scale else inpt.to(dtype)
