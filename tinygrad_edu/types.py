"""Names that programs use in type annotations."""

from typing import TypeAlias

from .core.tensor import Tensor as Tensor
from .devices import device
from .ops.arguments import Size as Size

Number: TypeAlias = int | float | bool
Device: TypeAlias = device | str | int | None
