"""The named tuples that functions with several results return."""

import collections
import functools
from typing import Any

from ..core.tensor import Tensor


def named_results(name: str, **fields: Tensor) -> Any:
    """A tuple whose items are also attributes. It prints as the result of the function `name`."""
    return tuple.__new__(_result_class(name, tuple(fields)), fields.values())


def _build(name: str, fields: tuple[str, ...], *values: Tensor) -> Any:
    return _result_class(name, fields)(*values)


@functools.cache
def _result_class(name: str, fields: tuple[str, ...]) -> Any:
    def show(self: Any) -> str:
        lines = ",\n".join(f"{field}={getattr(self, field)!r}" for field in fields)
        return f"torch.return_types.{name}(\n{lines})"

    def reduce(self: Any) -> tuple[Any, ...]:
        return _build, (name, fields, *self)

    members = {
        "__slots__": (),
        "__module__": "torch.return_types",
        "__repr__": show,
        "__reduce__": reduce,
    }
    return type(name, (collections.namedtuple(name, fields),), members)
