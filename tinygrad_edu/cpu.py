"""The questions of `cuda`, asked about the one device that there is."""

from .devices import do_nothing

synchronize = set_device = do_nothing


def is_available() -> bool:
    """True."""
    return True


def device_count() -> int:
    """1, however many cores it has."""
    return 1


def current_device() -> str:
    """Always "cpu"."""
    return "cpu"
