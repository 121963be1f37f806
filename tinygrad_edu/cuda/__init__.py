"""What programs ask about NVIDIA GPUs. There are none."""

from typing import Any

from ..devices import do_nothing, needs_gpu, no, zero
from ..ops.conversion import TensorType
from . import amp as amp

is_available = is_initialized = no
device_count = memory_allocated = max_memory_allocated = zero
memory_reserved = max_memory_reserved = zero
manual_seed = manual_seed_all = seed = seed_all = do_nothing
synchronize = empty_cache = reset_peak_memory_stats = reset_max_memory_allocated = do_nothing


class OutOfMemoryError(RuntimeError):
    """Never raised, but programs catch it."""


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """False: there is neither a GPU nor a bfloat16."""
    return False


current_device = needs_gpu("cuda.current_device")
current_stream = needs_gpu("cuda.current_stream")
device = needs_gpu("cuda.device")
Event = needs_gpu("cuda.Event")
get_device_capability = needs_gpu("cuda.get_device_capability")
get_device_name = needs_gpu("cuda.get_device_name")
get_device_properties = needs_gpu("cuda.get_device_properties")
mem_get_info = needs_gpu("cuda.mem_get_info")
memory_summary = needs_gpu("cuda.memory_summary")
set_device = needs_gpu("cuda.set_device")
Stream = needs_gpu("cuda.Stream")


class _GpuTensorType(TensorType):
    """A type that no tensor has. Making one, or converting to one, raises."""

    @property
    def dtype(cls) -> Any:  # type: ignore[override]
        needs_gpu(f"cuda.{cls.__name__}")()

    def __instancecheck__(cls, value: object) -> bool:
        return False


for _kind in ("Bool", "Byte", "Char", "Double", "Float", "Half", "Int", "Long", "Short"):
    globals()[f"{_kind}Tensor"] = _GpuTensorType(f"{_kind}Tensor", (), {})
