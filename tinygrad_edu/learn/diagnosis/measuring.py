"""Reading a network's state off its graph: the values that the nodes have saved for backward."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...core.graph import Leaf, Node, topological_order
from ...core.tensor import Tensor
from ...nn import Parameter
from ...watching import Origin
from ..saved import plan_of, saved_by_name
from .samples import Activation, Layer, Sample, count_equal_units, rms
from .tracking import Tracked, Tracker

_PRODUCTS = ("linear", "matmul", "convolve", "convolve_transposed")  # A unit sums many inputs.
_LOOKUPS = ("embedding", "take", "index_select")
_VIEWS = ("view", "permute", "pick", "broadcast", "copy", "cast")
_ACTIVATIONS = {"relu": "ReLU", "at_least": "ReLU", "tanh": "tanh", "sigmoid": "sigmoid"}
_ACTIVATIONS["lstm_gates"] = "tanh"
_SQUASHES_AGAIN = {
    "log_softmax": "softmax",  # The first half of cross_entropy.
    "nll_loss": "softmax",
    "binary_cross_entropy_with_logits": "sigmoid",
}

_MOST_VALUES = 1 << 16  # Of a larger activation, the first rows are enough.
_MOST_REPEATS = 4  # A recurrent loop repeats its activation. This many of its steps are read.
_FLAT = 0.98  # Beyond this share of its range, a tanh or sigmoid keeps under 4% of its slope.
_BCE_FLOOR = 1e-12  # BCE divides by a sigmoid's slope, and so makes up for it, down to this.


class _Use(NamedTuple):
    """How a layer's op uses its weight."""

    weight: Tracked
    entering: str  # The name under which it saved its input.
    unit_dim: int  # In the weight,
    result_dim: int  # and in the result.


def leaves_of(nodes: list[Node]) -> dict[Node, Tensor]:
    pairs = ((node, node.variable) for node in nodes if type(node) is Leaf)
    return {node: x for node, x in pairs if isinstance(x, Tensor)}


class Reader:
    """Measures one graph, before backward frees it."""

    def __init__(self, root: Node, tracker: Tracker) -> None:
        self.nodes = topological_order([root])
        self.ops = {node: plan.op.name for node in self.nodes if (plan := plan_of(node))}
        tensors = leaves_of(self.nodes)
        tracker.track(tensors.values())
        self.tensors = tensors
        self.leaves = {node: entry for node, x in tensors.items() if (entry := tracker.get(x))}
        candidates = (node for node, op in self.ops.items() if op in _PRODUCTS or op in _LOOKUPS)
        self.uses = {node: use for node in candidates if (use := self._use(node))}
        self.hidden: set[Node] = set()  # The nodes that lead to a layer.
        for node in reversed(self.nodes):
            if node in self.uses or node in self.hidden:
                self.hidden.update(node.edges)

    @np.errstate(all="ignore")
    def sample(self, step: int, loss: float) -> Sample:
        layers, before = self._layers()
        layers = layers or list(self._plain_parameters())
        scale = layers[0].activation if layers else math.nan
        return Sample(
            step,
            loss,
            self._terms(),
            layers,
            self._activations(before),
            scale,
            self._target_scale(),
            list(self._squashed_twice()),
        )

    def _terms(self) -> int:
        node = self.nodes[-1]
        while node.edges and not node.shape:
            if self.ops.get(node) in ("pick", "take", "gather"):
                break
            node = node.edges[0]
        return math.prod(node.shape)

    def _source(self, node: Node) -> tuple[Node, bool]:
        """The value that a node is a view of, and whether that has been transposed."""
        transposed = False
        while (op := self.ops.get(node)) in _VIEWS:
            node, transposed = node.edges[0], transposed != (op == "permute")
        return node, transposed

    def _use(self, node: Node) -> _Use | None:
        op, edges = self.ops[node], dict(zip(node.memory[0].tracked, node.edges, strict=True))
        found = {}  # The arguments that could be the weight, by position.
        for at in (0,) if op in _LOOKUPS else (1, 0) if op == "matmul" else (1,):
            leaf, transposed = self._source(edges[at]) if at in edges else (node, False)
            if leaf in self.leaves and len(leaf.shape) >= (2 if op in _LOOKUPS else 1):
                found[at] = leaf, transposed
        if not found:
            return None
        # An input may require grad too. Failing other signs, take `x @ w` over `w @ x`.
        at = max(found, key=lambda at: self._is_trained(found[at][0]))
        weight, transposed = self.leaves[found[at][0]], found[at][1]
        if op == "matmul":
            return _Use(weight, "ba"[at], at ^ transposed, -1 if at else -2)
        if op == "convolve_transposed":
            return _Use(weight, "y", 1, 1)
        return _Use(weight, "x", int(transposed), 1 if op == "convolve" else -1)

    def _is_trained(self, leaf: Node) -> bool:
        return isinstance(self.tensors[leaf], Parameter) or self.leaves[leaf].updates > 0

    def _layers(self) -> tuple[list[Layer], dict[Node, _Use]]:
        """Each weight at its first use, and for each node the latest layer that it comes from."""
        layers: dict[Tracked, Layer] = {}
        latest: dict[Node, tuple[int, int, _Use]] = {}  # That layer's depth and time, and its use.
        for node in self.nodes:
            earlier = [latest[edge] for edge in node.edges if edge in latest]
            if use := self.uses.get(node):
                depth = max(earlier)[0] if earlier else 0
                if use.weight not in layers:
                    layers[use.weight] = self._layer(node, use, depth + 1)
                latest[node] = max(depth, layers[use.weight].depth), node.time, use
            elif earlier:
                latest[node] = max(earlier)
        return list(layers.values()), {node: use for node, (*_, use) in latest.items()}

    def _layer(self, node: Node, use: _Use, depth: int) -> Layer:
        weight = use.weight.tensor()._array  # type: ignore[union-attr]
        layer = Layer(use.weight, node.origin, rms(weight), updates=use.weight.updates)
        layer.hidden = node in self.hidden
        if self.ops[node] in _PRODUCTS and weight.size:
            entering = saved_by_name(node).get(use.entering)
            layer.activation = math.nan if entering is None else rms(_first_rows(entering))
            units = weight.shape[use.unit_dim] if weight.ndim > 1 else 1
            layer.gain = layer.size * math.sqrt(weight.size / units)
            layer.depth, layer.unit_dim = depth, use.unit_dim
            layer.equal_units = count_equal_units(weight, use.unit_dim) if units > 1 else 0
        return layer

    def _plain_parameters(self) -> Iterator[Layer]:
        """For a model with no layers, such as `w * x + b`, every leaf stands for one."""
        entering: dict[Node, float] = {}
        for node in (node for node, op in self.ops.items() if op == "mul" and len(node.edges) == 1):
            for x in saved_by_name(node).values():
                entering.setdefault(node.edges[0], rms(x) if np.ndim(x) else math.nan)
        scale = max((x for n, x in entering.items() if n in self.leaves and x >= 0), default=0)
        for leaf, entry in self.leaves.items():
            yield Layer(entry, None, rms(self.tensors[leaf]._array), scale or math.nan)

    def biases_and_scales(self) -> Iterator[Tracked]:
        """The leaves that every row of a batch is shifted or scaled by. An input is not such."""
        for node in (node for node, op in self.ops.items() if op in ("add", "mul")):
            for leaf in (edge for edge in node.edges if edge in self.leaves):
                one_row = len(leaf.shape) < 2 or leaf.shape[0] == 1
                if one_row and leaf.shape != node.shape:
                    yield self.leaves[leaf]

    def _activations(self, before: dict[Node, _Use]) -> dict[tuple[Any, ...], Activation]:
        groups: dict[tuple[Any, ...], list[Node]] = defaultdict(list)
        for node, op in self.ops.items():
            if op in _ACTIVATIONS and node in before and node.shape and 0 not in node.shape:
                use = before[node]
                dim = use.result_dim % len(node.shape)
                groups[op, use.weight.name, node.origin, node.shape[dim]].append(node)
        found = {}
        for key, nodes in groups.items():
            spread = nodes[:: -math.ceil(len(nodes) / _MOST_REPEATS)]
            hidden = not self.hidden.isdisjoint(nodes)
            activation = Activation(_ACTIVATIONS[key[0]], nodes[0].origin, key[1], hidden)
            if activation.op == "ReLU":
                _read_relu(activation, spread, before[nodes[0]].result_dim)
            else:
                self._read_squashing(activation, spread)
            found[key] = activation
        return found

    def _read_squashing(self, activation: Activation, nodes: list[Node]) -> None:
        for node in nodes:
            out = _first_rows(saved_by_name(node)["out"])
            if self.ops[node] == "lstm_gates":
                out = np.split(out, 4, axis=1)[2]  # The candidate. A gate is meant to shut.
            flat = np.abs(out if activation.op == "tanh" else 2 * out - 1) > _FLAT
            activation.flat += np.count_nonzero(flat) / flat.size / len(nodes)
            if not activation.hidden and flat.any():
                activation.starved += self._starved(activation, node, out, flat) / len(nodes)

    def _starved(self, activation: Activation, node: Node, out: Any, flat: Any) -> float:
        """The share of outputs that are flat and wrong, going by the loss that they enter."""
        for user, op in reversed(self.ops.items()):
            if user is node:
                break
            is_loss = op in ("binary_cross_entropy", "mse_loss")
            if is_loss and self._source(user.edges[0]) == (node, False):
                target = saved_by_name(user).get("target")
                if target is not None and np.size(target) == math.prod(node.shape):
                    activation.loss = op
                    if op == "binary_cross_entropy":
                        flat = out * (1 - out) < _BCE_FLOOR
                    wrong = np.abs(np.reshape(target, node.shape)[: len(out)] - out) > 0.5
                    return float(np.count_nonzero(flat & wrong) / flat.size)
        return 0.0

    def _target_scale(self) -> float:
        losses = [node for node, op in self.ops.items() if op == "mse_loss"]
        return rms(np.asarray(saved_by_name(losses[-1]).get("target", 0.0))) if losses else 0.0

    def _squashed_twice(self) -> Iterator[tuple[str, str, Origin | None]]:
        """Each softmax or sigmoid that feeds a loss which expects to do that itself."""
        for node, op in self.ops.items():
            if op in _SQUASHES_AGAIN:
                source = node.edges[0]
                while self.ops.get(source) in (*_VIEWS, "cat", "stack", "take"):
                    source = source.edges[-1]
                if self.ops.get(source) == _SQUASHES_AGAIN[op]:
                    yield _SQUASHES_AGAIN[op], op, source.origin


def _read_relu(activation: Activation, nodes: list[Node], dim: int) -> None:
    for saved in map(saved_by_name, nodes):
        if "out" not in saved and not ("x" in saved and np.array_equal(saved.get("limit", 1), 0)):
            return  # A clamp is a ReLU only at 0.
        values = saved["out"] if "out" in saved else saved["x"]
        units = dim % values.ndim
        values = _first_rows(values) if units else values
        fired = ~(values <= 0).all(tuple(d for d in range(values.ndim) if d != units))
        activation.active = fired if activation.active is None else fired | activation.active
        activation.rows += values.size // fired.size


def _first_rows(array: Any) -> Any:
    if array.size <= _MOST_VALUES:
        return array
    return array[: max(1, _MOST_VALUES * len(array) // array.size)]
