"""Reading an image file, as a Pillow image or as a tensor."""

import enum
import io
import os
from typing import Any

import numpy as np

from ..core.tensor import Tensor, raw, wrap
from .absent import library
from .transforms.functional import pil_to_tensor

__all__ = ["ImageReadMode", "decode_image", "read_file", "read_image"]

_TOO_DEEP = (
    "{} has more than 8 bits to a pixel, and reading it as {} would turn every value above 255 "
    "white. Save it with 8 bits, or read it with decode_image(path), which keeps its values. "
    "ImageFolder takes that as loader=decode_image."
)


class ImageReadMode(enum.Enum):
    """The channels to read an image into."""

    UNCHANGED = 0
    GRAY = 1
    GRAY_ALPHA = 2
    RGB = 3
    RGB_ALPHA = RGBA = 4


def open_image(file: Any, mode: str | None, upright: bool = False) -> Any:
    """The whole of an image, in one of Pillow's modes. Any error names the file."""
    name = "these bytes" if isinstance(file, io.BytesIO) else file
    try:
        with library("PIL.Image").open(file) as image:
            turned = library("PIL.ImageOps").exif_transpose(image) if upright else image
            if mode and image.mode[0] in "IF" and np.asarray(image).max() > 255:
                raise NotImplementedError(_TOO_DEEP.format(name, mode))
            # A PNG's palette indices are often the classes of a mask, so they are kept.
            as_stored = {"1": "L", "P": "P" if image.format == "PNG" else None}.get(image.mode)
            return turned.convert(mode or as_stored)
    except (OSError, SyntaxError, ValueError) as error:  # Pillow's decoders raise all three.
        if getattr(error, "errno", None):  # The system's own errors name it already.
            raise
        advice = "It is damaged, or is not the image that its name says. Replace or remove it."
        if os.path.basename(str(file)).startswith("._"):
            advice = "macOS leaves such a `._` file beside each one that it copies. Remove them."
        kind = type(error) if isinstance(error, OSError) else OSError
        raise kind(f"Cannot read {name} as an image ({error}). {advice}") from None


def read_file(path: Any) -> Tensor:
    """A file's bytes."""
    return wrap(np.fromfile(path, np.uint8))


def decode_image(
    input: Any,
    mode: ImageReadMode | str = ImageReadMode.UNCHANGED,
    apply_exif_orientation: bool = False,
) -> Tensor:
    """The image at a path, or in a tensor of a file's bytes, with shape (C, H, W)."""
    file = io.BytesIO(raw(input).tobytes()) if isinstance(input, Tensor) else input
    mode = ImageReadMode[mode.upper()] if isinstance(mode, str) else mode
    channels = [None, "L", "LA", "RGB", "RGBA"][mode.value]
    return pil_to_tensor(open_image(file, channels, apply_exif_orientation))


def read_image(
    path: Any,
    mode: ImageReadMode | str = ImageReadMode.UNCHANGED,
    apply_exif_orientation: bool = False,
) -> Tensor:
    """The older name of `decode_image`."""
    return decode_image(path, mode, apply_exif_orientation)
