"""Writes supported.md from the code. A test checks that the page is up to date."""

import importlib
import inspect
import textwrap
from pathlib import Path

import tinygrad_edu

PAGE = Path(__file__).with_name("supported.md")
MODULES = """nn nn.functional nn.init nn.utils nn.utils.rnn nn.utils.parametrize nn.utils.prune
    optim optim.lr_scheduler optim.swa_utils utils.data func
    autograd autograd.functional distributions linalg special testing learn"""

INTRODUCTION = """# What is supported

`docs/list_supported.py` generates this page from the code. A name here behaves as PyTorch's does,
apart from the [differences](differences.md); `help(name)` gives its options. Any other PyTorch name
is an error that says so. A few are here only to say why they cannot be used: `bfloat16`,
`channels_last`, `compile`, `linalg.eig` and `share_memory`. For devices, see [Running](running.md).

Complex, sparse and quantised tensors, distributed training, TorchScript and ONNX are out of scope.
"""


def is_offered(owner: object, name: str) -> bool:
    """Whether a name is meant for users, rather than imported for a module's own use."""
    value = getattr(owner, name)
    if name.startswith("_") or inspect.ismodule(value):
        return False
    if not inspect.ismodule(owner) or hasattr(owner, "__all__"):
        return name in getattr(owner, "__all__", [name])
    if owner is tinygrad_edu and not callable(value):
        return not name.isupper()
    home = getattr(value, "__module__", "")
    is_package = Path(owner.__file__ or "").name == "__init__.py"
    return callable(value) and home.startswith("tinygrad_edu" if is_package else owner.__name__)


def section(title: str, owner: object) -> str:
    names = sorted((name for name in dir(owner) if is_offered(owner, name)), key=str.lower)
    return f"## {title}\n\n" + textwrap.fill(", ".join(f"`{name}`" for name in names), 100) + "\n"


def page() -> str:
    owners = {"tinygrad_edu": tinygrad_edu, "Tensor": tinygrad_edu.Tensor}
    owners["nn.Module"] = tinygrad_edu.nn.Module
    owners |= {name: importlib.import_module(f"tinygrad_edu.{name}") for name in MODULES.split()}
    return "\n".join([INTRODUCTION, *(section(title, owner) for title, owner in owners.items())])


if __name__ == "__main__":
    PAGE.write_text(page())
