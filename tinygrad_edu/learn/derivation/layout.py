"""Putting the statements on the page."""

import re
import textwrap

from .writing import Line, Writer, tidied

_WIDTH = 99
_INDENT = " " * 4
NAME = "value_and_gradients"


def page(
    writer: Writer, arguments: list[str], opening: list[str], lines: list[Line], notes: list[str]
) -> str:
    """The whole text. `opening` holds the statements that come before the forward pass."""
    trace, library = writer.trace, writer.library
    backward = [line for line in lines if line.backward]
    if trace.seed is not None:
        seed = writer.names[trace.seed]
        arguments = [*arguments, f"{seed}=None"]
        default = f"{seed} = np.ones_like({writer.result}) if {seed} is None else {seed}"
        backward.insert(0, Line(default))
    pairs = [f'"{name}":\0{gradient}' for name, gradient in writer.gradients.items()]
    body = [
        *_docstring(notes),
        *(row for code in opening for row in _statement(Line(code))),
        *[""] * bool(opening),
        f"{_INDENT}# Forward",
        *(row for line in lines if not line.backward for row in _statement(line)),
        "",
        f"{_INDENT}# Backward",
        *(row for line in backward for row in _statement(line)),
        *_bracketed(f"{_INDENT}return {tidied(writer.result)}, {{", ", ".join(pairs), "}"),
    ]
    library.add_helpers("\n".join(line.code for line in lines))
    main = "\n".join([*_bracketed(f"def {NAME}(", ", ".join(arguments), "):"), *body])
    return "\n\n\n".join(["import numpy as np", main, *library.texts.values()]) + "\n"


def _docstring(notes: list[str]) -> list[str]:
    text = f'"""{" ".join(notes)}"""'
    return textwrap.wrap(text, _WIDTH, initial_indent=_INDENT, subsequent_indent=_INDENT)


def _statement(line: Line) -> list[str]:
    code = _INDENT + tidied(line.code)
    comment = f"  # {tidied(line.shape)}" if line.shape else ""
    if len(code + comment) <= _WIDTH:
        return [code + comment]
    if parts := re.fullmatch(r"(.*? \+?= )(.*)", code):
        first, *rest = _bracketed(f"{parts[1]}(", _glued(parts[2]), ")", _WIDTH - len(comment))
        return [first + comment, *rest]
    start, _, inside = code.partition("(")
    return _bracketed(f"{start}(", inside[:-1], ")")


def _glued(code: str) -> str:
    """Keep what is in the innermost brackets on one line."""
    return re.sub(r"\([^()]*\)|\[[^][]*\]", lambda found: found[0].replace(" ", "\0"), code)


def _bracketed(start: str, inside: str, end: str, room: int = _WIDTH) -> list[str]:
    """On one line if it fits. In `inside`, a null is a space at which not to break."""
    rows = [start + inside + end]
    if len(rows[0]) > room:
        margin = _INDENT * start.startswith(_INDENT)
        width = _WIDTH - len(margin + _INDENT)
        wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
        pieces = [x for row in wrapper.wrap(inside) for x in wrapper.wrap(row.replace("\0", " "))]
        rows = [start, *(margin + _INDENT + piece for piece in pieces), margin + end]
    return [row.replace("\0", " ") for row in rows]
