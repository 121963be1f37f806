"""A module's `state_dict`: which tensors are in it, and loading one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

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
    """The dotted path of a member."""
    return f"{path}.{name}" if path else name


EXTRA = "_extra_state"  # The key for whatever a module's `get_extra_state` returns.


def own_tensors(module: Module) -> dict[str, Tensor]:
    """What the module saves, apart from its children."""
    return {
        name: tensor
        for name, tensor in (*module._parameters.items(), *module._buffers.items())
        if tensor is not None and name not in module._unsaved_buffers
    }


def load(model: Module, given: Mapping[str, Tensor], strict: bool, assign: bool) -> Keys:
    """Let each module check its part of the state. Copy only when all of them are content."""
    if not isinstance(given, Mapping):
        raise TypeError(f"load_state_dict: expected a dict, but got {type(given).__name__}.")
    keys, problems = Keys([], []), list[str]()
    postponed: list[Callable[[], object]] = []

    def visit(module: Module, part: dict[str, Any], prefix: str) -> None:
        settings: dict[str, Any] = {"assign_to_params_buffers": assign}
        if type(module)._load_from_state_dict is load_own:  # An override may read what it loads.
            settings["postponed"] = postponed
        module._load_from_state_dict(part, prefix, settings, True, *keys, problems)
        for name, child in module._modules.items():
            if child is not None:
                inner = f"{prefix}{name}."
                visit(child, {k: x for k, x in part.items() if str(k).startswith(inner)}, inner)

    visit(model, dict(given), "")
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
    for write in postponed:
        write()
    return keys


def load_own(
    module: Module,
    state_dict: dict[str, Any],
    prefix: str,
    local_metadata: dict[str, Any],
    strict: bool,
    missing_keys: list[str],
    unexpected_keys: list[str],
    error_msgs: list[str],
) -> None:
    """Load one module, without its children. Override this to accept older checkpoints."""
    own = {prefix + name: x for name, x in own_tensors(module).items()}
    lazy = any(isinstance(x, UninitializedParameter) for x in own.values())
    assign = local_metadata.get("assign_to_params_buffers", False)
    writers: dict[str, Any] = {key: partial(_write, x, assign) for key, x in own.items()}
    if hasattr(module, "set_extra_state"):
        writers[prefix + EXTRA] = module.set_extra_state
    for key, write in writers.items():
        if key not in state_dict:
            missing_keys += [key] * strict
        elif key in own and (why := _misfit(own[key], state_dict[key], lazy)):
            error_msgs.append(f"{key}: {why}")
        elif "postponed" in local_metadata:
            local_metadata["postponed"].append(partial(write, state_dict[key]))
        else:
            write(state_dict[key])
    inner = tuple(f"{prefix}{name}." for name, m in module._modules.items() if m is not None)
    others = [key for key in state_dict if strict and key not in writers]
    unexpected_keys += [
        k for k in others if str(k).startswith(prefix) and not str(k).startswith(inner)
    ]


def _write(own: Tensor, assign: bool, given: Tensor) -> None:
    if isinstance(own, UninitializedParameter):
        own.materialize(given.shape)
    elif own.shape != given.shape:  # An empty buffer of a lazy layer.
        own.data = own.new_empty(given.shape)
    if assign:
        own.data = given.detach()
    else:
        own.detach().copy_(given.detach())


def _misfit(own: Tensor, given: object, lazy: bool) -> str | None:
    if not isinstance(given, Tensor):
        return f"expected a tensor, but got {type(given).__name__}."
    if given.shape != own.shape and not (lazy and not own.numel()):
        return f"size mismatch, {given._array.shape} given and {own._array.shape} in the model."
    return None
