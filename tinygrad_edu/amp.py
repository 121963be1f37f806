"""Mixed precision, switched off: programs that make it optional run in full precision."""

import contextlib
import warnings
from typing import Any, Self

from .core.dtypes import float16
from .devices import device as Device
from .dtype_info import bfloat16


def _switch_off(name: str, reason: str) -> None:
    warnings.warn(f"{name} is switched off, because {reason}.", stacklevel=3)


def _unsupported(name: str) -> NotImplementedError:
    return NotImplementedError(
        f"{name}: tinygrad_edu does not have mixed precision, which NumPy would only make slower. "
        "Pass enabled=False."
    )


class autocast(contextlib.ContextDecorator):
    """A block in which PyTorch would use 16-bit floats. Here it must be disabled, or for a GPU."""

    def __init__(
        self,
        device_type: str,
        dtype: Any = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        on_cpu = Device(device_type).type == "cpu"
        if enabled and not on_cpu:
            _switch_off("autocast", f"there is no {device_type} device")
        elif enabled and dtype not in (None, float16, bfloat16):
            _switch_off("autocast", f"{dtype} is not a 16-bit dtype")
        elif enabled:
            raise _unsupported("autocast")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """False: there is no mixed precision."""
    return False


class GradScaler:
    """Would scale the loss to suit 16-bit floats. Disabled, it passes everything straight on."""

    def __init__(
        self,
        device: Any = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if enabled and Device(device).type == "cpu":
            raise _unsupported("GradScaler")
        if enabled:
            _switch_off("GradScaler", f"there is no {device} device")

    def scale(self, outputs: Any) -> Any:
        return outputs

    def unscale_(self, optimizer: Any) -> None:
        pass

    def step(self, optimizer: Any, *args: Any, **options: Any) -> Any:
        return optimizer.step(*args, **options)

    def update(self, new_scale: Any = None) -> None:
        pass

    def get_scale(self) -> float:
        return 1.0

    def is_enabled(self) -> bool:
        return False

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        pass
