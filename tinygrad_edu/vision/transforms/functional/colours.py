"""Changing the values of the pixels, and not their places."""

from collections.abc import Callable

from .... import ops
from ....core import dtypes
from ....core.tensor import Tensor
from ....nn import functional as F
from ...absent import library
from .converting import convert_image_dtype, pil_to_tensor, to_pil_image, white
from .images import (
    Image,
    Numbers,
    Size,
    float_batch,
    get_image_num_channels,
    is_tensor,
    pair,
    restored,
)

__all__ = [
    "adjust_brightness",
    "adjust_contrast",
    "adjust_gamma",
    "adjust_hue",
    "adjust_saturation",
    "adjust_sharpness",
    "autocontrast",
    "equalize",
    "gaussian_blur",
    "invert",
    "posterize",
    "rgb_to_grayscale",
    "solarize",
    "to_grayscale",
]


def _is_colour_tensor(caller: str, img: Image) -> bool:
    """`is_tensor`, for the functions that need a tensor to be grey or RGB."""
    tensor = is_tensor(caller, img)
    if tensor and get_image_num_channels(img) not in (1, 3):
        raise TypeError(
            f"{caller}: expected shape (..., 1 or 3, H, W), but got {tuple(img.shape)}. Put the "
            'channels first, and drop an alpha channel with convert("RGB").'
        )
    return tensor


def rgb_to_grayscale(img: Image, num_output_channels: int = 1) -> Image:
    """The brightness as the eye sees it, in one channel or in three equal ones."""
    if num_output_channels not in (1, 3):
        raise ValueError(f"num_output_channels is 1 or 3, not {num_output_channels}.")
    if not _is_colour_tensor("rgb_to_grayscale", img):
        return img.convert("L").convert("L" if num_output_channels == 1 else "RGB")
    if get_image_num_channels(img) == 3:
        red, green, blue = img.split(1, -3)
        img = (0.2989 * red + 0.587 * green + 0.114 * blue).to(img.dtype)
    return ops.cat([img] * num_output_channels, -3)


to_grayscale = rgb_to_grayscale


def _enhance(quality: str, img: Image, factor: float, dull: Callable[[Tensor], Tensor]) -> Image:
    """Go from the image with none of some quality (factor 0) to the image (1), and beyond."""
    if factor < 0:
        raise ValueError(f"The {quality.lower()} factor must not be negative, but it is {factor}.")
    if not _is_colour_tensor(quality, img):
        return getattr(library("PIL.ImageEnhance"), quality)(img).enhance(factor)
    blend = float(factor) * img + (1.0 - factor) * dull(img)
    return blend.clamp(0, white(img.dtype)).to(img.dtype)


def adjust_brightness(img: Image, brightness_factor: float) -> Image:
    """0 gives black, 1 the image, and 2 twice the brightness."""
    return _enhance("Brightness", img, brightness_factor, ops.zeros_like)


def adjust_contrast(img: Image, contrast_factor: float) -> Image:
    """0 gives a flat grey, 1 the image, and 2 twice the contrast."""

    def mean_grey(x: Tensor) -> Tensor:
        return ops.mean(rgb_to_grayscale(x) * 1.0, (-3, -2, -1), keepdim=True)

    return _enhance("Contrast", img, contrast_factor, mean_grey)


def adjust_saturation(img: Image, saturation_factor: float) -> Image:
    """0 gives black and white, 1 the image, and 2 twice the colour."""
    if saturation_factor >= 0 and get_image_num_channels(img) == 1:
        return img
    return _enhance("Color", img, saturation_factor, rgb_to_grayscale)


def adjust_sharpness(img: Image, sharpness_factor: float) -> Image:
    """0 gives a slight blur, 1 the image, and 2 a sharper one."""

    def smoothed(x: Tensor) -> Tensor:
        result = x.clone()
        if min(x.shape[-2:]) > 2:
            kernel = ops.tensor([[1, 1, 1], [1, 5, 1], [1, 1, 1]]) / 13  # Pillow's.
            result[..., 1:-1, 1:-1] = restored(_filtered(float_batch(x), kernel), x)
        return result

    return _enhance("Sharpness", img, sharpness_factor, smoothed)


def adjust_gamma(img: Image, gamma: float, gain: float = 1) -> Image:
    """`gain * value ** gamma`, on values in [0, 1]. A gamma above 1 darkens the shadows."""
    if gamma < 0:
        raise ValueError(f"adjust_gamma: gamma must not be negative, but it is {gamma}.")
    if not _is_colour_tensor("adjust_gamma", img):
        return img.point(lambda level: int(255.999 * min(gain * (level / 255) ** gamma, 1)))
    x = img if img.is_floating_point() else convert_image_dtype(img)
    return convert_image_dtype((gain * x**gamma).clamp(0, 1), img.dtype)


def adjust_hue(img: Image, hue_factor: float) -> Image:
    """Move each colour round the colour wheel, by up to half a turn either way."""
    if not -0.5 <= hue_factor <= 0.5:
        raise ValueError(f"adjust_hue: hue_factor must be in [-0.5, 0.5], not {hue_factor}.")
    tensor = _is_colour_tensor("adjust_hue", img)
    if get_image_num_channels(img) == 1:
        return img
    if tensor:
        turned = _turn_hue(convert_image_dtype(img, dtypes.float32), hue_factor)
        return convert_image_dtype(turned, img.dtype)
    hue, *rest = img.convert("HSV").split()
    hue = hue.point([(level + int(hue_factor * 255)) % 256 for level in range(256)])
    return library("PIL.Image").merge("HSV", [hue, *rest]).convert(img.mode)


def _turn_hue(img: Tensor, turns: float) -> Tensor:
    """The wheel has six sectors. Each channel is full in two, empty in two, and slopes between."""
    red, green, blue = img.split(1, -3)
    top = img.amax(-3, keepdim=True)
    spread = top - img.amin(-3, keepdim=True)
    place = ops.where(green == top, blue - red + 2 * spread, red - green + 4 * spread)
    sector = ops.where(red == top, green - blue, place) / spread.where(spread > 0, 1)
    along = (sector + 6 * turns + img.new_tensor([5, 3, 1]).reshape(3, 1, 1)) % 6
    return top - spread * ops.minimum(along, 4 - along).clamp(0, 1)


def invert(img: Image) -> Image:
    """The negative."""
    if _is_colour_tensor("invert", img):
        return white(img.dtype) - img
    return library("PIL.ImageOps").invert(img)


def solarize(img: Image, threshold: float) -> Image:
    """Invert the values from `threshold` up."""
    if _is_colour_tensor("solarize", img):
        return ops.where(img >= threshold, invert(img), img)
    return library("PIL.ImageOps").solarize(img, threshold)


def autocontrast(img: Image) -> Image:
    """Stretch each channel to reach from black to white."""
    if not _is_colour_tensor("autocontrast", img):
        return library("PIL.ImageOps").autocontrast(img)
    x, full = img * 1.0, white(img.dtype)
    low, high = x.amin((-2, -1), keepdim=True), x.amax((-2, -1), keepdim=True)
    scale = full / (high - low).where(high > low, 1)
    return ops.where(high > low, (x - low) * scale, x).clamp(0, full).to(img.dtype)


def posterize(img: Image, bits: int) -> Image:
    """Keep only the highest `bits` of each byte."""
    if _is_colour_tensor("posterize", img) and img.is_floating_point():
        return (img * 2**bits).floor().clamp(0, 2**bits - 1) / 2**bits
    return _on_bytes("posterize", img, bits)


def equalize(img: Image) -> Image:
    """Spread each channel's values, so that all levels are about equally common."""
    return _on_bytes("equalize", img)


def _on_bytes(name: str, img: Image, *options: int) -> Image:
    """One of Pillow's ops. A tensor goes through it as bytes, a channel at a time."""
    apply = getattr(library("PIL.ImageOps"), name)
    if not _is_colour_tensor(name, img):
        return apply(img, *options)
    planes = convert_image_dtype(img, dtypes.uint8).reshape(-1, *img.shape[-2:])
    results = [pil_to_tensor(apply(to_pil_image(plane), *options)) for plane in planes]
    return convert_image_dtype(ops.stack(results).reshape(img.shape), img.dtype)


def kernel_sizes(kernel_size: Size) -> tuple[int, int]:
    """The width and height of a blur, which needs a middle pixel."""
    sizes = pair("kernel_size", kernel_size)
    if any(size < 1 or size % 2 == 0 for size in sizes):
        raise ValueError(f"kernel_size must be odd and positive, not {kernel_size}.")
    return sizes


def gaussian_blur(img: Image, kernel_size: Size, sigma: Numbers | None = None) -> Image:
    """Average each pixel with its neighbours. Sizes and sigmas are (across, down)."""
    if not is_tensor("gaussian_blur", img):
        return to_pil_image(gaussian_blur(pil_to_tensor(img), kernel_size, sigma), img.mode)
    sizes = kernel_sizes(kernel_size)
    sigmas = [0.15 * size + 0.35 for size in sizes] if sigma is None else pair("sigma", sigma)
    if min(sigmas) <= 0:
        raise ValueError(f"gaussian_blur: sigma must be above 0, not {sigma}.")
    across, down = (
        (-0.5 * ((ops.arange(size) - size // 2) / width) ** 2).softmax(0)
        for size, width in zip(sizes, sigmas, strict=True)
    )
    padded = F.pad(float_batch(img), [sizes[0] // 2] * 2 + [sizes[1] // 2] * 2, "reflect")
    return restored(_filtered(_filtered(padded, across[None]), down[:, None]), img)


def _filtered(batch: Tensor, kernel: Tensor) -> Tensor:
    """Each channel on its own, convolved with the kernel."""
    return F.conv2d(batch.flatten(0, 1)[:, None], kernel.to(batch.dtype)[None, None])
