"""Modules that hold other modules."""

import operator
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any, Self, overload

from .module import Module

__all__ = ["Sequential"]


class _Listed(Module):
    """Children that are also reached by position, as in a list."""

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[Module]:
        return iter(self._modules.values())  # type: ignore[arg-type]

    def _name_at(self, index: int) -> str:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"Index {index} is out of range for {len(self)} modules.")
        return list(self._modules)[index]

    def _slice(self, index: slice) -> Self:
        raise NotImplementedError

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
        for module in list(modules):
            self.append(module)
        return self

    __iadd__ = extend

    def insert(self, index: int, module: Module) -> Self:
        *modules, last = self.append(module)
        modules.insert(index, last)
        self._renumber(modules)
        return self

    def pop(self, key: int) -> Any:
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
