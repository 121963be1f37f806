"""Python's `multiprocessing`. Tensors reach another process as copies, never as shared memory."""

from multiprocessing import *  # noqa: F403

from .devices import do_nothing

set_sharing_strategy = do_nothing
