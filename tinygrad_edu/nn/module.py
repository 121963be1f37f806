"""`Module`: the base class of every layer and model, and how it registers its members."""

from __future__ import annotations

import builtins
import importlib
import inspect
import textwrap
import weakref
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self

from ..core.tensor import Tensor
from . import state
from .hooks import Hookable
from .parameter import Buffer, Parameter
from .tree import Tree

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


class Module(Hookable, Tree):
    """Assign parameters and other modules to `self` in `__init__`, and define `forward`."""

    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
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

    def compile(self, **options: Any) -> None:
        """Compile this module's `forward`, in place. The options are those of `compile`."""
        # The compiler is built on modules, so it is looked up here and not imported above.
        compiler = importlib.import_module("..compiler", __package__)
        compiler.modules.in_place(self, compiler.compile(**options))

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
        """Add a parameter under `name`, as assigning it would. None keeps the place for one."""
        self._register_new("_parameters", Parameter, name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that is saved and converted with the module, but not trained."""
        self._register_new("_buffers", Tensor, name, tensor)
        (self._unsaved_buffers.discard if persistent else self._unsaved_buffers.add)(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child under `name`, as assigning it would."""
        self._register_new("_modules", Module, name, module)

    register_module = add_module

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
