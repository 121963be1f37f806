"""The notebook runs in a real kernel, and shows what its text says. Cells are found by their id."""

import os
from pathlib import Path

import pytest

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")
kernelspec = pytest.importorskip("jupyter_client.kernelspec")

TOUR = Path(__file__).resolve().parents[2] / "examples" / "tour.ipynb"


def read():
    return nbformat.read(TOUR, as_version=4)


@pytest.fixture(scope="module")
def outputs():
    client = nbclient.NotebookClient(read(), timeout=120)
    # With no folder to look in, the kernel is this Python, whatever others the user has installed.
    manager = client.create_kernel_manager()
    manager.kernel_spec_manager = kernelspec.KernelSpecManager(kernel_dirs=[])
    notebook = client.execute(env={k: v for k, v in os.environ.items() if k != "MPLBACKEND"})
    return {cell.id: cell.outputs for cell in notebook.cells if cell.cell_type == "code"}


@pytest.mark.parametrize(
    ("cell", "kind", "words"),
    [
        ("draw", "image/svg+xml", "model.0.weight"),
        ("explain", "text/html", "grad @ weight"),
        ("explain", "text/html", "at Cell In["),
        ("draw", "text/html", "max-width: 100%"),
        ("derive", "text/markdown", "grad_layer0_weight = "),
        ("check", "text/plain", "W1: is 4x too large"),
        ("check-again", "text/plain", "W1: correct.\nb1: correct.\nW2: correct.\nb2: correct."),
        ("diagnose", "text/html", "symmetric-init"),
        ("train", "text/html", "found no problem"),
    ],
)
def test_each_tool_shows_its_lesson(outputs, cell, kind, words):
    assert words in outputs[cell][-1].data[kind]


def test_it_ends_by_learning_xor(outputs):
    printed, plot = outputs["result"]
    assert [round(float(p)) for p in printed.text.split()[1:]] == [0, 1, 1, 0]
    assert "image/png" in plot.data


def test_no_cell_warns(outputs):
    texts = [x.text for cell in outputs.values() for x in cell if x.get("name") == "stderr"]
    assert [text for text in texts if "Warning" in text] == []


@pytest.mark.parametrize(
    ("right", "wrong", "kind"),
    [
        ("optimizer.zero_grad()", "", "missing-zero-grad"),
        ("SGD(model.parameters()", "SGD(model[2].parameters()", "not-in-optimizer"),
        ("lr=0.5", "lr=100", "diverging"),
    ],
)
def test_each_exercise_is_diagnosed(right, wrong, kind):
    cells = {cell.id: cell.source for cell in read().cells}
    source, names = "\n".join(cells[x] for x in ("data", "diagnose", "train")), {}
    exec(source.replace(right, wrong).replace("steps=1000", "steps=200"), names)
    assert kind in [finding.kind for finding in names["report"].findings]
