"""The autograd engine. Read it in this order:

tensor      an array, and the node of the graph that made it
graph       the nodes
op          a forward function with its derivatives
record      calling an op adds a node, which saves what the derivatives will read
backward    the chain rule, from the last node to the first
start       what `loss.backward()` does before that
modes       switching the recording off

That is all of autograd. The rest lets it behave as PyTorch does, and safely:

dtypes, promotion   element types, and the type of a mixed result
primitives          the few ops that the engine itself needs
storage             noticing that a saved array has changed
views, writes       shared memory and in-place changes
forgetting, errors  dropping old graphs, and saying what went wrong
"""
