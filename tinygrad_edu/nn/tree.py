"""Walking a tree of modules, and changing all of it at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self, cast

from ..core import dtypes
from ..core.tensor import Tensor
from ..dtype_info import bfloat16
from ..ops.conversion import requested_dtype
from ..ops.memory import keeps_order
from . import state
from .parameter import Parameter

if TYPE_CHECKING:
    from .module import Module


class Tree:
    """The part of `Module` that reaches its descendants. Whatever they share appears once."""

    training: bool
    _modules: dict[str, Module | None]

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """Each direct child, with its name."""
        return _distinct((name, m) for name, m in self._modules.items() if m is not None)

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and all below it, each with its dotted path."""
        seen = set(map(id, memo or ()))

        def walk(path: str, module: Module | None) -> Iterator[tuple[str, Module]]:
            if module is not None and not (remove_duplicate and id(module) in seen):
                seen.add(id(module))
                yield path, module
                for name, child in list(module._modules.items()):
                    yield from walk(state.joined(path, name), child)

        return walk(prefix, cast("Module", self))

    def _named(self, registry: str, prefix: str, recurse: bool, once: bool) -> Iterator[Any]:
        modules = self.named_modules(prefix=prefix, remove_duplicate=once)
        members = (
            (state.joined(path, name), member)
            for path, module in (modules if recurse else [(prefix, self)])
            for name, member in list(vars(module)[registry].items())
            if member is not None
        )
        return _distinct(members) if once else members

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Each parameter, with its dotted path."""
        return self._named("_parameters", prefix, recurse, remove_duplicate)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Each buffer, with its dotted path."""
        return self._named("_buffers", prefix, recurse, remove_duplicate)

    def children(self) -> Iterator[Module]:
        """The direct children."""
        return (module for _, module in self.named_children())

    def modules(self) -> Iterator[Module]:
        """This module and all below it."""
        return (module for _, module in self.named_modules())

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Every parameter: what to give an optimizer."""
        for _, parameter in self.named_parameters(recurse=recurse):
            yield parameter

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Every buffer, such as a norm's running averages."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def get_submodule(self, target: str) -> Any:
        """The module at a dotted path, such as "encoder.0"."""
        return self._at(target, dict(self.named_modules(remove_duplicate=False)))

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Put `module` at a dotted path. With `strict`, there must be one there already."""
        parent, _, name = target.rpartition(".")
        self.get_submodule(target if strict else parent)
        self.get_submodule(parent).add_module(name, module)

    def get_parameter(self, target: str) -> Any:
        """The parameter at a dotted path, such as "encoder.0.weight"."""
        return self._at(target, dict(self.named_parameters(remove_duplicate=False)))

    def get_buffer(self, target: str) -> Any:
        """The buffer at a dotted path."""
        return self._at(target, dict(self.named_buffers(remove_duplicate=False)))

    def _at(self, path: str, members: dict[str, Any]) -> Any:
        if path not in members:
            raise AttributeError(f"{type(self).__name__} has no {path!r}, only {list(members)}.")
        return members[path]

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every module, children first. Useful for initialisation."""
        for child in self.children():
            child.apply(fn)
        fn(cast("Module", self))
        return self

    # Changing the whole tree

    def train(self, mode: bool = True) -> Self:
        """Tell layers such as Dropout whether this is training or evaluation."""
        if not isinstance(mode, bool):
            raise ValueError("train() only switches the mode, to True or False. It does not train.")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """`train(False)`: dropout stops, and batch norm uses its running averages."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze all the parameters, or let them learn again."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clear the gradient of every parameter."""
        for parameter in self.parameters():
            parameter._clear_grad(set_to_none)

    def to(
        self, *args: Any, non_blocking: bool = False, memory_format: Any = None, **named: Any
    ) -> Self:
        """Convert the floating-point parameters and buffers. Optimizers stay attached."""
        keeps_order("Module.to", memory_format)
        dtype = requested_dtype(*args, **named)
        if dtype is not None and not dtype.is_floating_point:
            raise TypeError(f"Module.to: parameters must stay floating-point; got {dtype}.")
        for tensor in (*self.parameters(), *self.buffers()) if dtype else ():
            if tensor.dtype.is_floating_point:
                tensor.data = tensor.data.to(dtype)
        return self

    def half(self) -> Self:
        """`to(float16)`"""
        return self.to(dtypes.float16)

    def float(self) -> Self:
        """`to(float32)`"""
        return self.to(dtypes.float32)

    def double(self) -> Self:
        """`to(float64)`"""
        return self.to(dtypes.float64)

    def bfloat16(self) -> Self:
        """Raises: NumPy has no bfloat16."""
        return self.to(bfloat16)

    def type(self, dst_type: Any) -> Self:
        """`to`, given a dtype or a tensor type such as `FloatTensor`."""
        return self.to(Tensor().type(dst_type).dtype)

    def share_memory(self) -> Self:
        """Raises: training runs in one process."""
        raise NotImplementedError("tinygrad_edu trains in one process, so it cannot share memory.")

    def cpu(self) -> Self:
        """Returns the module, which is on the CPU already."""
        return self

    def cuda(self, device: Any = None) -> Self:
        """`to("cuda")`, which raises: there is no GPU here."""
        return self.to("cuda")


def _distinct(members: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    seen = set()
    for name, member in members:
        if id(member) not in seen:
            seen.add(id(member))
            yield name, member
