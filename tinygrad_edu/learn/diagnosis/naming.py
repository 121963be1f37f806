"""Calling tensors what the user calls them: `model.fc1.weight`, `model.layers[0].bias` or `W1`."""

from collections.abc import Iterable, Iterator
from typing import Any

from ...core.tensor import Tensor
from ...nn import Module, Parameter
from ...nn.module import LIVING
from ..variables import user_variables

Family = list[tuple[str, Tensor]]  # The tensors of one model, with their names.

_MOST_FRAMES = 3  # A training step, its loop, and the code that made the model.
_LONGEST_LIST = 256  # A longer one holds data, not layers.


def families(tensors: Iterable[Tensor]) -> Iterator[Family]:
    """The models, lists and variables that hold the tensors."""
    unnamed, variables = {id(x) for x in tensors}, nearby_variables()
    models = [list(_members(model_name(x, variables), x)) for x in _outermost_modules()]
    # The model that explains the most comes first. Of two such, the smaller is the one in use.
    models.sort(key=lambda family: (-sum(id(x) in unnamed for _, x in family), len(family)))
    for family in models:
        if not unnamed.isdisjoint(ids := [id(x) for _, x in family]):
            unnamed.difference_update(ids)
            yield family
    if unnamed:
        yield from _loose(unnamed, variables)


def nearby_variables() -> dict[str, Any]:
    """The user's variables, except `self`, which names nothing in a report."""
    return {name: x for name, x in user_variables(_MOST_FRAMES).items() if name != "self"}


def model_name(model: Module, variables: dict[str, Any]) -> str:
    return next((name for name, x in variables.items() if x is model), type(model).__name__)


def _outermost_modules() -> list[Module]:
    modules = list(LIVING.values())
    inner = {id(child) for module in modules for child in module._modules.values()}
    return [module for module in modules if id(module) not in inner]


def _members(name: str, model: Module, depth: int = 2) -> Iterator[tuple[str, Tensor]]:
    """A model's parameters, and those that it hides from `parameters()` by mistake."""
    yield from model.named_parameters(prefix=name)
    for path, module in model.named_modules(prefix=name):
        for attribute, value in vars(module).items():
            if attribute.startswith("_") or isinstance(value, (Module, Parameter, int)):
                continue
            for label, x in _items(f"{path}.{attribute}", value):
                if isinstance(x, Module) and depth:
                    yield from _members(label, x, depth - 1)
                elif _is_leaf(x):
                    yield label, x


def _loose(wanted: set[int], variables: dict[str, Any]) -> Iterator[Family]:
    """Tensors outside modules. Those that share a list are a family."""
    held = [
        [(label, x) for label, x in _items(name, value) if _is_leaf(x)]
        for name, value in variables.items()
    ]
    # A loop variable such as `p` is a poor name, and `W1` a better one than `params[0]`.
    plain = {id(x): name for name, x in reversed(variables.items()) if _is_leaf(x)}
    for family in sorted(held, key=len, reverse=True):
        if any(id(x) in wanted for _, x in family):
            yield [(plain.get(id(x), label), x) for label, x in family]


def _items(name: str, value: Any) -> list[tuple[str, Any]]:
    """What a short list or dict holds, or else the value itself."""
    if type(value) not in (list, tuple, dict) or len(value) > _LONGEST_LIST:
        return [(name, value)]
    pairs = list(value.items()) if type(value) is dict else enumerate(value)
    return [(f"{name}[{key!r}]", x) for key, x in pairs if issubclass(type(x), (Module, Tensor))]


def _is_leaf(x: Any) -> bool:
    return issubclass(type(x), Tensor) and x._node is not None and x._node is x._leaf
