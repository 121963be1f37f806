"""Copying functions into a text: the helpers, and the forward function of any op with no form."""

import ast
import builtins
import inspect
import math
import re
import textwrap
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ...core.op import Op
from ...watching import is_ours
from . import helpers
from .literals import literal

HELPERS = {
    name: x for name, x in vars(helpers).items() if getattr(x, "__module__", "") == helpers.__name__
}

_HOMES = {"": builtins, "np.": np, "np.linalg.": np.linalg}
_HOMES["np.lib.stride_tricks."] = np.lib.stride_tricks

# The text imports only NumPy.
_MATH = {
    name: f"(lambda x: float(np.{name}(x)))" for name in ("sqrt", "log", "exp", "log1p", "log2")
}
_MATH |= {name: f"(lambda x: int(np.{name}(x)))" for name in ("floor", "ceil")}
_MATH |= {name: f"np.{name}" for name in ("isinf", "isnan", "isfinite", "copysign")}
_MATH["prod"] = "(lambda sizes: int(np.prod(list(sizes))))"
_MATH["factorial"] = "(lambda k: float(np.arange(1.0, k + 1).prod()))"


class Library:
    """The functions that one text needs. Names of the library's own start with an underscore."""

    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        self._names: dict[int, str] = {}

    def add_helpers(self, code: str) -> None:
        for name in re.findall(r"(?<![\w.])(\w+)\(", code):
            if name in HELPERS and name not in self.texts:
                self.texts[name] = ""
                self.texts[name] = _without_annotations(HELPERS[name])
                self.add_helpers(self.texts[name])

    def spell(self, thing: Any) -> str:
        """An expression for something that the library's code names. Raises if there is none."""
        thing = thing.forward if isinstance(thing, Op) else thing
        if type(thing).__name__ == "_lru_cache_wrapper":
            thing = thing.__wrapped__
        if thing is np:
            return "np"
        if isinstance(thing, FunctionType) and is_ours(thing.__code__):
            return self._names.get(id(thing)) or self._copy(thing)
        name = getattr(thing, "__name__", "")
        if getattr(math, name, None) is thing and name in _MATH:
            return _MATH[name]
        for prefix, module in _HOMES.items():
            if name and vars(module).get(name) is thing:
                return prefix + name
        return literal(thing, self.spell)

    def _copy(self, function: FunctionType) -> str:
        name = "_" + function.__name__.strip("_<>")
        while name in self.texts:
            name += "_"
        self._names[id(function)], self.texts[name] = name, ""
        tree = ast.parse(textwrap.dedent(inspect.getsource(function.__code__))).body[0]
        if not isinstance(tree, ast.FunctionDef):
            raise NotImplementedError(name)
        tree.name, tree.decorator_list = name, []
        self.texts[name] = ast.unparse(_Resolver(self, function, tree).visit(tree))
        return name


class _Resolver(ast.NodeTransformer):
    """Drops annotations, and spells out each name from outside the function."""

    def __init__(self, library: Library, function: FunctionType, tree: ast.AST) -> None:
        self.library, nodes = library, list(ast.walk(tree))
        own = {x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
        own |= {x.arg for x in nodes if isinstance(x, ast.arg)}
        outer = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
        self.outer = {name: x for name, x in outer.items() if name not in own}

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and ast.Assign([node.target], self.visit(node.value), lineno=0)

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        return ast.parse("raise ValueError('This op is not defined for these values.')").body[0]

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return self._spelled(self.outer[node.id]) if node.id in self.outer else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = self._owner(node.value)
        if owner is None or owner is np:
            return self.generic_visit(node)
        return self._spelled(getattr(owner, node.attr))

    def _owner(self, node: ast.AST) -> Any:
        """The module or op that an expression names, if it does."""
        found = self.outer.get(node.id) if isinstance(node, ast.Name) else None
        if isinstance(node, ast.Attribute) and (owner := self._owner(node.value)) not in (None, np):
            found = getattr(owner, node.attr)
        return found if isinstance(found, (ModuleType, Op)) else None

    def _spelled(self, thing: Any) -> ast.AST:
        return ast.parse(self.library.spell(thing), mode="eval").body


def _without_annotations(function: FunctionType) -> str:
    """A helper's source, with its comments."""
    source = inspect.getsource(function)
    given = inspect.signature(function).parameters.values()
    arguments = ", ".join(str(x.replace(annotation=x.empty)) for x in given)
    return f"def {function.__name__}({arguments}):\n" + source[source.index('    """') :].rstrip()
