"""The README and the manual: their examples run, and what they take from the code is current."""

import ast
import codeop
import re
import runpy
import subprocess
import sys

import numpy as np
import pytest

import tinygrad_edu as T
from docs.tools import excerpts, pictures, reference
from docs.tools.pages import BLOCK, CHAPTERS, DOCS, PAGES, ROOT, blocks, run

TINY = DOCS / "how-it-works" / "tiny.py"
REFRESH = "run python docs/refresh.py"


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def words(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def links(page):
    """Each local link's file, and the heading that it names, if any."""
    text = re.sub(r"`[^`\n]*`", "", words(page))
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text)
    return [((page.parent / path).resolve() if path else page, heading) for path, heading in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", words(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@each([page for page in PAGES if blocks(page, "pycon", "python")])
def test_examples_print_what_they_show(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(run(page)) > 2  # It raises if one does not, and returns the names they defined.


@each([page for page in PAGES if blocks(page, "pycon")])
def test_examples_can_be_typed_at_the_prompt(page):
    # Unlike doctest, the prompt ends a block at its first empty line, and not before.
    for session in blocks(page, "pycon"):
        for typed in re.findall(r"^>>> .*\n(?:\.\.\.(?: .*)?\n)*", session, re.MULTILINE):
            source = "\n".join(line[4:] for line in typed.splitlines())
            assert "\n\n" not in source
            assert codeop.compile_command(source), source


@pytest.mark.parametrize("code", ["pycon\n>>> 1 + 1\n3", "python\nprint(1 + 1)  # 3"])
def test_a_wrong_example_fails(code, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```{code}\n```\n")
    with pytest.raises(AssertionError, match=r"page\.md"):
        run(page)


@each([*PAGES, *sorted(reference.FOLDER.glob("*.md"))])
def test_links_lead_somewhere(page):
    for file, heading in links(page):
        assert file.exists()
        assert not heading or heading in anchors(file)


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    assert {file for file, _ in links(index)} >= set(PAGES) - {index}


@each([page for page in pictures.ILLUSTRATED if pictures.shown_on(page)])
def test_pictures_can_be_drawn_again(page, tmp_path):
    def labels(svg):  # The layout depends on the fonts, and last digits on the processor.
        texts = re.findall(r">([^<]+)</text>", svg.read_text("utf-8"))
        return sorted(re.sub(r"\.\d+", "", text) for text in texts)

    pictures.draw(page, tmp_path)
    for name in pictures.shown_on(page):
        assert (tmp_path / name).stat().st_size < 60_000
        if name.endswith(".svg"):
            assert labels(tmp_path / name) == labels(pictures.FOLDER / name), (
                f"{REFRESH} --pictures"
            )


def test_excerpts_match_the_source():
    for page, text in excerpts.pages().items():
        assert page.read_text("utf-8") == text, REFRESH


@each(CHAPTERS)
def test_code_that_a_chapter_does_not_run_is_an_excerpt(page):
    assert "```py\n" not in excerpts.EXCERPT.sub("", page.read_text("utf-8"))


def test_an_excerpt_follows_its_source(tmp_path):
    page, source = tmp_path / "page.md", tmp_path / "source.py"
    marker = "<!-- excerpt: source.py | def f( | y = -->\n"
    page.write_text(f"{marker}```py\nstale\n```\n")
    source.write_text("class A:\n    @cache\n    def f(x):\n        pass\n    y = 2\n    z = 3\n")
    code = "# source.py\n@cache\ndef f(x):\n    pass\ny = 2\n"
    assert excerpts.refreshed(page) == f"{marker}```py\n{code}```\n"
    for changed in "def g(): pass", "def f(): pass", "def f(): pass\ndef f(): pass\ny = 2":
        source.write_text(changed)
        with pytest.raises(LookupError, match=r"page\.md: mend its excerpt of source\.py"):
            excerpts.refreshed(page)


def test_the_reference_matches_the_docstrings():
    wanted = reference.pages()
    assert set(reference.FOLDER.iterdir()) <= set(wanted), REFRESH
    for page, text in wanted.items():
        assert page.read_text("utf-8") == text, REFRESH


def test_the_chapters_show_all_of_the_tiny_engine():
    shown = "\n".join(code for page in CHAPTERS for code in blocks(page, "python"))
    _, *statements = ast.parse(TINY.read_text("utf-8")).body
    assert set(map(ast.unparse, statements)) <= set(map(ast.unparse, ast.parse(shown).body))


@pytest.mark.parametrize("shape", [(), (3,), (1, 3), (3, 1), (3, 3)])
def test_the_tiny_engine_agrees_with_the_real_one(shape):
    def program(x, w, tanh, matmul, mean):
        h = tanh(matmul(w, w) * x - x) + 1
        row, column = h[1], h[:, 2]
        h[0] = 1 - (row + column)
        row[1:][1] = mean(x * x)
        return mean(h * column + 2 * row)

    tiny = runpy.run_path(str(TINY))
    random = np.random.default_rng(0)
    arrays = random.normal(size=shape), random.normal(size=(3, 3)) / 2
    x, w = map(tiny["leaf"], arrays)
    slope = tiny["gradient"](program(x, w, tiny["tanh"], tiny["matmul"], tiny["mean"]), w)
    tiny["backward"](tiny["mean"](slope * slope))

    real_x, real_w = (T.tensor(array, requires_grad=True) for array in arrays)
    loss = program(real_x, real_w, T.tanh, T.matmul, T.mean)
    (real_slope,) = T.autograd.grad(loss, real_w, create_graph=True)
    (real_slope * real_slope).mean().backward()
    for ours, real in (slope.array, real_slope), (x.grad, real_x.grad), (w.grad, real_w.grad):
        assert ours.shape == real.shape
        np.testing.assert_allclose(ours, real.detach().numpy(), rtol=1e-10)


def test_importing_loads_only_numpy_and_the_engine():
    code = "import sys, tinygrad_edu; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split())
    assert "numpy" in loaded
    assert not loaded & {"tinygrad_edu.nn", "numpy.random", "torch", "pandas", "matplotlib"}
