"""Where the teaching tools and the compiler attach. Unused, each place costs one check."""

import os
import sys
from types import CodeType
from typing import Any, TypeAlias, TypeVar

PACKAGE = os.path.dirname(__file__) + os.sep

Result = TypeVar("Result")
Origin: TypeAlias = tuple[CodeType, int]  # Some code, and the offset of an instruction in it.


class Watcher:
    """Add one to `watchers` to hear of these events, from any thread."""

    def before_backward(self, outputs: Any, fills_grad: bool) -> None:
        """A backward pass is about to start from these tensors."""

    def after_node(self, node: Any, memory: Any, grad: Any, sent: Any) -> None:
        """A node, which had saved `memory`, turned `grad` into these (edge, gradient) pairs."""

    def after_backward(self) -> None:
        """That pass has ended without an error."""

    def on_optimizer(self, optimizer: Any) -> None:
        """An optimizer was asked to step, or to clear its gradients."""

    def before_update(self, optimizer: Any) -> None:
        """An optimizer is about to move its parameters."""

    def on_training_layer(self, name: str, result: Any) -> None:
        """Dropout or batch norm ran in its training mode."""

    def on_read(self, tensor: Any) -> None:
        """Code that is not an op is about to look at a tensor's numbers."""

    def before_write(self, args: Any) -> None:
        """An op is about to change `args[1]` in place."""

    def on_copy(self, array: Any, copy: Any) -> None:
        """A node is saving `copy` in the place of `array`."""


watchers: list[Watcher] = []

# Nodes remember the user's line that made them. Frequent calls skip that while this list is empty,
# which it is until `learn` is imported.
origins_wanted: list[str] = []


def training_layer(name: str, result: Result) -> Result:
    """Tell the watchers about a layer that ran in its training mode, and pass its result on."""
    for watcher in watchers:
        watcher.on_training_layer(name, result)
    return result


def numbers_of(tensor: Any) -> Any:
    """A tensor's array, for code that looks at the numbers without being an op."""
    for watcher in watchers:
        watcher.on_read(tensor)
    return tensor._array


_our_code: dict[str, bool] = {}


def user_origin() -> Origin | None:
    """The innermost call that is not in this package."""
    frame: Any = sys._getframe(2)
    while frame is not None:
        code = frame.f_code
        ours = _our_code.get(code.co_filename)
        if ours is None:
            ours = _our_code[code.co_filename] = is_ours(code)
        if not ours:
            return code, frame.f_lasti
        frame = frame.f_back
    return None


def is_ours(code: CodeType) -> bool:
    return code.co_filename.startswith((PACKAGE, "<tinygrad_edu"))


def describe(origin: Origin | None) -> str:
    """An origin as "train.py:12: the source line", or "" if it is not known."""
    import linecache

    if origin is None:
        return ""
    code, offset = origin
    line = next((n for start, end, n in code.co_lines() if start <= offset < end and n), 0)
    source = linecache.getline(code.co_filename, line).strip()
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    cell = shell and shell.compile.format_code_name(code.co_filename)  # ("Cell", "In[3]")
    place = f"{' '.join(cell) if cell else os.path.basename(code.co_filename)}:{line}"
    return f"{place}: {source[:100]}" if source else place
