"""Choosing the boxes of a picture: a large graph is folded by module, and then cut."""

import heapq
from collections.abc import Iterable
from typing import TypeAlias

from ..core.graph import Node, Shortcut
from .graphs import MOST_INPUTS, Graph, inputs_of

Path: TypeAlias = tuple[str, ...]  # A module, as in ("encoder", "layers", "0").
Box: TypeAlias = Node | Path

FOLD_ABOVE, MOST_BOXES = 60, 120
_MOST_ARROWS = 240  # Graphviz takes long over a tangle.


class Boxes:
    """`members` has the nodes in each box that is shown, and `sources` the boxes that feed it.

    Boxes and nodes are in the order of the backward pass.
    """

    def __init__(self, graph: Graph) -> None:
        self._folded = _folded(graph)
        members: dict[Box, list[Node]] = {}
        for node in graph.nodes:
            members.setdefault(self.of(node), []).append(node)
        self.sources: dict[Box, list[Box]] = {}
        self._choose(self.of(graph.root), members)
        self.members = {box: nodes for box, nodes in members.items() if box in self.sources}
        self.notes = self._notes(graph)

    def of(self, node: Box) -> Box:
        return self._folded.get(node, node) if isinstance(node, Node) else node

    def _choose(self, root: Box, members: dict[Box, list[Node]]) -> None:
        """Work back from the output. A leaf goes in as soon as a box that uses it does."""
        order = {
            box: i if _has_inputs(nodes) else -i for i, (box, nodes) in enumerate(members.items())
        }
        seen, queue, arrows = {root}, [(0, root)], 0
        while queue and len(self.sources) < MOST_BOXES and arrows < _MOST_ARROWS:
            box = heapq.heappop(queue)[1]
            feeding = (self.of(edge) for node in members[box] for edge in inputs_of(node))
            self.sources[box] = [source for source in dict.fromkeys(feeding) if source != box]
            for source in self.sources[box][:MOST_INPUTS]:
                if source in members and source not in seen:
                    seen.add(source)
                    heapq.heappush(queue, (order[source], source))
            arrows += sum(source in seen for source in self.sources[box])

    def _notes(self, graph: Graph) -> list[str]:
        notes, count = [], sum(map(len, self.members.values()))
        if self._folded:
            notes.append("The graph is folded by module, going by where parameters are used.")
        if graph.cut or count < len(graph.nodes):
            total = f"{'over ' * graph.cut}{len(graph.nodes):,}"
            notes.append(f"The picture is cut: it shows {count:,} of {total} nodes.")
        if any(type(node.edges) is Shortcut for node in graph.ops):
            notes.append("This graph is from many steps ago, and only its ends are still known.")
        return notes


def _has_inputs(nodes: list[Node]) -> bool:
    return bool(inputs_of(nodes[0]))


def _folded(graph: Graph) -> dict[Node, Path]:
    """The module that hides each node, folding no more than it takes to make the picture small."""
    if len(graph.nodes) <= FOLD_ABOVE:
        return {}
    between = _between(graph)
    folded: dict[Node, Path] = {}
    for depth in range(max([1, *map(len, graph.modules.values())]), 0, -1):
        folded = {node: a[:depth] for node, (a, b) in between.items() if a[:depth] == b[:depth]}
        if len(graph.nodes) - len(folded) + len(set(folded.values())) <= FOLD_ABOVE:
            break
    return folded


def _between(graph: Graph) -> dict[Node, tuple[Path, Path]]:
    """For each node, the modules whose parameters were used last before it and first after it."""
    users = {
        node: path
        for node in graph.ops
        for path in [graph.modules[x] for x in inputs_of(node) if x in graph.modules][:1]
    }
    before, after = _latest(reversed(graph.ops), users), _latest(graph.ops, users)
    between = {x: (graph.modules[x],) * 2 for x in graph.leaves if x in graph.modules}
    for node in graph.ops[1:]:  # The output always has a box of its own.
        sides = [side[node] for side in (before, after) if node in side]
        # One call in the user's code may run many ops, of which only some use parameters.
        same_call = [x for x in sides if node.origin and x.origin == node.origin]
        if len(same_call) == 1:
            sides = same_call * 2
        if len(sides) == 2:
            between[node] = users[sides[0]], users[sides[1]]
    return between


def _latest(ops: Iterable[Node], users: dict[Node, Path]) -> dict[Node, Node]:
    """For each op, the latest of `users` up to and including it."""
    found, latest = {}, None
    for node in ops:
        latest = node if node in users else latest
        if latest is not None:
            found[node] = latest
    return found
