"""Devices. There is one, the CPU; asking for another is an error that says so."""

from collections.abc import Callable
from typing import Any, NoReturn, Self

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

    def __enter__(self) -> Self:
        """`with device("cpu"):` chooses where new tensors go, which is where they go anyway."""
        require_cpu(self)
        return self

    def __exit__(self, *error: object) -> None:
        pass


CPU = device("cpu")


def require_cpu(wanted: Any) -> None:
    """Accept None or the CPU, in any spelling."""
    if getattr(wanted, "type", wanted) not in (None, "cpu") and device(wanted).type != "cpu":
        raise _no_such_device(f"the device '{device(wanted)}'")


def needs_gpu(name: str) -> Callable[..., NoReturn]:
    """A function that stands for one that only makes sense with a GPU."""

    def refuse(*args: Any, **options: Any) -> NoReturn:
        raise _no_such_device(name)

    return refuse


def _no_such_device(what: str) -> AssertionError:
    # PyTorch's CPU build raises this type too.
    return AssertionError(
        f"tinygrad_edu runs on the CPU only, so it cannot use {what}. "
        "Choose with device('cuda' if cuda.is_available() else 'cpu'), or move to PyTorch."
    )


def no() -> bool:
    """False: there is no GPU."""
    return False


def zero(device: Any = None) -> int:
    """0: there are no GPUs to count, and no memory on them."""
    return 0


def do_nothing(*args: Any, **options: Any) -> None:
    """With no GPU there is nothing to seed, free or wait for."""
