"""Copying source code into the pages. A comment above a block says what belongs in it:

    <!-- excerpt: tinygrad_edu/ops/elementwise.py | def tanh( | @tanh.derivative -->

That is the file, the start of the first statement, and the start of the last if there are several.
The path is from the project's root, or else from the page's folder.
"""

import ast
import re
import textwrap

from .pages import PAGES, ROOT

EXCERPT = re.compile(r"^(<!-- excerpt: ([^\n]*) -->\n```\w+\n).*?^```$", re.DOTALL | re.MULTILINE)


def cut(source, first, last=None):
    """The statements from the one that starts with `first` to the next that starts with `last`."""
    lines = source.splitlines()
    starts = _statements(source, first)
    if len(starts) != 1:
        raise LookupError(f"{len(starts)} statements start with {first!r}, and one must")
    ((top, bottom),) = starts
    if last is not None:
        ends = [end for start, end in _statements(source, last) if start > top]
        if not ends:
            raise LookupError(f"no statement after {first!r} starts with {last!r}")
        bottom = ends[0]
    return textwrap.dedent("\n".join(lines[top - 1 : bottom]))


def _statements(source, text):
    """The first and last line of each statement that starts with `text`, or has it as decorator."""
    lines, spans = source.splitlines(), set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.stmt):
            heads = [part.lineno for part in [*getattr(node, "decorator_list", []), node]]
            if any(lines[head - 1].lstrip().startswith(text) for head in heads):
                spans.add((heads[0], node.end_lineno))
    return sorted(spans)


def refreshed(page):
    """A page's text, with each excerpt as the source now has it."""

    def fill(match):
        name, *ends = match[2].split(" | ")
        file = ROOT / name if (ROOT / name).exists() else page.parent / name
        try:
            code = cut(file.read_text("utf-8"), *ends)
        except (LookupError, FileNotFoundError) as error:
            raise LookupError(f"{page.name}: mend its excerpt of {name}: {error}.") from None
        return f"{match[1]}# {name}\n{code}\n```"

    return EXCERPT.sub(fill, page.read_text("utf-8"))


def pages():
    """What each page should hold."""
    return {page: refreshed(page) for page in PAGES}
