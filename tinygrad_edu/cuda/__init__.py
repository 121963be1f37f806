"""What programs ask about NVIDIA GPUs. There are none."""

from ..devices import do_nothing, needs_gpu, no, zero
from . import amp as amp

is_available = is_initialized = no
device_count = memory_allocated = max_memory_allocated = zero
memory_reserved = max_memory_reserved = zero
manual_seed = manual_seed_all = seed = seed_all = do_nothing
synchronize = empty_cache = reset_peak_memory_stats = reset_max_memory_allocated = do_nothing


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """False: there is neither a GPU nor a bfloat16."""
    return False


_NEED_A_GPU = """BoolTensor ByteTensor CharTensor DoubleTensor Event FloatTensor HalfTensor
    IntTensor LongTensor ShortTensor Stream current_device current_stream device
    get_device_capability get_device_name get_device_properties get_rng_state init mem_get_info
    memory_summary set_device set_rng_state"""

globals().update({name: needs_gpu(f"cuda.{name}") for name in _NEED_A_GPU.split()})
