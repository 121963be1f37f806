"""`explain`: the backward pass, step by step, in words and formulas."""

import dataclasses
import html
import os
import string
from importlib import resources
from pathlib import Path

import numpy as np

from ..autograd.function import _Call, _Output
from ..core.graph import Leaf
from ..core.tensor import Tensor
from ..watching import describe
from .drawing import MOST_NODES, Picture
from .graphs import Graph, Names, op_name
from .replay import Flow, Visit, replay
from .text import SMALL, brief


@dataclasses.dataclass
class Step:
    """One node's turn in the backward pass."""

    title: str
    lines: list[str]
    visit: Visit

    def __str__(self) -> str:
        return "\n".join([self.title, *(f"  {line}" for line in self.lines)])


class Explanation:
    """Prints as text, steps back and forth in a notebook, and can be saved as a page that does."""

    def __init__(self, graph: Graph) -> None:
        visits = replay(graph)
        self.notes = graph.notes
        self.steps: list[Step] = []
        for visit in visits:
            if not isinstance(visit.node, _Output):
                title = f"Step {len(self.steps) + 1}: {_title(graph, visit)}"
                self.steps.append(Step(title, _lines(graph, visit), visit))
        self._picture = Picture(graph, {})

    def __repr__(self) -> str:
        return "\n\n".join([*map(str, self.steps), *self.notes])

    @property
    def html(self) -> str:
        """One self-contained page."""
        ids, sections = self._picture._ids, []
        for step in self.steps:
            targets = " ".join(ids[flow.to] for flow in step.visit.flows if flow.to in ids)
            text = html.escape("\n".join(step.lines))
            sections.append(
                f'<section data-node="{ids[step.visit.node]}" data-to="{targets}" hidden>'
                f"<h2>{html.escape(step.title)}</h2><pre>{text}</pre></section>"
            )
        template = (resources.files(__package__) / "page.html").read_text("utf-8")
        notes = html.escape(" ".join(self.notes))
        parts = dict(picture=self._picture.svg, steps="\n".join(sections), notes=notes)
        return string.Template(template).substitute(parts)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page as .html, or the text as .txt."""
        kind = Path(path).suffix.lower()
        if kind not in (".html", ".txt"):
            raise ValueError(f"save: the file's name must end in .html or .txt: {path}")
        Path(path).write_text(self.html if kind == ".html" else f"{self}\n", "utf-8")

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 560px; border: 1px solid #ccc"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


def _title(graph: Graph, visit: Visit) -> str:
    name, op = graph.name(visit.node), op_name(visit.node)
    if type(visit.node) is Leaf:
        return f"{name}, a leaf"
    return name if name.startswith(op) else f"{name} = {op}"


def _shown(array: object) -> str:
    shape = np.shape(array)  # type: ignore[call-overload]
    return brief(array) if np.prod(shape) <= SMALL else f"shape {shape}, {brief(array)}"


def _lines(graph: Graph, visit: Visit) -> list[str]:
    node = visit.node
    hook = ["A hook here is not run, and might change the gradient."] if node.hooks else []
    if type(node) is Leaf:
        return [*hook, f"backward adds this to its .grad: {_shown(visit.arriving['grad'])}"]
    lines = [f"at {describe(node.origin)}"] if node.origin else []
    start = "   (the output's derivative by itself)" if node is graph.root else ""
    lines += [f"arriving: {name} = {_shown(g)}{start}" for name, g in visit.arriving.items()]
    lines += [f"saved:    {name} = {_shown(x)}" for name, x in visit.saved.items()]
    for flow in visit.flows:
        lines += _flow_lines(graph.name(flow.to), flow)
    if isinstance(node, _Call) and not visit.flows:
        lines.append("Its backward returned None, so no gradient leaves.")
    return lines + hook


def _flow_lines(name: str, flow: Flow) -> list[str]:
    role = "" if name == flow.argument else f" (its {flow.argument})"
    lines = [f"to {name}{role}: {flow.formula}"]
    if flow.summed_from is not None:
        lines.append(
            f"    {name} was broadcast from {flow.to.shape} to {flow.summed_from}, "
            "so this is summed over the copies"
        )
    lines.append(f"    leaving: {_shown(flow.gradient)}")
    if flow.paths > 1:
        lines.append(f"    {flow.paths} paths into {name} add up to {_shown(flow.total)}")
    return lines


def explain(loss: Tensor, names: Names = None) -> Explanation:
    """What `loss.backward()` would do, step by step. It changes nothing, so call it beforehand.

    `names` is a module, or a dict from label to tensor. Without it, your variables' names are used.
    """
    graph = Graph("explain", loss, names, MOST_NODES)
    if loss.numel() != 1:
        raise RuntimeError(
            f"explain: backward starts from one number, but this has shape {tuple(loss.shape)}. "
            "Reduce it with sum() or mean()."
        )
    if any(node.spent for node in graph.nodes):
        raise RuntimeError(
            "explain: backward has already run and freed this graph's values. Call explain before "
            "backward, compute the loss again, or use backward(retain_graph=True)."
        )
    return Explanation(graph)
