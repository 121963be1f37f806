"""Recurrent layers and cells, as a learner should see them.

For speed, the engine packs a layer's inputs into one vector, runs all its steps as one op, and
unpacks the results. The tools show that as one op with several inputs and several results.
"""

from typing import Any

from ..core.graph import Node, Shortcut
from ..ops.cells import CELLS
from ..ops.recurrence import one_step, through_time
from .saved import plan_of, saved_by_name
from .text import counted

_EQUATIONS = {
    "RNN_TANH": ["h = tanh(from_input + from_hidden)"],
    "RNN_RELU": ["h = relu(from_input + from_hidden)"],
    "LSTM": [
        "i, f, g, o = the four quarters of from_input + from_hidden",
        "c = sigmoid(f) * c + sigmoid(i) * tanh(g)",
        "h = sigmoid(o) * tanh(c)",
    ],
    "GRU": [
        "r, z = sigmoid of the first two thirds of from_input + from_hidden",
        "n = tanh(the last third of from_input + r * the last third of from_hidden)",
        "h = z * h + (1 - z) * n",
    ],
}

# Each input's name, and what is sent to it.
_LAYER_INPUTS = [
    ("from_input", "each step's grad_from_input, in that step's rows"),
    ("weight", "the sum over the steps of grad_from_hidden.T @ h, with the h from before the step"),
    ("bias", "the sum over the steps of sum(grad_from_hidden, dim=0)"),
    ("first h", "the grad_h that the first step sends back"),
    ("first c", "the grad_c that the first step sends back"),
]
_CELL_INPUTS = [
    ("from_input", "the chain rule through the step below"),
    ("from_hidden", "the chain rule through the step below"),
    ("h", "what reaches it other than through from_hidden"),
    ("c", "sigmoid(f) times all that reaches the new c"),
]


def is_recurrent(node: Node) -> bool:
    """Whether the node is the op that runs the steps. Its only edge leads to the packing."""
    return node.label in (through_time.label, one_step.label) and type(node.edges) is not Shortcut


def is_result(node: Node) -> bool:
    """Whether the node unpacks one of such an op's results."""
    plan = plan_of(node)
    return plan is not None and plan.op.name == "unpack" and is_recurrent(node.edges[0])


def name_of(node: Node) -> str:
    """What to call either kind of node. Less is known once backward has freed the schedule."""
    if is_result(node):
        results = _results(node.edges[0]) if _schedule(node.edges[0]) else {}
        place = saved_by_name(node).get("place")
        return next((name for name in results if results[name] == place), "result")
    schedule = _schedule(node)
    kind = schedule.kind.lower().partition("_")[0] if schedule else "recurrent"
    return f"{kind}_through_time" if _is_layer(node) else f"{kind}_step"


def gradients_in(node: Node, packed: Any) -> dict[str, Any]:
    """The gradient of each result."""
    places = _results(node).items()
    return {f"grad_{name}": packed[span].reshape(shape) for name, (span, shape) in places}


def input_at(node: Node, position: int) -> tuple[str, str]:
    """An input's name, and the words for its gradient."""
    return (_LAYER_INPUTS if _is_layer(node) else _CELL_INPUTS)[position]


def meaning(node: Node) -> list[str]:
    """What the op computes, and how backward goes through it."""
    schedule = _schedule(node)
    equations = [f"    {line}" for line in _EQUATIONS[schedule.kind]]
    if not _is_layer(node):
        return ["The step is:", *equations]
    return [
        f"This is backpropagation through time, over {counted(len(schedule.steps), 'step')} of:",
        "    from_hidden = h @ weight.T + bias",
        *equations,
        "It goes from the last step to the first, and each adds to the gradient of the state "
        "before it.",
        "learn.derive writes every step out.",
    ]


def _is_layer(node: Node) -> bool:
    return node.label == through_time.label


def _schedule(node: Node) -> Any:
    """The op's `Schedule`, or None once backward has freed it."""
    return saved_by_name(node).get("plan")


def _results(node: Node) -> dict[str, Any]:
    """Where in the packed vector each result is that the layer or cell returns."""
    schedule = _schedule(node)
    places, count = schedule.results, CELLS[schedule.kind].states
    if not _is_layer(node):
        return dict(zip("hc", places[:count], strict=False))
    return {"every_h": places[0], **dict(zip(["last_h", "last_c"], places[-count:], strict=False))}
