"""`draw`: a picture of the graph, laid out by Graphviz."""

import html
import os
import textwrap
from pathlib import Path
from typing import Any

from ..autograd.function import _Call
from ..core.graph import Leaf, Node
from ..core.tensor import Tensor
from .graphs import Graph, Names, op_name, plan_of
from .replay import replay
from .text import SMALL, brief, extra, number

MOST_NODES = 150
_OP, _LEAF, _CONSTANT, _OUTPUT, _GRADIENT = "#f4f1ea", "#d9e8f7", "#ffffff", "#dcefd9", "#b3261e"


class Picture:
    """A drawn graph. It shows itself in a notebook, and prints as a list in a terminal."""

    def __init__(self, graph: Graph, gradients: dict[Node, Any]) -> None:
        self._ids = {node: f"node{i}" for i, node in enumerate(graph.nodes)}
        self._dot: list[str] = []
        self._text: list[str] = []
        for node in reversed(graph.nodes):
            self._add(graph, node, gradients.get(node))
        self._text += graph.notes
        note = "<br/>".join(map(_escaped, graph.notes))
        self.dot = "\n".join(
            [
                "digraph graph_ {",
                f"graph [fontname=Helvetica, ranksep=0.3, nodesep=0.25, pad=0.15, label=<{note or ' '}>]",
                'node [fontname=Helvetica, fontsize=11, shape=box, color="#666666", margin="0.15,0.06"]',
                'edge [color="#666666", arrowsize=0.7]',
                *self._dot,
                "}",
            ]
        )

    def _add(self, graph: Graph, node: Node, gradient: Any) -> None:
        name, leaf = graph.name(node), type(node) is Leaf
        title = name if leaf or name.startswith(op_name(node)) else f"{name} = {op_name(node)}"
        facts = [] if isinstance(node, _Call) else _facts(node.shape, graph.values.get(node))
        shown = [] if gradient is None else [f"grad {brief(gradient)}"]
        colour = _LEAF if leaf else _OUTPUT if node is graph.root else _OP
        self._box(
            self._ids[node], title, facts, shown, colour, "filled" if leaf else "filled,rounded"
        )
        sources = [graph.name(edge) for edge in node.edges if edge in self._ids]
        self._dot += [f"{self._ids[x]} -> {self._ids[node]}" for x in node.edges if x in self._ids]
        for i, (label, details) in enumerate(_constants(graph, node)):
            self._box(f"{self._ids[node]}_{i}", label, details, [], _CONSTANT, "filled,dashed")
            self._dot.append(f"{self._ids[node]}_{i} -> {self._ids[node]} [style=dashed]")
            sources.append(label)
        if any(edge not in self._ids for edge in node.edges):
            self._dot.append(f'{self._ids[node]}_cut [label="...", shape=plaintext]')
            self._dot.append(f"{self._ids[node]}_cut -> {self._ids[node]} [style=dotted]")
            sources.append("...")
        call = "" if leaf else f" = {op_name(node)}({', '.join(sources)})"
        self._text.append("   ".join([name + call, *facts, *shown]))

    def _box(
        self, id: str, title: str, facts: list[str], grads: list[str], fill: str, style: str
    ) -> None:
        rows = [f"<b>{_escaped(title)}</b>", *map(_escaped, facts)]
        rows += [f'<font color="{_GRADIENT}">{_escaped(row)}</font>' for row in grads]
        cells = "".join(f"<tr><td>{row}</td></tr>" for row in rows)
        label = f'<<table border="0" cellspacing="0" cellpadding="1">{cells}</table>>'
        self._dot.append(f'{id} [id="{id}", label={label}, fillcolor="{fill}", style="{style}"]')

    def _render(self, format: str, *options: str) -> bytes:
        graph = extra("pygraphviz").AGraph(string=self.dot)
        graph.graph_attr.update(option.split("=") for option in options)
        return bytes(graph.draw(format=format, prog="dot"))

    @property
    def svg(self) -> str:
        """The picture as an `<svg>` element."""
        document = self._render("svg").decode()
        return document[document.index("<svg") :]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture as .svg or .png, or its Graphviz source as .dot."""
        kind = Path(path).suffix.lower()
        if kind not in (".svg", ".png", ".dot"):
            raise ValueError(f"save: the file's name must end in .svg, .png or .dot: {path}")
        text = self.dot if kind == ".dot" else self.svg if kind == ".svg" else None
        Path(path).write_bytes(text.encode() if text else self._render("png", "dpi=120"))

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return "\n".join(self._text)


def _escaped(text: str) -> str:
    """Text that Graphviz will show as it is, in lines of a sensible length."""
    printable = "".join(c if c.isprintable() else " " for c in text)
    lines = textwrap.wrap(printable, 44, max_lines=4, placeholder=" ...") or ["&nbsp;"]
    # Even in an HTML label, Graphviz would read \N as the node's name.
    return "<br/>".join(html.escape(line).replace("\\", "\\\\") for line in lines)


def _facts(shape: tuple[int, ...], value: Any) -> list[str]:
    facts = [f"shape {shape}"] if shape or value is None else []
    return facts if value is None or value.size > SMALL else [*facts, brief(value)]


def _constants(graph: Graph, node: Node) -> list[tuple[str, list[str]]]:
    """The op's inputs that need no gradient, as far as it saved them."""
    plan = plan_of(node)
    if plan is None:
        return []
    saved, found = plan.named(node.memory[1]), []
    for at, role in enumerate(plan.given[:8]):
        name = plan.name_at(at)
        value = saved.get(name)
        if role == "t" and value is not None:
            found.append((graph.constants.get(id(value), name), _facts(value.shape, value)))
        elif isinstance(value, (int, float)) and (at < plan.op.operands or name == "exponent"):
            found.append((number(value), []))
        elif role != "g" and at < plan.op.operands:
            found.append(("constant", []))
    return found


def gradients_of(graph: Graph) -> dict[Node, Any]:
    """What backward would compute, if it can still run; otherwise what it left in `.grad`."""
    if not (graph.root.shape or any(node.spent for node in graph.nodes) or graph.beyond):
        return {v.node: v.arriving["grad"] for v in replay(graph) if not isinstance(v.node, _Call)}
    return {node: x._grad._array for node, x in graph.tensors.items() if x._grad is not None}


def draw(output: Tensor, names: Names = None) -> Picture:
    """A picture of how `output` was computed: its ops, shapes, small values and gradients.

    `names` is a module, or a dict from label to tensor. Without it, your variables' names are used.
    """
    graph = Graph("draw", output, names, MOST_NODES)
    return Picture(graph, gradients_of(graph))
