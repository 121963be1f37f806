"""What programs ask before they train on several machines. Here there is one process."""

from .devices import no
from .names import placeholder

is_available = is_initialized = no
init_process_group = placeholder("distributed.init_process_group")
destroy_process_group = placeholder("distributed.destroy_process_group")
