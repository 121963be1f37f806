"""`.safetensors` files, which hold one flat dict of tensors. Their own library does the work."""

import importlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.tensor import Tensor, wrap
from ..nn import Module
from .atomic import replacing
from .blocks import widened
from .errors import STATE_DICT_WAY, CheckpointError


def _library() -> Any:
    try:
        importlib.import_module("safetensors.numpy")
    except ImportError:
        raise ModuleNotFoundError(
            "A .safetensors file needs the safetensors library: pip install safetensors",
            name="safetensors",
        ) from None
    return importlib.import_module("safetensors")


def write(tensors: object, path: str) -> None:
    if isinstance(tensors, Module):
        raise TypeError(f"save: a whole module cannot be saved. {STATE_DICT_WAY}")
    if not isinstance(tensors, Mapping) or not all(
        isinstance(name, str) and name != "__metadata__" and isinstance(tensor, Tensor)
        for name, tensor in tensors.items()
    ):
        raise TypeError(
            "save: a .safetensors file holds one flat dict from names to tensors, such as "
            "model.state_dict(). For anything else, use a path that ends in .pt."
        )
    arrays = {name: np.asarray(tensor._array, order="C") for name, tensor in tensors.items()}
    data = _library().numpy.save(arrays, metadata={"format": "pt"})
    with replacing(path) as file:
        file.write(data)


def read(path: str) -> dict[str, Tensor]:
    library = _library()
    with open(path, "rb") as file:
        try:
            with library.safe_open(path, framework="np") as contents:
                kinds = {name: contents.get_slice(name).get_dtype() for name in contents.keys()}  # noqa: SIM118
                # The library gives bfloat16 only as bytes, and only by reading the whole file.
                raw = dict(library.deserialize(file.read())) if "BF16" in kinds.values() else {}
                return {
                    name: _tensor(
                        _widen(raw[name]) if kind == "BF16" else contents.get_tensor(name)
                    )
                    for name, kind in kinds.items()
                }
        except (library.SafetensorError, AttributeError, TypeError, ValueError) as error:
            raise CheckpointError(
                f"load: {path!r} is truncated, is not a safetensors file, or has a dtype that "
                f"tinygrad_edu lacks ({error})."
            ) from None


def _widen(entry: dict[str, Any]) -> Any:
    return widened(np.frombuffer(entry["data"], "<u2")).reshape(entry["shape"])


def _tensor(array: Any) -> Tensor:
    return wrap(
        np.require(array, requirements=["ALIGNED", "WRITEABLE"]).view(
            dtypes.of_numpy(array.dtype).numpy
        )
    )
