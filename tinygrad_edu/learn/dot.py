"""Writing Graphviz's language, and having Graphviz lay it out."""

import contextlib
import html
import os
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from .text import SMALL, brief, extra, number

Grid: TypeAlias = list[list[str]]

_COLOURS, _FAINT = {"value": "black", "grad": "#b3261e"}, "#666666"
STYLES = {
    "op": 'fillcolor="#f4f1ea", style="filled,rounded"',
    "output": 'fillcolor="#dcefd9", style="filled,rounded"',
    "leaf": 'fillcolor="#d9e8f7", style=filled',
    "module": 'fillcolor="#e9e1f5", style=filled, shape=box3d, margin="0.15,0.1"',
    "constant": 'fillcolor=white, style="filled,dashed"',
    "cut": "shape=plaintext",
}


def document(statements: list[str], notes: list[str], sideways: bool) -> str:
    layout = f"rankdir={'LR' if sideways else 'TB'}, ranksep=0.25, nodesep=0.18, pad=0.1"
    if len(statements) > 200:  # Polishing many long edges could take minutes.
        layout += ", nslimit=2, mclimit=0.2"
    caption = f", label=<{'<br/>'.join(_escaped(x, 70) for x in notes)}>" if notes else ""
    lines = [
        f"graph [fontname=Helvetica, fontsize=11, {layout}{caption}]",
        f'node [fontname=Helvetica, fontsize=11, shape=box, color="{_FAINT}", margin=0.05, '
        "width=0.3, height=0.25]",
        f'edge [color="{_FAINT}", arrowsize=0.7]',
        *statements,
    ]
    return "\n".join(["digraph computation {", *lines, "}\n"])


def box(
    id: str, style: str, title: str, facts: Sequence[str] = (), value: Any = None, grad: Any = None
) -> str:
    """A node's statement. Of a large value nothing is shown, and of a large gradient the range."""
    rows = [f"<b>{_escaped(title)}</b>", *(_coloured(_escaped(x), _FAINT) for x in facts)]
    shown = {
        "value": value if value is not None and 0 < value.size <= SMALL else None,
        "grad": grad,
    }
    arrays = {name: x for name, x in shown.items() if x is not None}
    grids = {name: _in_rows(x) for name, x in arrays.items() if 1 < x.size <= SMALL}
    if grids:
        tall = all(len(grid) > 1 and len(grid[0]) <= 3 for grid in grids.values())
        rows.append(_table(_side_by_side(grids) if tall else _stacked(grids), ' align="right"', 2))
    for name, x in arrays.items():
        if name not in grids:
            text = brief(x.reshape(()) if x.size == 1 else x)
            rows.append(_coloured(text if name == "value" else f"grad {text}", _COLOURS[name]))
    return f'{id} [id="{id}", label=<{_table([[row] for row in rows])}>, {STYLES[style]}]'


def _in_rows(array: Any) -> Grid:
    array = array.squeeze() if array.ndim > 2 else array
    matrix = array.reshape(-1, array.shape[-1])
    return [list(map(number, row[i : i + 6])) for row in matrix for i in range(0, len(row), 6)]


def _side_by_side(grids: dict[str, Grid]) -> Grid:
    columns = []
    for name, grid in grids.items():
        heading = [[" "] * (len(grid[0]) - 1) + [name]] * ("grad" in grids)
        columns.append([[_coloured(x, _COLOURS[name]) for x in row] for row in heading + grid])
    if len(columns) == 2:
        columns.insert(1, [["&nbsp;" * 4]] * len(columns[0]))
    return [[cell for part in parts for cell in part] for parts in zip(*columns, strict=True)]


def _stacked(grids: dict[str, Grid]) -> Grid:
    return [
        [_coloured(x, _COLOURS[name]) for x in [" " if i else name] * ("grad" in grids) + row]
        for name, grid in grids.items()
        for i, row in enumerate(grid)
    ]


def _table(rows: Grid, align: str = "", padding: int = 1) -> str:
    cells = ["".join(f"<td{align}>{cell}</td>" for cell in row) for row in rows]
    body = "".join(f"<tr>{row}</tr>" for row in cells)
    return f'<table border="0" cellspacing="{padding - 1}" cellpadding="{padding}">{body}</table>'


def _coloured(text: str, colour: str) -> str:
    return f'<font color="{colour}" point-size="10">{text}</font>'


def _escaped(text: str, width: int = 44) -> str:
    """Text that Graphviz will show as it is, in lines of a sensible length."""
    lines = textwrap.wrap(text, width, break_on_hyphens=False, max_lines=4, placeholder=" ...")
    # Even in an HTML label, Graphviz would read \N as the node's name.
    return "<br/>".join(html.escape(line).replace("\\", "\\\\") for line in lines) or " "


def render(source: str, format: str) -> bytes:
    graph = extra("pygraphviz").AGraph(string=source)
    if format == "png":
        graph.graph_attr.update(dpi=130, size="120,120")  # In inches. Cairo has a largest image.
    with _without_font_warnings():
        return bytes(graph.draw(format=format, prog="dot"))


@contextlib.contextmanager
def _without_font_warnings() -> Iterator[None]:
    """The wheel's own Fontconfig complains, from C, of newer systems' settings. Drop just that."""
    with tempfile.TemporaryFile() as caught:
        stderr = os.dup(2)
        os.dup2(caught.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
            caught.seek(0)
            os.write(2, b"".join(x for x in caught if not x.startswith(b"Fontconfig warning")))
