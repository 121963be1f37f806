"""`Variable`, which older programs wrap their tensors in. Every tensor is one."""

import warnings

from ..core.tensor import Tensor
from ..ops.arguments import require_tensors


class _VariableType(type):
    def __call__(cls, data: Tensor, requires_grad: bool = False, volatile: bool = False) -> Tensor:
        require_tensors("Variable", data)
        if volatile:
            warnings.warn("volatile has no effect, as in PyTorch. Use no_grad.", stacklevel=2)
        return data.detach().requires_grad_(requires_grad)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, Tensor)


class Variable(metaclass=_VariableType):
    """`Variable(x, requires_grad)` is `x.detach().requires_grad_(requires_grad)`."""
