"""Turning a list of samples into one batch."""

import contextlib
import copy
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from ... import ops
from ...core.dtypes import float64
from ...core.tensor import Tensor, raw

__all__ = ["default_collate", "default_convert"]


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack the samples along a new first dim. Tuples, lists and dicts are stacked by field."""
    first = batch[0]
    if isinstance(first, (str, bytes)):
        return batch
    if isinstance(first, (Tensor, np.ndarray)):
        return _stack(batch)
    if isinstance(first, float):
        return ops.tensor(batch, dtype=float64)
    if isinstance(first, (int, np.number, np.bool_)):
        return ops.tensor(batch)
    if isinstance(first, Mapping):
        return _mapping_like(
            first, {key: default_collate([s[key] for s in batch]) for key in first}
        )
    if isinstance(first, Sequence):
        _require_alike("lengths", [len(sample) for sample in batch])
        return _sequence_like(first, [default_collate(field) for field in zip(*batch, strict=True)])
    if type(first).__module__.startswith("PIL."):
        raise TypeError(
            "DataLoader cannot make a batch of Pillow images. Have the dataset turn each into a "
            "tensor, with transform=ToTensor()."
        )
    raise TypeError(
        f"DataLoader cannot make a batch of {type(first).__name__} values. Have the dataset return "
        "tensors, arrays, numbers or strings, or tuples or dicts of those, or pass a collate_fn."
    )


def default_convert(data: Any) -> Any:
    """One sample, with tensors in place of its NumPy values."""
    if isinstance(data, (np.ndarray, np.generic)):
        return data if data.dtype.kind in "OSU" else ops.as_tensor(data)
    if isinstance(data, Mapping):
        return _mapping_like(data, {key: default_convert(data[key]) for key in data})
    if isinstance(data, Sequence) and not isinstance(data, (str, bytes)):
        return _sequence_like(data, [default_convert(field) for field in data])
    return data


def _stack(batch: Sequence[Any]) -> Tensor:
    if isinstance(batch[0], Tensor):
        with contextlib.suppress(RuntimeError):  # The check below has better advice.
            return ops.stack(list(batch))
    _require_alike("shapes", [np.shape(raw(sample)) for sample in batch])
    if all(type(sample) is np.ndarray and sample.dtype == batch[0].dtype for sample in batch):
        return ops.tensor(np.array(batch))  # The same as below, without a tensor per sample.
    return ops.stack([ops.as_tensor(sample) for sample in batch])


def _require_alike(what: str, sizes: list[Any]) -> None:
    if sizes.count(sizes[0]) < len(sizes):
        other = next(size for size in sizes if size != sizes[0])
        raise RuntimeError(
            f"DataLoader cannot stack samples with the {what} {sizes[0]} and {other} into a batch. "
            "Give them one size in the dataset, or pass a collate_fn that pads them."
        )


def _mapping_like(model: Any, fields: dict[Any, Any]) -> Any:
    if not isinstance(model, MutableMapping):
        return _rebuilt(model, fields)
    result = copy.copy(model)  # Keeps what else it holds, such as a defaultdict's factory.
    result.update(fields)
    return result


def _sequence_like(model: Any, fields: list[Any]) -> Any:
    if isinstance(model, tuple):
        return type(model)(*fields) if hasattr(model, "_fields") else fields
    return _rebuilt(model, fields)


def _rebuilt(model: Any, fields: Any) -> Any:
    """`fields` in the type of `model`, if that can be made from them, as a range cannot."""
    try:
        return type(model)(fields)
    except TypeError:
        return fields
