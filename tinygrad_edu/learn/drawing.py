"""`draw`: a picture of the graph, with its ops, shapes, small values and gradients."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..core.graph import Leaf, Node
from ..core.tensor import Tensor
from . import dot
from .folding import Box, Boxes
from .graphs import MOST_INPUTS, Constant, Graph, Names, holds_several, inputs_of, op_name
from .replay import replay
from .text import SMALL, brief, counted, printable
from .values import added_number, values_of

_MOST_SIDEWAYS = 6  # A graph with no more ops than this runs from left to right.


class Picture:
    """A drawn graph. It shows itself in a notebook, and prints as a list in a terminal."""

    def __init__(self, dot: str, listing: str) -> None:
        self.dot, self._listing = dot, listing

    @property
    def svg(self) -> str:
        """The picture as an `<svg>` element."""
        document = dot.render(self.dot, "svg").decode()
        return document[document.index("<svg") :]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture as .svg or .png, or its Graphviz source as .dot."""
        kind = Path(path).suffix.lower()
        if kind == ".png":
            Path(path).write_bytes(dot.render(self.dot, "png"))
        elif kind in (".svg", ".dot"):
            Path(path).write_text(self.svg if kind == ".svg" else self.dot, "utf-8")
        else:
            raise ValueError(f"save: the file's name must end in .svg, .png or .dot: {path}")

    def _repr_html_(self) -> str | None:
        """Notebooks prefer this to the bare SVG, which they cut off where it is too wide."""
        svg = self._repr_svg_()
        return svg and svg.replace("<svg", '<svg style="max-width: 100%; height: auto"', 1)

    def _repr_svg_(self) -> str | None:
        try:
            return self.svg
        except ImportError:
            return None  # The notebook then shows the list.

    def __repr__(self) -> str:
        return self._listing


class Sketch:
    """Writes each box twice: as Graphviz statements, and as a line of the list."""

    def __init__(self, graph: Graph, boxes: Boxes, gradients: dict[Node, Any]) -> None:
        self.graph, self.boxes, self.gradients = graph, boxes, gradients
        self.values = values_of(graph)
        self.ids = {box: f"box{i}" for i, box in enumerate(boxes.members)}
        self.statements: list[str] = []
        self.lines: list[str] = []
        for box in reversed(boxes.members):
            if isinstance(box, Node):
                self._add_node(box)
            else:
                self._add_module(box)

    def picture(self, notes: list[str], sideways: bool) -> Picture:
        notes = self.boxes.notes + notes
        source = dot.document(self.statements, notes, sideways)
        return Picture(source, "\n".join(self.lines + notes))

    def _add_node(self, node: Node) -> None:
        graph, value, gradient = self.graph, self.values.get(node), self.gradients.get(node)
        value = None if holds_several(node) else value
        facts = [] if holds_several(node) else _shape(node.shape, value)
        held = self._held_gradient(node)
        style = "leaf" if type(node) is Leaf else "output" if node is graph.root else "op"
        title = graph.title(node)
        self.statements.append(dot.box(self.ids[node], style, title, facts + held, value, gradient))
        call = f" = {op_name(node)}({self._connect(node)})"
        facts += [] if value is None or value.size > SMALL else [brief(value)]
        facts += [] if gradient is None else [f"grad {brief(gradient)}"]
        self.lines.append("   ".join([graph.name(node) + call * (style != "leaf"), *facts, *held]))

    def _held_gradient(self, node: Node) -> list[str]:
        """A warning if `.grad` holds something other than this graph's gradient."""
        tensor, gradient = self.graph.tensors.get(node), self.gradients.get(node)
        if tensor is None or tensor._grad is None or gradient is None:
            return []
        held = tensor._grad._array
        same = held.shape == gradient.shape and np.allclose(held, gradient, 1e-3, equal_nan=True)
        return [] if same or not held.any() else [f".grad now holds {brief(held)}"]

    def _add_module(self, path: tuple[str, ...]) -> None:
        nodes = self.boxes.members[path]
        leaves = [node for node in nodes if type(node) is Leaf]
        size = sum(math.prod(leaf.shape) for leaf in leaves)
        facts = [f"{counted(len(nodes) - len(leaves), 'op')}, to shape {nodes[0].shape}"]
        facts.append(counted(size, "parameter"))
        found = [self.gradients[leaf].ravel() for leaf in leaves if leaf in self.gradients]
        gradient = np.concatenate(found) if found else None
        name = self._name(path)
        self.statements.append(dot.box(self.ids[path], "module", name, facts, None, gradient))
        call = f"{name} = module({self._connect(path)})"
        facts += [] if gradient is None else [f"grad {brief(gradient)}"]
        self.lines.append("   ".join([call, *facts]))

    def _name(self, box: Box) -> str:
        return self.graph.name(box) if isinstance(box, Node) else ".".join(box) or self.graph.model

    def _connect(self, box: Box) -> str:
        """Draw the arrows into a box, and list where they come from."""
        target, names = self.ids[box], []
        sources: Sequence[Box | Constant] = self.boxes.sources[box]
        if isinstance(box, Node) and len(inputs_of(box)) <= MOST_INPUTS:
            sources = self.graph.arguments(box)
        for i, source in enumerate(sources):
            if isinstance(source, Constant):
                if source.name == "constant" and isinstance(box, Node):
                    source = Constant(added_number(box, self.values) or source.name, source.value)
                names.append(self._add_constant(f"{target}_{i}", source, target))
            elif (source := self.boxes.of(source)) in self.ids:
                self.statements.append(f"{self.ids[source]} -> {target}")
                names.append(self._name(source))
        if any(source not in self.ids for source in self.boxes.sources[box]):
            self.statements.append(dot.box(f"{target}_cut", "cut", "..."))
            self.statements.append(f"{target}_cut -> {target} [style=dotted]")
            names.append("...")
        return ", ".join(names)

    def _add_constant(self, id: str, constant: Constant, target: str) -> str:
        name, value = constant
        facts = [] if value is None else _shape(value.shape, value)
        self.statements.append(dot.box(id, "constant", name, facts, value))
        self.statements.append(f"{id} -> {target} [style=dashed]")
        return name


def _shape(shape: tuple[int, ...], value: Any) -> list[str]:
    return [f"shape {shape}"] if shape or value is None else []


def _gradients(graph: Graph, boxes: Boxes) -> tuple[dict[Node, Any], list[str]]:
    """What backward would compute if it can still run, or else what is in `.grad`; and notes."""
    held = {node: x._grad._array for node, x in graph.tensors.items() if x._grad is not None}
    if graph.spent:
        return held, ["backward has freed the rest. Draw before it to see every gradient."]
    if math.prod(graph.root.shape) != 1 or graph.cut:
        return held, []
    gradients = {}
    try:
        for visit in replay(graph, 0):
            node = visit.node
            if (node in boxes.members or type(node) is Leaf) and not holds_several(node):
                gradients[node] = np.array(visit.arriving["grad"])
    except Exception as error:  # A graph that backward fails on is worth seeing all the more.
        return held, [printable(f"backward would fail: {error}")]
    hooked = any(node.hooks for node in graph.nodes)
    return gradients, ["Hooks were not run, and might change these gradients."] * hooked


def draw(output: Tensor, names: Names = None) -> Picture:
    """A picture of how `output` was computed: its ops, shapes, small values and gradients.

    `names` is a module, or a dict from label to tensor. Without it, your variables' names are used.
    """
    graph = Graph("draw", output, names)
    boxes = Boxes(graph)
    gradients, notes = _gradients(graph, boxes)
    return Sketch(graph, boxes, gradients).picture(notes, len(graph.ops) <= _MOST_SIDEWAYS)
