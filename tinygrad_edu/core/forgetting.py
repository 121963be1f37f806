"""Dropping old graphs, so that a list of every step's loss does not hold every step's graph.

Backward frees a graph's arrays but leaves its nodes, so that it can still be looked at. Once it is
no longer among the latest few, its spent nodes are wired straight to its leaves. No backward pass
could have got through them anyway.
"""

import weakref
from collections import deque

from .graph import Leaf, Node, Shortcut, topological_order

GRAPHS_REMEMBERED = 32
_MOST_LOSSES = 16  # How far below the root to look for scalars that the user may keep.

_latest: deque[list[weakref.ref[Node]]] = deque()


def remember(root: Node) -> None:
    """Note a graph that backward has just freed, and forget the oldest."""
    losses = [weakref.ref(root)]
    for edge in root.edges:
        if not edge.shape:  # In `(loss / 4).backward()`, it is `loss` that the user keeps.
            losses = _scalars_below(root)
            break
    _latest.append(losses)
    if len(_latest) > GRAPHS_REMEMBERED:
        for reference in _latest.popleft():
            if (kept := reference()) is not None:
                _forget(kept)


def _scalars_below(root: Node) -> list[weakref.ref[Node]]:
    found = [root]
    for node in found:
        found += [edge for edge in node.edges[:_MOST_LOSSES] if not edge.shape]
        del found[_MOST_LOSSES:]
    return list(map(weakref.ref, found))


def _forget(root: Node) -> None:
    seen, stack = {root}, [root]
    while stack:
        node = stack.pop()
        if node.spent:
            node.edges = Shortcut(x for x in topological_order([node]) if type(x) is Leaf)
        else:
            stack += [edge for edge in node.edges if edge not in seen]
            seen.update(node.edges)
