"""What programs ask about GPUs of any make. There are none."""

from .devices import do_nothing, needs_gpu, no, zero

is_available = no
device_count = memory_allocated = max_memory_allocated = zero
synchronize = empty_cache = do_nothing
current_device_index = needs_gpu("accelerator.current_device_index")
set_device_index = needs_gpu("accelerator.set_device_index")


def current_accelerator(check_available: bool = False) -> None:
    """None: there is no accelerator."""
