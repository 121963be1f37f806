"""`Module`: the base class of every layer and model."""

from __future__ import annotations

import builtins
import inspect
import textwrap
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

from ..core import dtypes
from ..core.tensor import Tensor
from ..dtype_info import bfloat16
from ..ops.conversion import requested_dtype
from ..ops.memory import keeps_order
from . import state
from .hooks import Hookable
from .parameter import Buffer, Parameter

_KINDS = ("_parameters", "_buffers", "_modules")

# Every module that exists, so that `learn.diagnose` can name the layers that it finds in a graph.
LIVING: weakref.WeakValueDictionary[int, Module] = weakref.WeakValueDictionary()


class _Members(dict[str, Any]):
    """A module's members of one kind, in order. Each is also a plain attribute, quick to read."""

    def __init__(self, module: Module, members: Mapping[str, Any]) -> None:
        super().__init__(members)
        self._module = weakref.ref(module)

    def __setitem__(self, name: str, member: Any) -> None:
        super().__setitem__(name, member)
        vars(self._module())[name] = member

    def __delitem__(self, name: str) -> None:
        super().__delitem__(name)
        del vars(self._module())[name]

    def pop(self, name: str, *default: Any) -> Any:
        if name in self:
            del vars(self._module())[name]
        return super().pop(name, *default)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())  # The copy's module makes it its own.


class Module(Hookable):
    """Assign parameters and other modules to `self` in `__init__`, and define `forward`."""

    training: bool
    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
    _modules: dict[str, Module | None]
    _unsaved_buffers: set[str]

    def __new__(cls, *args: Any, **options: Any) -> Self:
        if args and isinstance(args[0], Tensor) and _is_call_with_data(cls, args):
            name, data = cls.__name__, "x" if len(args) == 1 else "output, target"
            raise TypeError(
                f"nn.{name} was given data, but it takes settings. Build the module first, then "
                f"call it: nn.{name}(...)({data})."
            )
        return super().__new__(cls)

    def __init__(self, *unexpected: Any) -> None:
        if unexpected:
            name = type(self).__name__
            raise TypeError(
                f"{name} takes no arguments. Build the module first, then call it: {name}()(x)."
            )
        self.__setstate__({"training": True, "_unsaved_buffers": set()})
        super().__init__()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, **{kind: _Members(self, state.get(kind, {})) for kind in _KINDS})
        LIVING[id(self)] = self

    if TYPE_CHECKING:
        forward: Callable[..., Any]
    else:

        def forward(self, *args: Any, **kwargs: Any) -> Any:
            """Compute the output. Call the module itself, not this."""
            raise NotImplementedError(
                f"{type(self).__name__} has no forward method. Check its spelling and indentation."
            )

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    # Members

    def __setattr__(self, name: str, value: Any) -> None:
        kinds = (("_parameters", Parameter), ("_modules", Module), ("_buffers", Tensor))
        if isinstance(value, (Parameter, Module)):
            registry, kind = kinds[isinstance(value, Module)]
            return self._register(registry, kind, name, value)
        if isinstance(value, Buffer):
            return self.register_buffer(name, value.detach(), value.persistent)
        for registry, kind in kinds:
            if name in vars(self).get(registry, ()):
                return self._register(registry, kind, name, value)
        return super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        for kind in _KINDS:
            dict.pop(vars(self)[kind], name, None)

    def _register(self, registry: str, kind: builtins.type, name: str, value: Any) -> None:
        if registry not in vars(self):
            raise AttributeError(
                f"Call super().__init__() first in {type(self).__name__}.__init__, "
                f"before setting self.{name}."
            )
        if value is not None and not isinstance(value, kind):
            raise TypeError(
                f"{type(self).__name__}.{name} must be a {kind.__name__} or None, not "
                f"{type(value).__name__}. To change a parameter's values, wrap them in "
                "nn.Parameter(...), or use copy_ under no_grad."
            )
        for other in set(_KINDS) - {registry}:
            vars(self)[other].pop(name, None)
        vars(self)[registry][name] = value

    def _register_new(self, registry: str, kind: builtins.type, name: str, value: Any) -> None:
        if not name or "." in name:
            raise KeyError(f"A member's name cannot be empty or contain a dot: {name!r}.")
        if hasattr(self, name) and name not in vars(self).get(registry, ()):
            raise KeyError(f"{type(self).__name__} already has an attribute {name!r}.")
        self._register(registry, kind, name, value)

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        self._register_new("_parameters", Parameter, name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that is saved and converted with the module, but not trained."""
        self._register_new("_buffers", Tensor, name, tensor)
        (self._unsaved_buffers.discard if persistent else self._unsaved_buffers.add)(name)

    def add_module(self, name: str, module: Module | None) -> None:
        self._register_new("_modules", Module, name, module)

    register_module = add_module

    # Walking the tree. Whatever is shared between modules appears once.

    def named_children(self) -> Iterator[tuple[str, Module]]:
        return _distinct((name, m) for name, m in self._modules.items() if m is not None)

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        seen = set(map(id, memo or ()))

        def walk(path: str, module: Module | None) -> Iterator[tuple[str, Module]]:
            if module is not None and not (remove_duplicate and id(module) in seen):
                seen.add(id(module))
                yield path, module
                for name, child in list(module._modules.items()):
                    yield from walk(state.joined(path, name), child)

        return walk(prefix, self)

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
        return self._named("_parameters", prefix, recurse, remove_duplicate)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._named("_buffers", prefix, recurse, remove_duplicate)

    def children(self) -> Iterator[Module]:
        return (module for _, module in self.named_children())

    def modules(self) -> Iterator[Module]:
        return (module for _, module in self.named_modules())

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        for _, parameter in self.named_parameters(recurse=recurse):
            yield parameter

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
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
        return self._at(target, dict(self.named_parameters(remove_duplicate=False)))

    def get_buffer(self, target: str) -> Any:
        return self._at(target, dict(self.named_buffers(remove_duplicate=False)))

    def _at(self, path: str, members: dict[str, Any]) -> Any:
        if path not in members:
            raise AttributeError(f"{self._get_name()} has no {path!r}, only {list(members)}.")
        return members[path]

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every module, children first. Useful for initialisation."""
        for child in self.children():
            child.apply(fn)
        fn(self)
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
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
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
        return self.to(dtypes.float16)

    def float(self) -> Self:
        return self.to(dtypes.float32)

    def double(self) -> Self:
        return self.to(dtypes.float64)

    def bfloat16(self) -> Self:
        return self.to(bfloat16)

    def type(self, dst_type: Any) -> Self:
        return self.to(Tensor().type(dst_type).dtype)

    def share_memory(self) -> Self:
        raise NotImplementedError("tinygrad_edu trains in one process, so it cannot share memory.")

    def cpu(self) -> Self:
        return self

    def cuda(self, device: Any = None) -> Self:
        return self.to("cuda")

    # Saving and showing

    def state_dict(
        self, destination: Any = None, prefix: str = "", keep_vars: bool = False
    ) -> OrderedDict[str, Tensor]:
        """The parameters and buffers by name. They share the module's memory."""
        result: OrderedDict[str, Tensor] = OrderedDict() if destination is None else destination
        self._save_to_state_dict(result, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=result, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        return result

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        for name, tensor in state.own_tensors(self).items():
            destination[prefix + name] = tensor if keep_vars else tensor.detach()
        if hasattr(self, "get_extra_state"):
            destination[prefix + state.EXTRA] = self.get_extra_state()

    _load_from_state_dict = state.load_own

    def load_state_dict(
        self, state_dict: Mapping[str, Tensor], strict: bool = True, assign: bool = False
    ) -> state.Keys:
        """Copy values into the parameters and buffers. If any does not fit, none is changed.

        With `assign`, the module takes over the given tensors' memory and dtypes instead.
        """
        return state.load(self, state_dict, strict, assign)

    def _get_name(self) -> str:
        return type(self).__name__

    def extra_repr(self) -> str:
        """The settings to show between the parentheses when the module is printed."""
        return ""

    def _child_lines(self) -> list[str]:
        return [f"({name}): {module!r}" for name, module in self._modules.items()]

    def __repr__(self) -> str:
        lines = [*self.extra_repr().splitlines(), *self._child_lines()]
        if self._modules or len(lines) > 1:
            return f"{self._get_name()}(\n{textwrap.indent(chr(10).join(lines), '  ')}\n)"
        return f"{self._get_name()}({''.join(lines)})"


def _is_call_with_data(cls: type[Module], args: tuple[Any, ...]) -> bool:
    """Whether one of our layers is being built from what it should be called with."""
    if not cls.__module__.startswith(f"{__package__}."):
        return False
    if list(inspect.signature(cls.__init__).parameters)[1:2] in (["weight"], ["values"]):
        return len(args) > 1 and isinstance(args[1], Tensor)
    return bool(args[0].is_floating_point() and (args[0].ndim or args[0].requires_grad))


def _distinct(members: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    seen = set()
    for name, member in members:
        if id(member) not in seen:
            seen.add(id(member))
            yield name, member
