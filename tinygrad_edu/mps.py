"""What programs ask about Apple's GPUs. There are none."""

from .devices import do_nothing, no, zero

is_available = no
device_count = current_allocated_memory = driver_allocated_memory = zero
manual_seed = seed = synchronize = empty_cache = do_nothing
