"""Reading a network's state off its graph, just before and after one backward pass."""

import dataclasses
import math
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from ..core.graph import Leaf, Node, topological_order
from ..core.tensor import Tensor
from ..watching import Origin
from .graphs import plan_of

_MATRIX_OPS = ("linear", "matmul", "convolve")  # Those whose weight sums many inputs.
_MOST_VALUES = 1 << 16  # Of a larger activation, the first rows are enough.
Key = tuple[Any, ...]


@dataclasses.dataclass
class Layer:
    """A weight with at least two dims, at one step."""

    key: int
    origin: Origin | None
    hidden: bool  # Whether another layer comes after it.
    sums_inputs: bool
    activation: float  # The root mean square of what enters it,
    size: float  # of the weight,
    gradient: float = math.nan  # of its gradient,
    update: float = math.nan  # and of its next change, as a share of the weight.
    gain: float = 1  # About how much larger it makes its input.
    identical_units: int = 0


@dataclasses.dataclass
class Activation:
    """A ReLU, tanh or sigmoid at one step."""

    op: str
    origin: Origin | None
    after: int | None  # The key of the layer before it.
    hidden: bool
    rows: int
    active: Any = None  # For a ReLU, which units fired at all.
    flat: float = 0  # For the others, the share of values where the slope is almost zero,
    starved: float = 0  # and the share that is also wrong, according to the loss that follows.
    loss: str = ""


@dataclasses.dataclass
class Sample:
    step: int
    loss: float
    layers: list[Layer]
    activations: dict[Key, Activation]
    input_scale: float
    target_scale: float
    squashed_twice: list[tuple[str, str, Origin | None]]


def rms(array: Any) -> float:
    if not array.size:
        return 0.0
    squares = float(np.vdot(array, array))
    if not 1e-30 < squares < math.inf:  # Squaring has overflowed or underflowed.
        squares = float(np.square(array, dtype=np.float64).sum())
    return math.sqrt(squares / array.size)


class Reader:
    """Measures one graph."""

    def __init__(self, root: Node) -> None:
        self.nodes = topological_order([root])
        self.users: dict[Node, list[Node]] = defaultdict(list)
        for node in self.nodes:
            for edge in node.edges:
                self.users[edge].append(node)
        leaves = [(node, node.owner and node.owner()) for node in self.nodes if type(node) is Leaf]
        self.leaves = {node: x for node, x in leaves if isinstance(x, Tensor)}

    def sample(self, step: int, loss: float) -> tuple[Sample, list[Tensor]]:
        """The measurements, and each layer's weight."""
        uses = [(self._first_user(leaf), leaf) for leaf in self.leaves if len(leaf.shape) > 1]
        layers = sorted(
            ((user, leaf) for user, leaf in uses if user and self._is_weight(leaf, user)),
            key=lambda pair: pair[0].time,
        )
        times = {user.time: id(self.leaves[leaf]) for user, leaf in layers}
        last = max(times, default=0)
        measured = [self._layer(user, leaf, user.time < last) for user, leaf in layers]
        scale = next((layer.activation for layer in measured[:1] if layer.sums_inputs), 0.0)
        activations, mistakes = self._activations(times, last), self._squashed_twice()
        sample = Sample(step, loss, measured, activations, scale, self._target_scale(), mistakes)
        return sample, [self.leaves[leaf] for _, leaf in layers]

    def _first_user(self, node: Node) -> Node | None:
        """The first op to compute with a value, looking past views of it."""
        while users := self.users[node]:
            node = users[0]
            if not _is_view(node):
                return node
        return None

    def _is_weight(self, leaf: Node, user: Node) -> bool:
        plan = plan_of(user)
        if plan is None or plan.op.name not in (*_MATRIX_OPS, "embedding", "take"):
            return False
        # The input of a linear layer may require grad too.
        is_input = plan.op.name in ("linear", "convolve") and plan.given[0] == "g"
        return not (is_input and _source(user.edges[0]) is leaf)

    def _layer(self, user: Node, leaf: Node, hidden: bool) -> Layer:
        tensor, name = self.leaves[leaf], _name(user)
        weight = tensor._array
        saved = [x for x in _saved(user).values() if isinstance(x, np.ndarray)]
        inputs = [x for x in saved if x.dtype.kind == "f" and not np.may_share_memory(x, weight)]
        entering = rms(inputs[0][: _rows(inputs[0])]) if inputs else math.nan
        layer = Layer(id(tensor), user.origin, hidden, name in _MATRIX_OPS, entering, rms(weight))
        if layer.sums_inputs and weight.size:
            by_columns = name == "matmul" and user.edges[-1] is leaf and "a" in _saved(user)
            units = weight.T if by_columns else weight
            layer.gain = layer.size * math.sqrt(units[0].size)
            if len(units) > 1 and units.flat[0] == units[-1].flat[0] and (units == units[0]).all():
                layer.identical_units = len(units)
        return layer

    def _activations(self, layers: dict[int, int], last: int) -> dict[Key, Activation]:
        found, seen, after = {}, Counter[Key](), None
        for node in self.nodes:
            after, name = layers.get(node.time, after), _name(node)
            if name in ("relu", "tanh", "sigmoid") and node.shape and 0 not in node.shape:
                place = name, after, node.shape[1:2] if len(node.shape) != 3 else ()
                seen[place] += 1
                if seen[place] <= 4:  # A recurrent loop repeats itself.
                    found[*place, seen[place]] = self._activation(
                        node, name, after, node.time < last
                    )
        return found

    def _activation(self, node: Node, name: str, after: int | None, hidden: bool) -> Activation:
        whole = _saved(node)["out"]
        out = whole[: _rows(whole)]
        result = Activation(name, node.origin, after, hidden, len(out))
        if name == "relu":
            if out.ndim > 1:
                units = 1 if out.ndim > 3 else out.ndim - 1  # Channels, or the last dim.
                others = tuple(d for d in range(out.ndim) if d != units)
                result.active, result.rows = (out != 0).any(others), out.size // out.shape[units]
            return result
        flat = np.abs(out if name == "tanh" else 2 * out - 1) > 0.99
        result.flat = np.count_nonzero(flat) / flat.size
        user = None if hidden else self._first_user(node)
        target = _saved(user).get("target") if user else None
        if user and result.flat and np.size(target) == whole.size:
            result.loss = _name(user)
            if result.loss == "binary_cross_entropy":  # Its slope makes up for all but the last.
                flat = out * (1 - out) < 1e-12
            wrong = np.abs(np.reshape(target, whole.shape)[: len(out)] - out) > 0.5
            result.starved = np.count_nonzero(flat & wrong) / flat.size
        return result

    def _target_scale(self) -> float:
        targets = [_saved(node).get("target") for node in self.nodes[-8:]]
        return max((rms(x) for x in targets if x is not None and x.dtype.kind == "f"), default=0)

    def _squashed_twice(self) -> list[tuple[str, str, Origin | None]]:
        """Each softmax or sigmoid that feeds a loss which expects to do that itself."""
        found = []
        for node in self.nodes:
            if (name := _name(node)) in _EXPECTS_LOGITS:
                source = _source(node.edges[0])
                if _name(source) == _EXPECTS_LOGITS[name]:
                    found.append((_name(source), name, source.origin))
        return found


_EXPECTS_LOGITS = {
    "log_softmax": "softmax",
    "cross_entropy": "softmax",
    "nll_loss": "softmax",
    "binary_cross_entropy_with_logits": "sigmoid",
}


def _rows(array: Any) -> int:
    return max(1, _MOST_VALUES * len(array) // max(array.size, 1))


def _name(node: Node) -> str:
    plan = plan_of(node)
    return plan.op.name if plan else ""


def _saved(node: Node) -> dict[str, Any]:
    plan = plan_of(node)
    return plan.named(node.memory[1]) if plan else {}


def _is_view(node: Node) -> bool:
    return _name(node) in ("view", "permute", "pick", "broadcast", "copy", "cast")


def _source(node: Node) -> Node:
    while _is_view(node):
        node = node.edges[0]
    return node
