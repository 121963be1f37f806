"""Between Pillow's images and tensors, and between ranges of values."""

from typing import Any

import numpy as np

from ....core import dtypes
from ....core.tensor import Tensor, raw, wrap
from ....kernels import Array
from ...absent import library
from .images import Image, Numbers, is_pillow, require_tensor

__all__ = ["convert_image_dtype", "normalize", "pil_to_tensor", "to_pil_image", "to_tensor"]

# Pillow's modes for each dtype and number of channels. The first is the default.
_MODES = {
    ("uint8", 1): ["L"],
    ("uint8", 2): ["LA"],
    ("uint8", 3): ["RGB", "YCbCr", "HSV"],
    ("uint8", 4): ["RGBA", "CMYK", "RGBX"],
    ("int16", 1): ["I;16"],
    ("int32", 1): ["I"],
    ("float32", 1): ["F"],
}


def channels_first(caller: str, pic: Any) -> Array:
    """A copy with shape (C, H, W) of a Pillow image, or of an array of shape (H, W, C)."""
    if not isinstance(pic, np.ndarray) and not is_pillow(pic):
        advice = " It is a tensor already, so leave this step out." * isinstance(pic, Tensor)
        raise TypeError(
            f"{caller}: expected a Pillow image or an array, but got {type(pic).__name__}.{advice}"
        )
    pixels = np.asarray(pic)
    if pixels.ndim not in (2, 3):
        raise ValueError(f"{caller}: an image has shape (H, W) or (H, W, C), not {pixels.shape}.")
    if pixels.dtype == bool:  # Pillow stores True as 255, which NumPy does not expect.
        pixels = pixels.view(np.uint8) != 0
    pixels = pixels[None] if pixels.ndim == 2 else pixels.transpose(2, 0, 1)
    return pixels.astype(dtypes.of_numpy(pixels.dtype.newbyteorder("=")).numpy, order="C")


def to_tensor(pic: Any) -> Tensor:
    """A Pillow image or an (H, W, C) array as a (C, H, W) tensor. Bytes are scaled to [0, 1]."""
    pixels, real = channels_first("to_tensor", pic), dtypes.get_default_dtype().numpy
    if pixels.dtype == np.uint8:
        return wrap(np.divide(pixels, 255, dtype=real))
    return wrap(pixels.astype(real) if getattr(pic, "mode", None) == "1" else pixels)


def pil_to_tensor(pic: Image) -> Tensor:
    """A Pillow image as a (C, H, W) tensor, with its values as they are."""
    return wrap(channels_first("pil_to_tensor", pic))


def to_pil_image(pic: Any, mode: str | None = None) -> Image:
    """A (C, H, W) tensor or an (H, W, C) array as a Pillow image. Floats should be in [0, 1]."""
    if not isinstance(pic, (Tensor, np.ndarray)):
        raise TypeError(f"to_pil_image: expected a tensor or an array, not {type(pic).__name__}.")
    pixels = raw(pic)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    elif pixels.ndim == 3 and isinstance(pic, Tensor):
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim != 3 or pixels.shape[2] > 4:
        raise ValueError(
            f"to_pil_image: expected one image of up to 4 channels, but got {tuple(pic.shape)}. "
            "A tensor is (C, H, W) and an array (H, W, C). For a batch, use make_grid."
        )
    if pixels.dtype.kind == "f" and mode != "F":
        # Values outside [0, 1] wrap round, as torchvision's do.
        with np.errstate(invalid="ignore"):
            pixels = (pixels * 255).astype(np.int64).astype(np.uint8)
    height, width, channels = pixels.shape
    modes = _MODES.get((pixels.dtype.name, channels))
    if not modes:
        raise TypeError(f"to_pil_image: Pillow has no mode for {pixels.dtype}. Convert to uint8.")
    if mode not in (None, *modes):
        raise ValueError(f"to_pil_image: the modes for this image are {modes}, not {mode!r}.")
    return library("PIL.Image").frombytes(mode or modes[0], (width, height), pixels.tobytes())


def white(dtype: dtypes.dtype) -> int:
    """The value of full brightness: 1 for floats, and 255 for bytes."""
    return int(np.iinfo(dtype.numpy).max) if dtype.numpy.kind in "iu" else 1


def convert_image_dtype(image: Tensor, dtype: dtypes.dtype = dtypes.float32) -> Tensor:
    """Change the dtype, and scale the values so that white stays white."""
    require_tensor("convert_image_dtype", image)
    old, new = white(image.dtype), white(dtype)
    if old == new:
        return image.to(dtype)
    if dtype.is_floating_point:
        return image.to(dtype) / old
    if image.is_floating_point():
        if dtype.numpy.itemsize >= max(image.dtype.numpy.itemsize, 4):
            raise RuntimeError(
                f"convert_image_dtype: {image.dtype} has too few digits to be scaled to {dtype}. "
                "Choose a smaller type of integer."
            )
        return (image * (new + 0.999)).to(dtype)  # Every level gets an equal share of [0, 1].
    if old > new:
        return (image // ((old + 1) // (new + 1))).to(dtype)
    return image.to(dtype) * ((new + 1) // (old + 1))


def normalize(tensor: Tensor, mean: Numbers, std: Numbers, inplace: bool = False) -> Tensor:
    """`(tensor - mean) / std`, with a mean and a std for each channel."""
    require_tensor("normalize", tensor)
    if not tensor.is_floating_point():
        raise TypeError(
            f"normalize: expected floats, but got {tensor.dtype}. Put ToTensor() or "
            "ToDtype(torch.float32, scale=True) before it."
        )
    if raw(tensor).ndim < 3:
        raise ValueError(
            f"normalize: expected shape (..., C, H, W), but got {tuple(tensor.shape)}. Add a "
            "channel dim with unsqueeze(0), and flatten only after this step."
        )
    shift, scale = _per_channel("mean", mean, tensor), _per_channel("std", std, tensor)
    if np.count_nonzero(raw(scale)) < raw(scale).size:
        raise ValueError(f"normalize: std is {std}, which would divide by zero.")
    return tensor.sub_(shift).div_(scale) if inplace else (tensor - shift) / scale


def _per_channel(name: str, given: Any, tensor: Tensor) -> Tensor:
    pixels = raw(tensor)
    values = given.to(tensor.dtype) if isinstance(given, Tensor) else np.array(given, pixels.dtype)
    if values.ndim == 1:
        if len(values) not in (1, pixels.shape[-3]):
            raise RuntimeError(
                f"normalize: {name} has {len(values)} values, but an image of shape "
                f"{pixels.shape} needs {pixels.shape[-3]}, one for each channel."
            )
        values = values.reshape(-1, 1, 1)
    return values if isinstance(values, Tensor) else wrap(values)
