"""Naming a program's inputs as the model does: `fc1.weight`, not `optimizer.param_groups[0]...`."""

from collections.abc import Iterable

from ..nn.module import Module
from .facts import Known


def tensor_names(everything: Iterable[Known], tensors: list[Known]) -> dict[Known, str]:
    """A name for each tensor. A gradient or an optimizer's buffer is named after its parameter."""
    paths = _paths([x for x in everything if isinstance(x.value, Module)])
    by_label: dict[str, str] = {}
    names = {}
    for known in tensors:
        owner, _, part = known.label.rpartition(".")
        if owner in by_label:
            names[known] = f"{by_label[owner]}.{part}"
        else:
            names[known] = paths.get(id(known.value)) or _shortest(known)
        by_label[known.label] = names[known]
    return names


def _paths(modules: list[Known]) -> dict[int, str]:
    """By id, where each parameter and buffer is in the outermost module that has it."""
    built = [x for x in modules if "_modules" in vars(x.value)]
    inner = {id(child) for x in built for child in x.value._modules.values()}
    roots = [x for x in built if id(x.value) not in inner]
    members = {x: [*x.value.named_parameters(), *x.value.named_buffers()] for x in roots}
    several = sum(map(bool, members.values())) > 1
    paths = {}
    for root, named in members.items():
        for path, tensor in named:
            unclear = several or path[0].isdigit()
            paths[id(tensor)] = f"{_shortest(root)}.{path}" if unclear else path
    return paths


def _shortest(known: Known) -> str:
    return min([known.label, *known.aliases], key=len).removeprefix("self.")
