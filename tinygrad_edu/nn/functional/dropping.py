"""Dropout: silence a random share of the activations in training, so that none is relied on."""

import warnings

from ... import ops
from ...core.tensor import Tensor
from ...ops.arguments import public
from ...watching import training_layer

__all__ = [
    "alpha_dropout",
    "dropout",
    "dropout1d",
    "dropout2d",
    "dropout3d",
    "feature_alpha_dropout",
]

_SELU_FLOOR = -1.7580993408473766  # What SELU gives for very negative inputs: its "off".


@public
def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability `p`, and scale up the rest to keep the mean."""
    return _drop(input, p, training, inplace, by_channel=False)


@public
def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of a sequence, or of a batch of them."""
    if input.ndim not in (2, 3):
        raise RuntimeError(
            f"dropout1d: expected shape (N, C, L) or (C, L), but got {tuple(input.shape)}."
        )
    return _drop_channels(input, p, training, inplace, batched=input.ndim == 3)


@public
def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of a batch of images. The first dim is always the batch."""
    if input.ndim != 4:
        warnings.warn(
            f"dropout2d: expected shape (N, C, H, W), but got {tuple(input.shape)}. Use dropout "
            "for vectors, dropout1d for sequences, or unsqueeze(0) for a single image.",
            stacklevel=3,
        )
    return _drop_channels(input, p, training, inplace, batched=True)


@public
def dropout3d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of a volume, or of a batch of them."""
    return _drop_channels(input, p, training, inplace, batched=input.ndim == 5)


@public
def alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """Dropout for SELU networks, which keeps the mean at 0 and the variance at 1."""
    return _drop(input, p, training, inplace, by_channel=False, selu=True)


@public
def feature_alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """`alpha_dropout` of whole channels."""
    return _drop(input, p, training, inplace, by_channel=True, selu=True)


def check_probability(p: float) -> None:
    """Raise unless `p` is from 0 to 1."""
    if not 0 <= p <= 1:
        raise ValueError(f"dropout: p is a probability, so it must be from 0 to 1, but it is {p}.")


def _drop_channels(x: Tensor, p: float, training: bool, inplace: bool, batched: bool) -> Tensor:
    result = _drop(x if batched else x.unsqueeze(0), p, training, inplace, by_channel=True)
    return result if batched else x if inplace else result.squeeze(0)


def _drop(
    x: Tensor, p: float, training: bool, inplace: bool, by_channel: bool, selu: bool = False
) -> Tensor:
    check_probability(p)
    if not training or p == 0 or not x.numel():
        return x
    if p == 1:
        return x.mul_(0) if inplace else x * 0
    if not x.is_floating_point():
        raise RuntimeError(f"dropout: needs floats, but got {x.dtype}. Use x.float().")
    if by_channel and x.ndim < 2:
        raise RuntimeError(f"dropout: shape {tuple(x.shape)} has no channels to drop.")
    kept = x.new_empty(*x.shape[:2], *[1] * (x.ndim - 2)) if by_channel else ops.empty_like(x)
    kept.bernoulli_(1 - p)
    if not selu:
        kept.div_(1 - p)
        return training_layer("dropout", x.mul_(kept) if inplace else x * kept)
    # Dropped units go to the floor. Then a scale and a shift restore the variance and the mean.
    scale = ((1 - p) * (1 + p * _SELU_FLOOR**2)) ** -0.5
    shift = (1 - kept - p) * (scale * _SELU_FLOOR)
    result = x.mul_(kept * scale).add_(shift) if inplace else x * (kept * scale) + shift
    return training_layer("dropout", result)
