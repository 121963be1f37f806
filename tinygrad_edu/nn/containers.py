"""Modules that hold other modules."""

import abc
import itertools
import operator
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import Any, Self, overload

from ..core.tensor import Tensor
from .module import Module
from .parameter import Parameter

__all__ = ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"]


class _Listed(Module):
    """Children that are also reached by position, as in a list."""

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._modules.values())

    def _name_at(self, index: int) -> str:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"Index {index} is out of range for {len(self)} modules.")
        return list(self._modules)[index]

    @abc.abstractmethod
    def _slice(self, index: slice) -> Self: ...

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Any:
        return (
            self._slice(index) if isinstance(index, slice) else self._modules[self._name_at(index)]
        )

    def __setitem__(self, index: int, module: Module) -> None:
        self.add_module(self._name_at(index), module)

    def __delitem__(self, index: int | slice) -> None:
        modules = list(self)
        del modules[index]
        self._renumber(modules)

    def _renumber(self, modules: list[Module]) -> None:
        for name in list(self._modules):
            delattr(self, name)
        self.extend(modules)

    def append(self, module: Module) -> Self:
        """Add one member at the end."""
        if not isinstance(module, Module):
            hint = " Unpack it: *layers." if isinstance(module, (list, tuple)) else ""
            hint = f" Call it: {module.__name__}()." if isinstance(module, type) else hint
            raise TypeError(f"{type(self).__name__} holds modules, but got {module!r:.60}.{hint}")
        number = len(self)
        while str(number) in self._modules:  # A slice keeps its names, so this one may be taken.
            number += 1
        self.add_module(str(number), module)
        return self

    def extend(self, modules: Iterable[Module]) -> Self:
        """Add several members at the end."""
        for module in list(modules):
            self.append(module)
        return self

    __iadd__ = extend

    def insert(self, index: int, module: Module) -> Self:
        """Add a member before `index`, and renumber those after it."""
        *modules, last = self.append(module)
        modules.insert(index, last)
        self._renumber(modules)
        return self

    def pop(self, key: int) -> Any:
        """Remove a member and return it."""
        module = self[key]
        del self[key]
        return module


class Sequential(_Listed):
    """Runs its modules one after another. To name them, pass one OrderedDict."""

    def __init__(self, *modules: Module | dict[str, Module]) -> None:
        super().__init__()
        if len(modules) == 1 and isinstance(modules[0], dict):
            for name, module in modules[0].items():
                self.add_module(name, module)
        else:
            self.extend(modules)  # type: ignore[arg-type]

    def forward(self, input: Any) -> Any:
        module: Any
        for module in self._modules.values():
            input = module.forward(input) if module._plain_call else module(input)
        return input

    def _slice(self, index: slice) -> Self:
        return type(self)(OrderedDict(list(self._modules.items())[index]))  # type: ignore[arg-type]

    def __add__(self, other: "Sequential") -> "Sequential":
        return Sequential(*self, *other)

    def __mul__(self, times: int) -> "Sequential":
        return Sequential(*list(self) * times)

    __rmul__ = __mul__


class ModuleList(_Listed):
    """A list whose modules are registered. Those in a plain list would not be trained."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        self.extend(() if modules is None else modules)

    def _slice(self, index: slice) -> Self:
        return type(self)(list(self)[index])

    def __add__(self, other: Iterable[Module]) -> "ModuleList":
        return ModuleList([*self, *other])

    def _child_lines(self) -> list[str]:
        lines, start = [], 0
        for text, alike in itertools.groupby(map(repr, self)):
            count = len(list(alike))
            run = f"({start}-{start + count - 1}): {count} x" if count > 1 else f"({start}):"
            lines.append(f"{run} {text}")
            start += count
        return lines


class _Keyed(Module):
    """Members that are also reached by name, as in a dict."""

    _kind: str

    def __init__(self, members: Any = None) -> None:
        super().__init__()
        self.update(() if members is None else members)

    def __getitem__(self, key: str) -> Any:
        return vars(self)[self._kind][key]

    def __delitem__(self, key: str) -> None:
        del vars(self)[self._kind][key]

    def __iter__(self) -> Iterator[str]:
        yield from vars(self)[self._kind]

    def __len__(self) -> int:
        return len(vars(self)[self._kind])

    def keys(self) -> Any:
        """The members' names, in order."""
        return vars(self)[self._kind].keys()

    def values(self) -> Any:
        """The members, in order."""
        return vars(self)[self._kind].values()

    def items(self) -> Any:
        """Each name with its member, in order."""
        return vars(self)[self._kind].items()

    def pop(self, key: str) -> Any:
        """Remove a member and return it."""
        return vars(self)[self._kind].pop(key)

    def clear(self) -> None:
        """Remove every member."""
        for key in list(self):
            del self[key]

    get, update = Mapping.get, MutableMapping.update


class ModuleDict(_Keyed):
    """A dict whose modules are registered."""

    _kind = "_modules"

    def __init__(self, modules: Any = None) -> None:
        super().__init__(modules)

    def __setitem__(self, key: str, module: Module) -> None:
        self.add_module(key, module)


class ParameterDict(_Keyed):
    """A dict whose tensors are registered as parameters."""

    _kind = "_parameters"

    def __init__(self, parameters: Any = None) -> None:
        # PyTorch sorts a plain dict's keys, and an optimizer's saved state goes by that order.
        super().__init__(sorted(parameters.items()) if type(parameters) is dict else parameters)

    def __setitem__(self, key: str, tensor: Tensor) -> None:
        self.register_parameter(key, _as_parameter(tensor))

    def __repr__(self) -> str:
        return _listing(self, lambda x: f"{x.type()} of size {'x'.join(map(str, x.shape))}")


class ParameterList(Module):
    """A list whose tensors are registered as parameters."""

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        super().__init__()
        self.extend(() if values is None else values)

    def __len__(self) -> int:
        return len(self._parameters)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._parameters.values())

    def __getitem__(self, index: int | slice) -> Any:
        return type(self)(list(self)[index]) if isinstance(index, slice) else list(self)[index]

    def __setitem__(self, index: int, tensor: Tensor) -> None:
        self.register_parameter(list(self._parameters)[index], _as_parameter(tensor))

    def append(self, value: Tensor) -> Self:
        """Add one value at the end. A tensor becomes a parameter."""
        self.register_parameter(str(len(self)), _as_parameter(value))
        return self

    def extend(self, values: Iterable[Tensor]) -> Self:
        """Add several values at the end."""
        for value in list(values):
            self.append(value)
        return self

    __iadd__ = extend

    def __repr__(self) -> str:
        return _listing(self, lambda x: f"{x.dtype} of size {'x'.join(map(str, x.shape))}")


def _as_parameter(tensor: Tensor) -> Parameter:
    return tensor if isinstance(tensor, Parameter) else Parameter(tensor)


def _listing(module: Module, describe: Callable[[Any], str]) -> str:
    members = module._parameters.items()
    lines = [f"  ({name}): Parameter containing: [{describe(x)}]" for name, x in members]
    body = "".join(f"\n  {line}" for line in lines) + "\n" if lines[1:] else "".join(lines)
    return f"{module._get_name()}({body})"
