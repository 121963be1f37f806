"""What programs ask about Intel's GPUs. There are none."""

from .devices import do_nothing, needs_gpu, no, zero

is_available = no
device_count = zero
manual_seed = manual_seed_all = synchronize = empty_cache = do_nothing
current_device = needs_gpu("xpu.current_device")
get_device_name = needs_gpu("xpu.get_device_name")
