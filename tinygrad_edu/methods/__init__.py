"""`Tensor`'s methods and operators: the one place where the core and the ops are tied together.

`x.relu` is the very function `tinygrad_edu.relu`. These classes list the methods where editors and
type checkers can see them, and the loop below attaches them to `Tensor`.
"""

from ..core.tensor import Tensor
from .arranging import Arranging
from .basics import Basics
from .maths import Maths
from .sharing import Sharing


class TensorMethods(Basics, Sharing, Maths, Arranging):
    """Everything that can follow `tensor.`, apart from the graph's own attributes."""


for _group in TensorMethods.__bases__:
    for _name, _method in vars(_group).items():
        if _name not in ("__module__", "__doc__", "__dict__", "__weakref__", "__annotations__"):
            setattr(Tensor, _name, _method)
