"""What programs ask about dtypes, and the names of those that NumPy does not have."""

from typing import Any

import numpy as np

from .core import dtypes


class _Missing(dtypes.dtype):
    """A dtype that can be named and compared, but not used."""

    def __init__(self, name: str, itemsize: int) -> None:
        self.name, self.itemsize, self.is_floating_point = name, itemsize, True

    def __getattr__(self, attribute: str) -> Any:
        if attribute != "numpy":
            raise AttributeError(attribute)
        raise TypeError(f"NumPy has no {self.name}, so tinygrad_edu has none. Use float32.")

    def __reduce__(self) -> Any:
        return self.name


bfloat16 = _Missing("bfloat16", 2)


class layout:
    """How a tensor's elements are stored. There is one way: `strided`."""

    def __repr__(self) -> str:
        return "torch.strided"


strided = layout()


class finfo:
    """The limits of a floating-point dtype."""

    def __init__(self, type: dtypes.dtype | None = None) -> None:
        dtype = dtypes.as_dtype("finfo", type or dtypes.get_default_dtype())
        if not dtype.is_floating_point:
            raise TypeError(f"finfo: {dtype} is not a floating-point dtype. Use iinfo.")
        info = np.finfo(dtype.numpy)
        self.bits, self.dtype = info.bits, dtype.name
        self.min, self.max, self.eps = float(info.min), float(info.max), float(info.eps)
        self.tiny = self.smallest_normal = float(info.tiny)
        self.resolution = 10.0**-info.precision

    def __repr__(self) -> str:
        names = ("resolution", "min", "max", "eps", "smallest_normal", "tiny")
        return f"finfo({', '.join(f'{n}={getattr(self, n):g}' for n in names)}, dtype={self.dtype})"


class iinfo:
    """The limits of an integer dtype."""

    def __init__(self, type: dtypes.dtype) -> None:
        dtype = dtypes.as_dtype("iinfo", type)
        if dtype.numpy.kind not in "iu":
            raise TypeError(f"iinfo: {dtype} is not an integer dtype. For floats, use finfo.")
        info = np.iinfo(dtype.numpy)
        self.bits, self.min, self.max, self.dtype = info.bits, info.min, info.max, dtype.name

    def __repr__(self) -> str:
        return f"iinfo(min={self.min:g}, max={self.max:g}, dtype={self.dtype})"
