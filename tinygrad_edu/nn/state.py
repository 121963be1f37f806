"""A module's `state_dict`: which tensors are in it, and loading one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from ..core.tensor import Tensor
from .uninitialized import UninitializedParameter

if TYPE_CHECKING:
    from .module import Module


class Keys(NamedTuple):
    """What `load_state_dict` could not match."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not any(self):
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self[0]}, unexpected_keys={self[1]})"


def joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def saved_tensors(model: Module) -> dict[str, Tensor]:
    return {
        joined(path, name): tensor
        for path, module in model.named_modules(remove_duplicate=False)
        for name, tensor in (*module._parameters.items(), *module._buffers.items())
        if tensor is not None and name not in module._unsaved_buffers
    }


def load(model: Module, given: Mapping[str, Tensor], strict: bool, assign: bool) -> Keys:
    if not isinstance(given, Mapping):
        raise TypeError(f"load_state_dict: expected a dict, but got {type(given).__name__}.")
    own = saved_tensors(model)
    keys = Keys([name for name in own if name not in given], [n for n in given if n not in own])
    shared = [name for name in own if name in given]
    lazy = _waiting_for_shapes(own)
    misfits = {name: _misfit(own[name], given[name], name in lazy) for name in shared}
    problems = [f"{name}: {why}" for name, why in misfits.items() if why]
    if strict:
        kinds = zip(("Missing", "Unexpected"), keys, strict=True)
        problems += [
            f"{kind} keys: {', '.join(map(repr, names))}." for kind, names in kinds if names
        ]
    if problems:
        raise RuntimeError(
            f"load_state_dict: the state does not fit this {type(model).__name__}. Build the model "
            "as it was when the state was saved.\n  " + "\n  ".join(problems)
        )
    for name in shared:
        if isinstance(own[name], UninitializedParameter):
            own[name].materialize(given[name].shape)  # type: ignore[attr-defined]
        elif name in lazy:
            own[name].data = own[name].new_empty(given[name].shape)
        if assign:
            own[name].data = given[name].detach()
        else:
            own[name].detach().copy_(given[name].detach())
    return keys


def _waiting_for_shapes(tensors: dict[str, Tensor]) -> set[str]:
    """The empty tensors of lazy layers that have not run yet."""
    layers = {
        n.rpartition(".")[0] for n, x in tensors.items() if isinstance(x, UninitializedParameter)
    }
    return {n for n, x in tensors.items() if n.rpartition(".")[0] in layers and not x.numel()}


def _misfit(own: Tensor, given: object, lazy: bool) -> str | None:
    if not isinstance(given, Tensor):
        return f"expected a tensor, but got {type(given).__name__}."
    if given.shape != own.shape and not lazy:
        return f"size mismatch, {given._array.shape} given and {own._array.shape} in the model."
    return None
