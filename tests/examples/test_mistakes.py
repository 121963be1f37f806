from pathlib import Path

import mistakes
import pytest


@pytest.mark.parametrize(
    ("part", "words"),
    [
        ("gradients", ["W1: is 4x too large", "b1: correct", "W2: is 4x too large", "b2: correct"]),
        ("zeros", ["grad @ weight", "found 1 problem", "symmetric-init: model.0.weight"]),
        (
            "overflow",
            ["diverging", "The initial scale", "default initialisation, diagnose found no"],
        ),
    ],
)
def test_each_mistake_is_named(part, words, capsys):
    mistakes.main(["--part", part, "--no-plot"])
    text = " ".join(capsys.readouterr().out.split())
    assert [x for x in words if x not in text] == []


def test_the_pictures_are_saved():
    pytest.importorskip("pygraphviz")
    mistakes.main(["--save", "out"])
    names = sorted(path.stem for path in Path("out").glob("*.png"))
    assert names == ["mistakes-overflow-default", "mistakes-overflow-randn", "mistakes-zeros"]


def test_without_graphviz_the_lesson_goes_on(run_script):
    done = run_script("mistakes.py", "--part", "zeros", without=("pygraphviz",))
    assert done.returncode == 0
    assert "pip install pygraphviz" in done.stdout and "symmetric-init" in done.stdout


def test_help_needs_no_extras(run_script):
    done = run_script("mistakes.py", "--help", without=("matplotlib", "pygraphviz", "tqdm"))
    assert done.returncode == 0 and "--part" in done.stdout
