"""Short descriptions of values, and the libraries that the pictures need."""

import importlib
from typing import Any

import numpy as np

SMALL = 12  # Up to this many elements are shown; of more, only the range.


def number(x: Any) -> str:
    return str(x) if isinstance(x, (bool, np.bool_)) else f"{x + 0:.4g}"


def brief(array: Any) -> str:
    """The values if there are few, and otherwise their range."""
    array = np.asarray(array)
    if array.size > SMALL:
        return f"from {number(array.min())} to {number(array.max())}"
    if not array.size:
        return "[]"
    return f"[{', '.join(map(brief, array))}]" if array.ndim else number(array[()])


def shown(array: Any) -> str:
    """`brief`, with the shape wherever the values do not show it."""
    shape = np.shape(array)
    return brief(array) if 0 < np.size(array) <= SMALL else f"shape {shape}, {brief(array)}"


def printable(text: str) -> str:
    """A user's text, with escapes in place of characters that would not show as themselves."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def extra(module: str) -> Any:
    """Import a library from the `learn` extra."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        library = module.partition(".")[0]
        raise ImportError(
            f"This picture needs {library}. Run `pip install {library}`, or "
            '`pip install -e ".[learn]"` in your clone.'
        ) from error
