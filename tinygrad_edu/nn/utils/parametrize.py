"""Constraining a weight, by computing it from a free parameter whenever it is read."""

import contextlib
from typing import Any, TypeVar

from ...core.modes import no_grad
from ...core.tensor import Tensor
from ..containers import ModuleDict, ModuleList
from ..module import Module
from ..parameter import Parameter

Layer = TypeVar("Layer", bound=Module)

cached = contextlib.nullcontext  # In PyTorch, a way to save time.


class ParametrizationList(ModuleList):
    """The `original` tensor, or several, and the modules that make the weight from it."""

    def __init__(self, first: Module, weight: Tensor) -> None:
        super().__init__([first])
        free = self._inverted(weight)
        self.is_tensor = isinstance(free, Tensor)
        if self.is_tensor:  # It stays the same object, which an optimizer may hold.
            weight.data = free.detach()
            _keep(self, "original", weight, isinstance(weight, Parameter))
        for i, part in enumerate(() if self.is_tensor else free):
            _keep(self, f"original{i}", part, isinstance(weight, Parameter))

    def _originals(self) -> list[Any]:
        return [*self._parameters.values(), *self._buffers.values()]

    @no_grad()
    def _inverted(self, value: Any) -> Any:
        for step in reversed(list(self)):
            value = step.right_inverse(value) if hasattr(step, "right_inverse") else value
        return value

    def right_inverse(self, value: Tensor) -> None:
        """Set the originals so that they give `value`."""
        free = self._inverted(value)
        for own, new in zip(self._originals(), [free] if self.is_tensor else free, strict=True):
            own.data = new.detach()

    def forward(self) -> Any:
        values = self._originals()
        for step in self:
            values = [step(*values)]
        return values[0]


def _keep(module: Module, name: str, x: Tensor, trained: bool) -> None:
    if trained:
        module.register_parameter(name, x if isinstance(x, Parameter) else Parameter(x))
    else:
        module.register_buffer(name, x)


def _set_properties(module: Module, plain: type) -> None:
    """Give the module a class of its own, in which each computed weight is a property."""

    def computed(name: str) -> property:
        return property(
            lambda self: self.parametrizations[name](),
            lambda self, value: self.parametrizations[name].right_inverse(value),
        )

    members = {name: computed(name) for name in module.parametrizations}
    module.__class__ = type(f"Parametrized{plain.__name__}", (plain,), members)


def register_parametrization(
    module: Layer, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> Layer:
    """From now on, the weight is `parametrization` of what it was. `unsafe` lets it be reshaped."""
    name, plain = tensor_name, type_before_parametrizations(module)
    parametrization.train(module.training)
    if is_parametrized(module, name):
        if not unsafe:
            weight = getattr(module, name)
            _check_like(weight, parametrization(weight))
        module.parametrizations[name].append(parametrization)
        return module
    weight = module._parameters.get(name, module._buffers.get(name))
    if weight is None:
        raise ValueError(f"{plain.__name__} has no parameter or buffer {name!r} to parametrize.")
    before, steps = weight.detach(), ParametrizationList(parametrization, weight)
    if not unsafe:
        _check_like(before, steps())
    delattr(module, name)
    if not is_parametrized(module):
        module.parametrizations = ModuleDict()
    module.parametrizations[name] = steps
    _set_properties(module, plain)
    return module


def _check_like(old: Tensor, new: Any) -> None:
    if not isinstance(new, Tensor) or (new.shape, new.dtype) != (old.shape, old.dtype):
        raise ValueError(
            f"A parametrization must return a {old.dtype} tensor of the weight's shape, "
            f"{tuple(old.shape)}. If you mean to change those, pass unsafe=True."
        )


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether that weight of the module, or else any, is computed."""
    names: Any = module._modules.get("parametrizations") or ()
    return bool(names) if tensor_name is None else tensor_name in names


def type_before_parametrizations(module: Module) -> type:
    """The class that the module was built as."""
    return type(module).__bases__[0] if is_parametrized(module) else type(module)


def remove_parametrizations(
    module: Layer, tensor_name: str, leave_parametrized: bool = True
) -> Layer:
    """Make the weight an ordinary one again, with its computed value or else its original."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"{tensor_name!r} of this {type(module).__name__} is not parametrized.")
    steps, plain = module.parametrizations[tensor_name], type_before_parametrizations(module)
    if not (steps.is_tensor or leave_parametrized):
        raise ValueError(f"{tensor_name!r} has several originals, so leave_parametrized is needed.")
    weight = steps.original if steps.is_tensor else steps().detach()
    if steps.is_tensor and leave_parametrized:
        weight.data = steps().detach()
    del module.parametrizations[tensor_name]
    _set_properties(module, plain)
    if not module.parametrizations:
        del module.parametrizations
        module.__class__ = plain
    _keep(module, tensor_name, weight, bool(steps._parameters))
    return module
