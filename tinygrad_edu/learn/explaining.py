"""`explain`: the backward pass, step by step, in words and formulas."""

import dataclasses
import html
import os
import string
from importlib import resources
from pathlib import Path

from ..autograd.function import OutputNode
from ..core.graph import Leaf, Node
from ..core.tensor import Tensor
from ..watching import describe
from . import recurrent
from .drawing import Sketch
from .folding import Boxes
from .formulas import MEANINGS
from .graphs import MOST_INPUTS, MOST_OPS, Graph, Names, call_of, inputs_of, op_name
from .replay import Flow, Visit, replay
from .saved import plan_of
from .text import counted, printable, shown

MOST_STEPS = 400  # Of ops, and again of leaves.

# These rules sum over the copies themselves, where others leave it to the engine.
_SUMMING = {("linear", "bias"), ("convolve", "bias"), ("convolve_transposed", "bias")}
_SUMMING |= {("rescale", "scale"), ("rescale_and_shift", "scale")}
_UNFAMILIAR = (
    "centre",
    "inverse_spread",
    "lstm_gates",
)  # Parts of PyTorch's layers.


@dataclasses.dataclass
class Step:
    """One node's turn in the backward pass."""

    title: str
    lines: list[str]
    box: str  # The id of its box in the picture, or "" if that was cut.
    targets: list[str]  # Those of the boxes that it sends gradients to.

    def __str__(self) -> str:
        return "\n".join([self.title, *(f"  {line}" for line in self.lines)])


class Explanation:
    """Prints as text, steps back and forth in a notebook, and can be saved as a page that does."""

    def __init__(self, graph: Graph) -> None:
        sketch = Sketch(graph, Boxes(graph), {})
        self._picture = sketch.picture([], sideways=False)
        self.steps: list[Step] = []
        self.notes = _notes(graph)
        told = {*graph.ops[:MOST_STEPS], *graph.leaves[:MOST_STEPS]}
        for visit in replay(graph, MOST_STEPS):
            if visit.node in told:
                title = f"Step {len(self.steps) + 1}: {_title(graph, visit.node)}"
                nodes = [visit.node, *inputs_of(visit.node)[:MOST_INPUTS]]
                box, *targets = (sketch.ids.get(sketch.boxes.of(node), "") for node in nodes)
                self.steps.append(Step(title, _lines(graph, visit), box, targets))

    def __repr__(self) -> str:
        return "\n\n".join([*map(str, self.steps), *self.notes])

    @property
    def html(self) -> str:
        """One self-contained page."""
        template = (resources.files("tinygrad_edu.learn") / "page.html").read_text("utf-8")
        return string.Template(template).substitute(
            picture=self._picture.svg,
            steps="\n".join(map(_section, self.steps)),
            notes=html.escape(" ".join(self.notes)),
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page as .html, or the text as .txt."""
        kind = Path(path).suffix.lower()
        if kind not in (".html", ".txt"):
            raise ValueError(f"save: the file's name must end in .html or .txt: {path}")
        Path(path).write_text(self.html if kind == ".html" else f"{self}\n", "utf-8")

    def _repr_html_(self) -> str | None:
        try:
            page = html.escape(self.html)
        except ImportError:
            return None  # The notebook then shows the text.
        style = "width: 100%; height: 560px; border: 1px solid #ccc"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


def _section(step: Step) -> str:
    text = "".join(f"<span>{html.escape(line)}\n</span>" for line in step.lines)
    return (
        f'<section data-box="{step.box}" data-to="{" ".join(step.targets)}" hidden>'
        f"<h2>{html.escape(step.title)}</h2><pre>{text}</pre></section>"
    )


def _notes(graph: Graph) -> list[str]:
    notes = []
    if len(graph.ops) > MOST_STEPS:
        total = f"{'over ' * graph.cut}{len(graph.ops):,}"
        notes.append(f"The steps are cut: only the first {MOST_STEPS} of {total} ops are told.")
    if len(graph.leaves) > MOST_STEPS:
        notes.append(
            f"The steps are cut: only {MOST_STEPS} of {len(graph.leaves):,} leaves are told."
        )
    if any(node.origin is None for node in graph.ops[:MOST_STEPS]):
        notes.append(
            "Some lines are unknown, because those ops ran before `learn` was imported. Compute "
            "the loss again to see them."
        )
    return notes


def _title(graph: Graph, node: Node) -> str:
    return f"{graph.name(node)}, a leaf" if type(node) is Leaf else graph.title(node)


def _lines(graph: Graph, visit: Visit) -> list[str]:
    node = visit.node
    hook = ["A hook here is not run, and might change the gradient."] if node.hooks else []
    if type(node) is Leaf:
        return [f"{_fate(graph, node)}: {shown(visit.arriving['grad'])}", *hook]
    lines = [f"at {printable(describe(node.origin))}"] if node.origin else []
    start = "   (the output's derivative by itself)" if node is graph.root else ""
    lines += [f"arriving: {name} = {shown(g)}{start}" for name, g in visit.arriving.items()]
    lines += [f"saved:    {printable(name)} = {shown(x)}" for name, x in visit.saved.items()]
    for flow in visit.flows:
        lines += _flow_lines(graph, node, flow)
    own = [MEANINGS[op_name(node)]] if op_name(node) in _UNFAMILIAR and plan_of(node) else []
    return lines + _other_inputs(graph, visit) + own + visit.meanings + hook


def _fate(graph: Graph, leaf: Node) -> str:
    if graph.cut:
        return f"only a part of its gradient, that from the last {MOST_OPS:,} ops"
    if leaf not in graph.tensors:
        return "its tensor is gone or frozen, so backward drops this"
    return "backward adds this to its .grad"


def _flow_lines(graph: Graph, node: Node, flow: Flow) -> list[str]:
    name, plan = graph.name(flow.to), plan_of(node)
    role = "" if name == flow.argument else f" (its {flow.argument})"
    lines = [f"to {name}{role}: {printable(flow.formula)}"]
    if call_of(node) and "<values" in flow.formula:
        lines.append(f"    <values> were made in {op_name(node)}.backward without tensor ops")
    broadcast = f"    {name} was broadcast from {flow.to.shape} to"
    if flow.shape != flow.to.shape:
        lines.append(f"{broadcast} {flow.shape}, so this is summed over the copies")
    elif plan and (plan.op.name, flow.argument) in _SUMMING and flow.shape != node.shape:
        lines.append(f"{broadcast} {node.shape}, which is why the copies are summed")
    lines.append(f"    leaving: {shown(flow.gradient)}")
    if flow.paths > 1:
        lines.append(f"    {flow.paths} paths into {name} add up to {shown(flow.total)}")
    return lines


def _other_inputs(graph: Graph, visit: Visit) -> list[str]:
    """About the inputs that no flow goes to."""
    node, inputs = visit.node, inputs_of(visit.node)
    if isinstance(node, OutputNode) and not call_of(node):
        return [f"to {graph.name(inputs[0])}: this is its grad{node.number}"]
    if recurrent.is_result(node):
        return [f"to {graph.name(inputs[0])}: this is its grad_{op_name(node)}"]
    if len(inputs) > MOST_INPUTS:
        return [f"and so on, for {counted(len(inputs) - len(visit.flows), 'more input')}"]
    reached = {flow.to for flow in visit.flows}
    return [f"to {graph.name(x)}: None, so nothing leaves" for x in inputs if x not in reached]


def explain(loss: Tensor, names: Names = None) -> Explanation:
    """What `loss.backward()` would do, step by step. It changes nothing, so call it beforehand.

    `names` is a module, or a dict from label to tensor. Without it, your variables' names are used.
    """
    graph = Graph("explain", loss, names)
    if loss.numel() != 1:
        raise RuntimeError(
            f"explain: backward starts from one number, but this has shape {tuple(loss.shape)}. "
            "Reduce it with sum() or mean()."
        )
    if graph.spent:
        raise RuntimeError(
            "explain: backward has already run and freed this graph's values. Call explain before "
            "backward, compute the loss again, or use backward(retain_graph=True)."
        )
    return Explanation(graph)
