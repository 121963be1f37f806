"""The tensors that a function can reach, and the names by which its author knows them."""

import contextlib
import functools
import inspect
import itertools
from collections import deque
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from ...core.tensor import Tensor
from ...nn import Module, UninitializedParameter
from ...watching import is_ours

Path = tuple[str, ...]

_MOST_THINGS, _MOST_ITEMS = 20_000, 1000  # A parameter beyond these is still found, but not named.


class Surroundings:
    """Each tensor and module that can be reached from some roots, with the shortest path to it."""

    def __init__(self, roots: list[tuple[Path, Any]]) -> None:
        self.tensors: dict[int, tuple[Tensor, Path]] = {}  # By the id of the array.
        self.modules: dict[int, tuple[Module, Path]] = {}
        queue, seen = deque(roots), dict[int, Any]()
        while queue and len(seen) < _MOST_THINGS:
            path, thing = queue.popleft()
            if id(thing) in seen or isinstance(thing, (int, float, str, ModuleType)):
                continue
            seen[id(thing)] = thing
            if isinstance(thing, Tensor):
                self.tensors.setdefault(id(thing._array), (thing, path))
            elif isinstance(thing, Module):
                self._add_model(thing, path)
                queue += _parts(path, thing)
            else:
                queue += _parts(path, thing)

    def _add_model(self, model: Module, path: Path) -> None:
        """Its own names for its tensors come first, even if an optimizer holds them too."""
        if id(model) in self.modules:
            return
        for name, module in model.named_modules():
            if any(isinstance(x, UninitializedParameter) for x in module.parameters(recurse=False)):
                raise RuntimeError(
                    f"derive: a {type(module).__name__} has not made its parameters yet, and "
                    "derive changes no model. Run the model once first."
                )
            self.modules.setdefault(id(module), (module, (*path, *filter(None, name.split(".")))))
        for name, tensor in [*model.named_parameters(), *model.named_buffers()]:
            self.tensors.setdefault(id(tensor._array), (tensor, (*path, *name.split("."))))

    def model_of(self, path: Path) -> Path | None:
        """The path of the outermost module on the way to `path`."""
        owners = [start for _, start in self.modules.values() if path[: len(start)] == start]
        return min(owners, key=len, default=None)

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        """Afterwards the modules have the attributes that they had, and the tensors their .grad."""
        holders: list[Any] = [vars(module) for module, _ in self.modules.values()]
        holders += [x for held in holders for x in held.values() if isinstance(x, (dict, list))]
        contents = [holder.copy() for holder in holders]
        tensors = [(x, x._array, x._node, x._grad) for x, _ in self.tensors.values()]
        try:
            yield
        finally:
            for holder, content in zip(holders, contents, strict=True):
                holder.clear()
                (holder.update if isinstance(holder, dict) else holder.extend)(content)
            for tensor, array, node, grad in tensors:
                tensor._array, tensor._node, tensor._grad = array, node, grad


def _parts(path: Path, thing: Any) -> list[tuple[Path, Any]]:
    if isinstance(thing, FunctionType):
        return [((name,), x) for name, x in _variables(thing).items()]
    if isinstance(thing, MethodType):
        return [(path, thing.__self__), (path, thing.__func__)]
    if isinstance(thing, functools.partial):
        named = dict(zip(argument_names(thing.func, len(thing.args)), thing.args, strict=True))
        return [(path, thing.func), *(((k,), x) for k, x in (named | thing.keywords).items())]
    items: Any = ()
    if isinstance(thing, Module):
        attributes = [(k, x) for k, x in vars(thing).items() if k != "_modules"]
        items = [*thing.named_children(), *attributes, ("forward", type(thing).forward)]
    elif isinstance(thing, dict):
        items = thing.items()
    elif isinstance(thing, (list, tuple)):
        items = enumerate(thing)
    elif not isinstance(thing, type) and hasattr(thing, "__dict__"):
        items = vars(thing).items()
    return [((*path, str(key)), x) for key, x in itertools.islice(items, _MOST_ITEMS)]


def _variables(function: FunctionType) -> Mapping[str, Any]:
    """The globals that a function names, its defaults, and what it closes over."""
    code = function.__code__
    names = [] if is_ours(code) else _names_in(code)
    found = {name: function.__globals__[name] for name in names if name in function.__globals__}
    last_first = code.co_varnames[: code.co_argcount][::-1]
    found.update(zip(last_first, (function.__defaults__ or ())[::-1], strict=False))
    found.update(function.__kwdefaults__ or {})
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It has no value yet.
            found[name] = cell.cell_contents
    return found


def _names_in(code: CodeType) -> list[str]:
    inner = [name for x in code.co_consts if isinstance(x, CodeType) for name in _names_in(x)]
    return [*code.co_names, *inner]


def argument_names(function: Any, count: int) -> list[str]:
    """What a function or a module calls its first `count` arguments."""
    try:
        found = inspect.signature(getattr(function, "forward", function)).parameters.values()
        names = [x.name for x in found if x.kind <= x.POSITIONAL_OR_KEYWORD]
    except (TypeError, ValueError):
        names = []
    names = ["x" if name == "input" and "x" not in names else name for name in names]
    return [*names, *(f"x{i + 1}" if count > 1 else "x" for i in range(len(names), count))][:count]
