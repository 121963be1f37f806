"""Laying a batch of images out as one picture."""

from typing import Any

from .. import ops
from ..core import dtypes
from ..core.tensor import Tensor
from .transforms.functional import pad, to_pil_image

__all__ = ["make_grid", "save_image"]


def make_grid(
    tensor: Tensor | list[Tensor],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> Tensor:
    """One (C, H, W) image of a batch, `nrow` to a row. `normalize` stretches values to [0, 1]."""
    batch = _as_batch(tensor)
    if nrow < 1 or padding < 0:
        raise ValueError(
            f"make_grid: nrow must be 1 or more and padding 0 or more, not {nrow} and {padding}."
        )
    if normalize and scale_each:
        batch = ops.stack([_stretched(image, value_range) for image in batch])
    elif normalize:
        batch = _stretched(batch, value_range)
    if len(batch) == 1:
        return batch[0]
    columns = min(nrow, len(batch))
    blanks = batch.new_full((-len(batch) % columns, *batch.shape[1:]), pad_value)
    cells = pad(ops.cat([batch, blanks]), [padding, padding, 0, 0], pad_value)
    _, channels, height, width = cells.shape
    rows = cells.reshape(-1, columns, channels, height, width).permute(2, 0, 3, 1, 4)
    grid = rows.reshape(channels, -1, columns * width)
    result: Tensor = pad(grid, [0, 0, padding, padding], pad_value)
    return result


def save_image(
    tensor: Tensor | list[Tensor], fp: Any, format: str | None = None, **kwargs: Any
) -> None:
    """Write values in [0, 1] to an image file. A batch goes through `make_grid(**kwargs)`."""
    levels = (make_grid(tensor, **kwargs) * 255 + 0.5).clamp(0, 255)
    if len(levels) > 4:
        raise TypeError(
            f"save_image: these images have {len(levels)} channels, and a file has up to 4. Give "
            "them the shape (N, C, H, W): for a batch of grey images, with unsqueeze(1)."
        )
    to_pil_image(levels.to(dtypes.uint8)).save(fp, format=format)


def _as_batch(images: Any) -> Tensor:
    """Shape (N, C, H, W), outside the graph, with grey images given three channels."""
    for image in images if isinstance(images, list) else [images]:
        if not isinstance(image, Tensor):
            raise TypeError(
                f"make_grid: expected a tensor or a list of tensors, but got "
                f"{type(image).__name__}. Convert images with transforms.ToTensor()."
            )
    batch = (ops.stack(images) if isinstance(images, list) else images).detach()
    if not 2 <= batch.ndim <= 4 or not batch.numel():
        raise RuntimeError(
            f"make_grid: expected images of shape (N, C, H, W), but got {tuple(batch.shape)}. "
            "If they were flattened, restore them with view(-1, C, H, W)."
        )
    batch = batch[(None,) * (4 - batch.ndim)]
    return batch.repeat(1, 3, 1, 1) if batch.shape[1] == 1 else batch


def _stretched(x: Tensor, value_range: tuple[float, float] | None) -> Tensor:
    low, high = value_range or (x.min().item(), x.max().item())
    return (x.clamp(low, high) - low) / max(high - low, 1e-5)
