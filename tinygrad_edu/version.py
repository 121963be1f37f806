"""The version that programs see: that of the PyTorch whose behaviour this package follows."""

import re
from typing import Any


def _release(version: object) -> tuple[int, ...]:
    """The leading numbers of "2.1.0+cpu" or of (2, 1), padded so that they compare."""
    text = ".".join(map(str, version)) if isinstance(version, tuple) else str(version)
    found = re.match(r"v?(\d+(\.\d+)*)", text)
    if found is None:
        raise ValueError(f"{version!r} is not a version number such as '2.1'.")
    return (*map(int, found[1].split(".")), 0, 0)[:3]


class Version(str):
    """A string that orders by its numbers, so that 2.13 comes after 2.9."""

    __slots__ = ()

    # The local suffix puts this just after the plain release, as "+cpu" does PyTorch's.
    def __lt__(self, other: Any) -> bool:
        return _release(self) < _release(other)

    def __le__(self, other: Any) -> bool:
        return bool(self < other or self == other)

    def __gt__(self, other: Any) -> bool:
        return not self <= other

    def __ge__(self, other: Any) -> bool:
        return not self < other


__version__ = Version("2.13.0+edu")

# The GPU toolkits that this was built with.
cuda = hip = xpu = None
debug = False
