"""Process-wide settings that programs choose at the top. Most have one possible outcome here."""

import os
from typing import Any

from .core.dtypes import set_default_dtype
from .core.tensor import Tensor
from .devices import CPU, device, require_cpu
from .ops import zeros
from .ops.conversion import TensorType

__all__ = [
    "are_deterministic_algorithms_enabled",
    "get_default_device",
    "get_float32_matmul_precision",
    "get_num_interop_threads",
    "get_num_threads",
    "set_default_device",
    "set_default_tensor_type",
    "set_float32_matmul_precision",
    "set_num_interop_threads",
    "set_num_threads",
    "use_deterministic_algorithms",
]

_chosen: dict[str, Any] = {"precision": "highest", "deterministic": False}


def set_default_device(device: Any) -> None:
    """Choose where new tensors go. It must be the CPU."""
    require_cpu(device)


def get_default_device() -> device:
    """The CPU."""
    return CPU


def set_default_tensor_type(t: Any) -> None:
    """The older spelling of `set_default_dtype`, which takes `FloatTensor` or its name."""
    if "cuda" in str(t):
        require_cpu("cuda")
    if not isinstance(t, (str, TensorType)) and t is not Tensor:
        raise TypeError(
            f"set_default_tensor_type: expected a CPU type such as FloatTensor, not {t!r}."
        )
    set_default_dtype(zeros(0).type(t).dtype)


def set_float32_matmul_precision(precision: str) -> None:
    """Allow less precise products. They keep their full precision all the same."""
    if precision not in ("highest", "high", "medium"):
        raise ValueError(f"The precision is 'highest', 'high' or 'medium', not {precision!r}.")
    _chosen["precision"] = precision


def get_float32_matmul_precision() -> str:
    """What `set_float32_matmul_precision` last allowed."""
    return str(_chosen["precision"])


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Ask for repeatable results, which every op here gives anyway."""
    _chosen["deterministic"] = mode


def are_deterministic_algorithms_enabled() -> bool:
    """Whether repeatable results have been asked for."""
    return bool(_chosen["deterministic"])


def _thread_count(count: int) -> int:
    if count < 1:
        raise RuntimeError(f"The number of threads must be at least 1, but it is {count}.")
    return count


def set_num_threads(count: int, /) -> None:
    """Note a number of threads. NumPy takes its own from OMP_NUM_THREADS, when Python starts."""
    _chosen["threads"] = _thread_count(count)


def get_num_threads() -> int:
    """The number last set, or else the number that NumPy's matrix products may use."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(_chosen.get("threads") or (limit.isdigit() and limit) or os.cpu_count() or 1)


def set_num_interop_threads(count: int, /) -> None:
    """Note a number of threads. Ops run one after another all the same."""
    _chosen["interop threads"] = _thread_count(count)


def get_num_interop_threads() -> int:
    """The number last set, or else 1."""
    return int(_chosen.get("interop threads", 1))
