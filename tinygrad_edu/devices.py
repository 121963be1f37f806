"""Devices. There is one, the CPU; asking for another is an error that says so."""

from typing import Any

_OTHERS = ("cuda", "mps", "xpu", "meta", "xla", "hpu", "mtia")


class device:
    """Where a tensor lives. Any of PyTorch's devices can be named, but only "cpu" can be used."""

    def __init__(self, type: "str | int | device", index: int | None = None) -> None:
        name = f"cuda:{type}" if isinstance(type, int) else str(type)
        self.type, _, number = name.partition(":")
        if self.type not in ("cpu", *_OTHERS) or not (number or "0").isdigit():
            raise RuntimeError(f"device: {name!r} is not a device. Use 'cpu'.")
        self.index = int(number) if number else index

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


CPU = device("cpu")


def require_cpu(wanted: Any) -> None:
    """Accept None or the CPU, in any spelling."""
    if wanted is not None and wanted is not CPU and device(wanted).type != "cpu":
        # PyTorch's CPU build raises this type too.
        raise AssertionError(
            f"tinygrad_edu runs on the CPU only, so it cannot use the device '{device(wanted)}'. "
            "Choose with device('cuda' if cuda.is_available() else 'cpu'), or move to PyTorch."
        )
