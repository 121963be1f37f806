"""Finding the manual's pages, and running their code.

A `pycon` block is a doctest. A `python` block is run, and must print what the comments after its
`print` calls say. A `py` block is only shown.
"""

import doctest
import re
from pathlib import Path
from unittest import mock

from tinygrad_edu.core.op import OPS

DOCS = Path(__file__).resolve().parent.parent
ROOT = DOCS.parent
CHAPTERS = sorted((DOCS / "how-it-works").glob("*.md"))
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md")), *CHAPTERS]

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
_LENIENT = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS


def blocks(page, *languages):
    """The code of a page's blocks in these languages."""
    found = BLOCK.findall(page.read_text("utf-8"))
    return [code for language, code in found if language in languages]


def run(page):
    """Run a page's code from top to bottom, and return its variables.

    A chapter starts with the engine that the earlier ones built, but without their examples.
    """
    names, failures = {"__name__": "__main__"}, []
    for earlier in CHAPTERS[: CHAPTERS.index(page)] if page in CHAPTERS else []:
        exec("\n".join(blocks(earlier, "python")), names)
    test = doctest.DocTest(list(_examples(page)), {}, page.name, str(page), 0, None)
    test.globs = names  # Not a copy, so that the engine's functions see a replaced one.
    runner = doctest.DocTestRunner(verbose=False, optionflags=_LENIENT)
    with mock.patch.dict(OPS):  # An op that a page defines is not one of the package's.
        runner.run(test, out=failures.append, clear_globs=False)
    assert not failures, "".join(failures)
    return names


def _examples(page):
    text = page.read_text("utf-8")
    for block in BLOCK.finditer(text):
        (language, code), line = block.groups(), text.count("\n", 0, block.start(2))
        if language == "python":
            printed = "".join(re.findall(r"^print\(.*\)  # (.*\n)", code, re.MULTILINE))
            yield doctest.Example(f"exec({code!r})", printed, None, line, 0, {_LENIENT: False})
        elif language == "pycon":
            for example in doctest.DocTestParser().get_examples(code):
                example.lineno += line
                yield example
