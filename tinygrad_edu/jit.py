"""There is no TorchScript. Code that is merely marked up for it runs as the Python that it is."""

from types import FunctionType
from typing import Any, Final as Final

from .devices import no

is_scripting = is_tracing = no


def script(obj: Any) -> Any:
    """The function itself. A module is refused, as it would be scripted in order to be saved."""
    if not isinstance(obj, FunctionType):
        raise NotImplementedError(
            "jit.script: tinygrad_edu has no TorchScript. Call the model as it is, and keep it "
            "with save(model.state_dict(), path)."
        )
    return obj


def export(fn: Any) -> Any:
    """The function itself."""
    return fn


ignore = unused = export


def annotate(the_type: Any, the_value: Any) -> Any:
    """The value itself."""
    return the_value
