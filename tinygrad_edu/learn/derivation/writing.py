"""From a trace to statements: which values get a line, and what each line says."""

import ast
import dataclasses
from collections import Counter
from typing import Any

from ...compiler.building import as_array
from ...compiler.program import VIEWS, Value, needed_for
from ...compiler.spelling import key_text, spelled
from .copying import HELPERS, Library
from .literals import array_text, filled, number
from .naming import LAYERS, Hints, Names
from .tracing import Trace

_MOST_OPERATIONS = 5  # In one line.
_WRITES = ("put", "add_at")


@dataclasses.dataclass
class Line:
    code: str
    shape: str = ""
    backward: bool = False


class Writer:
    """`given` has a name for each argument's tensor, and `names` has handed those out."""

    def __init__(self, trace: Trace, given: list[str], names: Names) -> None:
        self.trace, self.library, self._names, self._hints = trace, Library(), names, Hints(trace)
        self.names = dict(zip(trace.given, given, strict=True))
        self.values = needed_for([trace.output, *trace.gradients.values()])
        self._uses = Counter([trace.output, *trace.gradients.values()])
        for value in self.values:
            self._uses.update(_reads(value))
        self.extras = self._name_extras()  # The arguments that follow the function's own.
        self.gradients = {
            self.names[x]: names.fresh(f"grad_{self.names[x]}") for x in trace.gradients
        }
        self._steps = [x for x in self.values if x not in self.names and not _is_scalar(x)]
        self._name_steps(self._choose_lines())
        self.lines: list[Line] = []
        self._write()

    def _name_extras(self) -> list[Value]:
        trace, hints = self.trace, self._hints
        found = [x for x in trace.found if x in self._uses or x in trace.gradients]
        order = {id(x): i for i, (x, _) in enumerate(trace.around.tensors.values())}
        models = [trace.around.model_of(path) or path for _, path in trace.found.values()]
        first_use = {x: models.index(model) for x, model in zip(trace.found, models, strict=True)}
        found.sort(key=lambda x: (first_use[x], order.get(id(trace.found[x][0]), 0)))
        extras = {x: hints.of_path(trace.found[x][1]) for x in found}
        constants = [x for x in self.values if x.kind == "constant" and x.shape]
        extras |= {x: x.name or "table" for x in constants if array_text(x.args[0]) is None}
        extras |= {x: hints.of_draw(x) for x in trace.draws if x in self._uses}
        self._name(extras)
        if trace.seed is not None:
            self.names[trace.seed] = self._names.fresh(f"grad_{hints.of_step(trace.output)}")
        return list(extras)

    def _name(self, hints: dict[Value, str]) -> None:
        counts = Counter(hints.values())
        for value, hint in hints.items():
            self.names[value] = self._names.fresh(hint, counts[hint] > 1)

    def _choose_lines(self) -> set[Value]:
        """A value is written where it is used, unless it is shared, well known, or too long."""
        trace, written_into = self.trace, {x.args[0] for x in self.values if x.kind in _WRITES}
        kept = {trace.output, *trace.gradients.values()}
        for x in self._steps:
            is_layer = trace.made_by.get(x, ("",))[0] in LAYERS and x.time < trace.turned_at
            is_known = x in trace.variables or trace.gradient_of.get(x) in trace.variables
            is_shared = self._uses[x] > 1 and x.kind not in ("transpose", "slice", "broadcast")
            is_long = x.kind == "constant" and "np.array" in (array_text(x.args[0]) or "")
            if is_layer or is_known or is_shared or is_long or x.name or x.kind in _WRITES:
                kept.add(x)
        sizes: Counter[Value] = Counter()
        for x in self._steps:
            parts = [y for y in _reads(x) if y not in kept and sizes[y]]
            parts.sort(key=lambda y: (y in trace.gradient_of and sizes[y] > 1, sizes[y]))
            kept.update(y for y in parts if self._uses[y] > 1 and sizes[y] > 1)
            room = _MOST_OPERATIONS - max(_weight(x), 1)
            while sum(sizes[y] for y in parts if y not in kept) > room:
                kept.add(parts.pop())
            sizes[x] = _weight(x) + sum(sizes[y] for y in parts if y not in kept)
        # A gradient is named after its value, so that needs a name too.
        kept |= {trace.gradient_of[x] for x in kept if x in trace.gradient_of}
        self._reused = {x for x in written_into if x.kind in _WRITES and self._uses[x] == 1}
        return kept

    def _name_steps(self, kept: set[Value]) -> None:
        trace = self.trace
        steps = [x for x in self._steps if x in kept and x not in self._reused]
        for source, gradient in trace.gradients.items():
            if gradient in steps and gradient.time > trace.turned_at and _is_new(gradient):
                self.names.setdefault(gradient, self.gradients[self.names[source]])
        steps = [x for x in steps if x not in self.names]
        gradients = [x for x in steps if x in trace.gradient_of and x.time > trace.turned_at]
        self._name({x: self._hints.of_step(x) for x in steps if x not in gradients})
        for x in gradients:
            source = trace.gradient_of[x]
            name = self.names.get(source) or self._hints.of_step(source)
            self.names[x] = self._names.fresh(f"grad_{name}")
        for x in reversed(self._steps):  # Writes, one after another, go into one array.
            if x.kind in _WRITES and x.args[0] in self._reused:
                self.names[x.args[0]] = self.names[x]

    def _write(self) -> None:
        trace = self.trace
        for x in self._steps:
            if x in self.names:
                first, *rest = self._statements(x, self.names[x])
                backward, shape = x.time > trace.turned_at, str(x.shape) * bool(x.shape)
                is_fresh = x.kind not in _WRITES or x.args[0] not in self._reused
                self.lines.append(Line(first, shape * is_fresh, backward))
                self.lines += [Line(code, "", backward) for code in rest]
        for source, gradient in trace.gradients.items():
            name = self.gradients[self.names[source]]
            if self.names.get(gradient) != name:
                self.lines.append(Line(f"{name} = {self._own(gradient)}", str(source.shape), True))
        self.result = self._text(trace.output)

    def _statements(self, x: Value, name: str) -> list[str]:
        if x.kind not in _WRITES:
            return [f"{name} = {self._expression(x)}"]
        target, value, *key = x.args
        start = [] if target in self._reused else [f"{name} = {self._own(target)}"]
        place, part = _key(key, self._text), self._beside_array(value)
        if x.kind == "put" or not any(type(k) is Value for k in key):
            return [*start, f"{name}[{place}] {'=' if x.kind == 'put' else '+='} {part}"]
        index = f"np.s_[{place}]" if any(type(k) is slice for k in key) else f"({place})"
        return [*start, f"np.add.at({name}, {index}, {part})"]

    def _own(self, x: Value) -> str:
        """An array that nothing else shares."""
        if not x.shape:
            return f"np.array({self._text(x)})"
        is_new = x not in self.names and (_is_scalar(x) or x.kind not in VIEWS)
        return self._text(x) + ".copy()" * (not is_new)

    def _text(self, x: Value) -> str:
        return self.names.get(x) or f"({self._expression(x)})"

    def _beside_array(self, x: Value) -> str:
        return f"({number(x.args[0][()])})" if _is_scalar(x) and not x.shape else self._text(x)

    def _expression(self, x: Value) -> str:
        if _is_scalar(x):
            return filled(x.shape, x.base.args[0][()])
        if x.kind == "constant":
            return str(array_text(x.args[0]))
        if x.kind == "call":
            return self._call(x)
        if x.kind == "formula":
            first, *rest = x.operands
            return str(x.args[0].format(self._text(first), *map(self._beside_array, rest)))
        if not x.is_elementwise:
            return _rearranged(x, self._text)
        arrays = [y for y in x.operands[x.kind == "where" :] if not _is_scalar(y)]
        text = self._beside_array if arrays else self._text  # A bare number takes their dtype.
        if x.kind == "multiply" and x.args[0] is x.args[1]:
            return f"{text(x.args[0])} ** 2"
        if x.kind == "reciprocal" and x.dtype.kind == "f":
            return f"1 / {text(x.args[0])}"
        if x.kind == "power":
            return f"{text(x.args[0])} ** {text(x.args[1])}"
        return spelled(x, text).replace("np.absolute(", "np.abs(")

    def _call(self, x: Value) -> str:
        op, *args = x.args
        try:
            texts = [self._text(y) if type(y) is Value else self.library.spell(y) for y in args]
            return f"{self.library.spell(op)}({', '.join(texts)})"
        except (NotImplementedError, OSError):
            raise NotImplementedError(
                f"derive: the op {op.name} cannot be written with NumPy alone. Build that step "
                "from simpler ops, or follow it with learn.explain."
            ) from None


def _rearranged(x: Value, text: Any) -> str:
    source = x.args[0]
    return f"{text(source)}[{_key(x.args[1], text)}]" if x.kind == "slice" else spelled(x, text)


def _key(key: Any, text: Any) -> str:
    """An index, without the colons and dots at its end, which say nothing."""
    key = list(key)
    while len(key) > 1 and (key[-1] is ... or (key[-1] == slice(None) and ... not in key)):
        key.pop()
    return key_text(tuple(key), text)


def _weight(x: Value) -> int:
    """How much of a line it takes. A call of a helper has many arguments."""
    if x.kind == "call" or (x.kind == "formula" and x.args[0].partition("(")[0] in HELPERS):
        return _MOST_OPERATIONS - 1
    return int(x.kind != "transpose")


def _reads(x: Value) -> list[Value]:
    """The operands, each as often as the expression for `x` names it."""
    if x.kind == "formula":
        return [y for i, y in enumerate(x.operands) for _ in range(x.args[0].count(f"{{{i}}}"))]
    return x.operands[:1] if x.kind == "multiply" and x.args[0] is x.args[1] else x.operands


def _is_scalar(x: Value) -> bool:
    """Whether it is one known number throughout."""
    return as_array(x) is not None and not x.base.shape


def _is_new(x: Value) -> bool:
    """Whether a caller may write into it."""
    while x.kind in VIEWS and x.kind != "broadcast":
        x = x.args[0]
    return x.kind not in ("broadcast", "input")


class _Tidier(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if power := _as_power(node):
            return power
        if isinstance(node.op, ast.Sub) and ast.unparse(node.left) == "0":
            return ast.UnaryOp(ast.USub(), node.right)
        for a, b in (node.left, node.right), (node.right, node.left):
            match node.op, b:
                case ast.Mult(), ast.BinOp(ast.Constant(1), ast.Div(), divisor):
                    return ast.BinOp(a, ast.Div(), divisor)
        return node


def _as_power(node: ast.BinOp) -> ast.AST | None:
    """`a * x * x` as `a * x ** 2`, and one more factor as `a * x ** 3`."""
    match node:
        case ast.BinOp(ast.BinOp(a, ast.Mult(), last), ast.Mult(), ast.Name(name) as x):
            exponent = {name: 2, f"{name} ** 2": 3}.get(ast.unparse(last))
            if exponent:
                return ast.BinOp(a, ast.Mult(), ast.BinOp(x, ast.Pow(), ast.Constant(exponent)))
    return None


def tidied(code: str) -> str:
    """A statement with only the brackets that it needs, powers, and `a / b` for `a * (1 / b)`."""
    return ast.unparse(_Tidier().visit(ast.parse(code)))
