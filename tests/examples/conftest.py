import os
import subprocess
import sys
import types
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture(autouse=True)
def no_screen(tmp_path, monkeypatch):
    """Run in an empty folder, without windows."""
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture
def run_script():
    """Run an example in its own process, as if the packages in `without` were not installed."""

    def run(name, *args, without=()):
        command = [str(EXAMPLES / name)]
        if without:
            command = [
                "-c",
                f"import runpy, sys; sys.modules.update(dict.fromkeys({without!r}));"
                f"sys.path.insert(0, {str(EXAMPLES)!r});"
                f"runpy.run_path({command[0]!r}, run_name='__main__')",
            ]
        return subprocess.run(
            [sys.executable, "-W", "error::RuntimeWarning", *command, *args],
            env={**os.environ, "MPLBACKEND": "agg", "PYTHONIOENCODING": "utf-8"},
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )

    return run


@pytest.fixture(scope="session")
def on_pytorch(torch):
    """Import an example with its one import of this package changed to PyTorch."""

    def load(name):
        source = (EXAMPLES / f"{name}.py").read_text("utf-8")
        module = types.ModuleType(name)
        exec(source.replace("import tinygrad_edu as torch", "import torch"), vars(module))
        assert module.torch is torch
        return module

    return load
