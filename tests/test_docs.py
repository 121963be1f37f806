"""The examples in the README and the docs run, and print what they show."""

import doctest
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "pycon")], ids=lambda p: p.name)
def test_interactive_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(
        "\n".join(blocks(page, "pycon")), {}, page.name, None, 0
    )
    assert (
        doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
        .run(test)
        .failed
        == 0
    )


@pytest.mark.parametrize("script", [script for page in PAGES for script in blocks(page, "python")])
def test_scripts_print_what_their_comments_say(script, capsys):
    exec(script, {})
    expected = re.findall(r"^print\(.*\)  # (.*)$", script, re.MULTILINE)
    assert expected and capsys.readouterr().out.splitlines() == expected


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()


def test_importing_loads_only_numpy_and_the_engine():
    code = "import sys, tinygrad_edu; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split())
    assert "numpy" in loaded
    assert not loaded & {"tinygrad_edu.nn", "numpy.random", "torch", "pandas", "matplotlib"}


def test_the_list_of_supported_names_is_up_to_date():
    script = runpy.run_path(str(ROOT / "docs" / "list_supported.py"))
    assert script["PAGE"].read_text() == script["page"](), "run python docs/list_supported.py"
