"""Checking values as an op, so that the check is part of whatever records a computation."""

from ..core.graph import Array
from ..core.op import op


@op()
def ensure(holds: Array, complaint: str) -> Array:
    """Raise a ValueError unless every element is true."""
    if not holds.all():
        raise ValueError(complaint)
    return holds.all()


@ensure.on_error
def _(holds: Array, complaint: str) -> ValueError:
    return ValueError(f"{complaint} Wrong: {holds.size - holds.sum()} of {holds.size}.")
