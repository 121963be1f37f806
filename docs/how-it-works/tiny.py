"""The engine that the chapters build. To try it: python -i docs/how-it-works/tiny.py"""

import inspect
import itertools
import weakref

import numpy as np

# Chapter 2: the graph

now = itertools.count(1).__next__


class Node:
    def __init__(self, label, shape, edges):
        self.label = label  # The op that made the value.
        self.shape = shape  # The value's shape, which its gradient must have too.
        self.edges = edges  # For each input that needs a gradient: its name, and its node.
        self.time = now()


class Tensor:
    __array_ufunc__ = None  # In `array * tensor`, NumPy must leave the work to us.

    def __init__(self, array, node=None):
        self.array, self.node, self.grad = np.asarray(array, float), node, None

    @property
    def shape(self):
        return self.array.shape


def leaf(array):
    """A tensor whose gradient we want."""
    tensor = Tensor(array, Node("leaf", np.shape(array), {}))
    tensor.node.owner = weakref.ref(tensor)
    return tensor


# Chapter 3: ops and their rules


def raw(x):
    return x.array if isinstance(x, Tensor) else x


def parameter_names(function):
    return list(inspect.signature(function).parameters)


def op(label, forward, **rules):
    """Make a function that runs `forward`, and records a node if an input needs a gradient."""

    def call(*args):
        result = forward(*map(raw, args))
        if not any(isinstance(x, Tensor) for x in args):
            return result  # On plain arrays, an op just runs.
        inputs = dict(zip(parameter_names(forward), args, strict=True))
        edges = {name: x.node for name, x in inputs.items() if isinstance(x, Tensor) and x.node}
        if not edges:
            return Tensor(result)
        node = Node(label, np.shape(result), edges)
        values = {**inputs, "out": result, "shape": np.shape(raw(args[0]))}
        reads = [read for name in edges for read in parameter_names(rules[name])[1:]]
        node.rules, node.saved = rules, {read: raw(values[read]) for read in reads}
        return Tensor(result, node)

    return call


add = op("add", lambda x, y: x + y, x=lambda grad: grad, y=lambda grad: grad)
sub = op("sub", lambda x, y: x - y, x=lambda grad: grad, y=lambda grad: grad * -1)
mul = op("mul", lambda x, y: x * y, x=lambda grad, y: grad * y, y=lambda grad, x: grad * x)
tanh = op("tanh", lambda x: np.tanh(x), x=lambda grad, out: grad * (1 - out * out))

Tensor.__add__ = Tensor.__radd__ = add
Tensor.__mul__ = Tensor.__rmul__ = mul
Tensor.__sub__, Tensor.__rsub__ = sub, lambda y, x: sub(x, y)


# Chapter 4: the backward pass, with the changes to `send` from chapters 5 and 8


def send(node, grad):
    """Given the gradient of a node's result, yield each edge with its share."""
    saved = node.saved
    if isinstance(grad, Tensor):  # Put the saved arrays back in the graph.
        nodes = {**node.edges, "out": node}
        saved = {k: Tensor(x, nodes[k]) if k in nodes else x for k, x in saved.items()}
    for name, edge in node.edges.items():
        rule = node.rules[name]
        share = rule(grad, *[saved[read] for read in parameter_names(rule)[1:]])
        yield edge, share if share.shape == edge.shape else sum_to(share, edge.shape)


def propagate(root, grad):
    """Send `grad` back from the root, and return the gradient that reaches each leaf."""
    pending, leaves = {root: grad}, {}
    while pending:
        node = max(pending, key=lambda node: node.time)  # The youngest.
        grad = pending.pop(node)
        if not node.edges:
            leaves[node] = grad
            continue
        for edge, share in send(node, grad):
            pending[edge] = pending[edge] + share if edge in pending else share
    return leaves


def backward(loss):
    """Add the gradient of a scalar to the `.grad` of every leaf that it depends on."""
    for node, grad in propagate(loss.node, np.float64(1)).items():
        if (tensor := node.owner()) is not None:
            tensor.grad = np.array(grad) if tensor.grad is None else tensor.grad + grad


# Chapter 5: arrays and broadcasting


def summed(x, size):
    """Add up the elements that broadcasting from `size` made copies of each other."""
    x = x.sum(tuple(range(x.ndim - len(size))))  # The dims that were added in front.
    return x.sum(tuple(dim for dim, n in enumerate(size) if n == 1), keepdims=True)


sum_to = op("sum_to", summed, x=lambda grad, shape: broadcast(grad, shape))
broadcast = op("broadcast", lambda x, size: np.broadcast_to(x, size), x=lambda grad: grad)


def mean(x):
    return sum_to(x, ()) * (1 / raw(x).size)


transpose = op("transpose", lambda x: x.T, x=lambda grad: transpose(grad))
matmul = op(
    "matmul",
    lambda a, b: a @ b,
    a=lambda grad, b: matmul(grad, transpose(b)),
    b=lambda grad, a: matmul(transpose(a), grad),
)


# Chapter 6: views and in-place writes


def replaced(value, target, key):
    """A copy of `target`, with `value` at `key`."""
    result = np.array(target)
    result[key] = value
    return result


put = op(
    "put",
    replaced,
    value=lambda grad, key: take(grad, key),
    target=lambda grad, key: put(0, grad, key),
)
take = op("take", lambda x, key: x[key], x=lambda grad, key, shape: put(grad, np.zeros(shape), key))


class View(Tensor):
    """`parent[key]`, taken afresh at each use, so that it shows whatever was written since."""

    def __init__(self, parent, key):
        self.parent, self.key = parent, key
        _ = self.array  # A bad key should fail now, and not at the first use.

    array = property(lambda self: self.parent.array[self.key])
    node = property(lambda self: take(self.parent, self.key).node)


def assign(target, key, value):
    """`target[key] = value`"""
    changed = put(value, target, key)
    while isinstance(target, View):  # Carry the change up to the root.
        changed, target = put(changed, target.parent, target.key), target.parent
    if target.node and not target.node.edges:
        raise RuntimeError("A leaf cannot be changed in place.")
    target.array, target.node = changed.array, changed.node


Tensor.__getitem__, Tensor.__setitem__ = lambda x, key: View(x, key), assign


# Chapter 7: training a network


class Module:
    def __call__(self, x):
        return self.forward(x)

    def parameters(self):
        for member in vars(self).values():
            if isinstance(member, Module):
                yield from member.parameters()
            elif isinstance(member, Tensor) and member.node:
                yield member


class Linear(Module):
    def __init__(self, inputs, outputs, random):
        bound = inputs**-0.5
        self.weight = leaf(random.uniform(-bound, bound, (outputs, inputs)))
        self.bias = leaf(random.uniform(-bound, bound, outputs))

    def forward(self, x):
        return matmul(x, transpose(self.weight)) + self.bias


def mse_loss(prediction, target):
    error = prediction - target
    return mean(error * error)


def sgd_step(parameters, lr):
    """Move each parameter against its gradient, and clear the gradient."""
    for parameter in parameters:
        parameter.array = parameter.array - lr * parameter.grad
        parameter.grad = None


# Chapter 8: higher orders


def gradient(output, x):
    """The gradient of a scalar with respect to the leaf `x`, as a tensor in the graph."""
    found = propagate(output.node, Tensor(1)) if output.node else {}
    return found.get(x.node, Tensor(np.zeros(x.shape)))
