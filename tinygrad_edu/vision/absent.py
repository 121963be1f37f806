"""What to say when a library is not installed, or a name of torchvision's is not here."""

import functools
import importlib
import sys
from typing import Any

from ..names import ROOT, missing


@functools.cache
def library(module: str) -> Any:
    """A module of Pillow, pooch or tqdm. They load on first use, as NumPy alone is required."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        name = "Pillow" if module.startswith("PIL") else module
        raise ModuleNotFoundError(
            f"This part of tinygrad_edu.vision needs {name}. Run `pip install {name}`, or "
            '`pip install -e ".[vision]"` in your clone.',
            name=module,
        ) from error


def lacking(name: str) -> str:
    """The message for a name that is not here, given as torchvision or as this package has it."""
    name = name.replace(f"{ROOT}.vision", "torchvision")
    return (
        f"tinygrad_edu does not have {name}. It has the datasets and transforms that courses use "
        "and no ready-made models, so check the spelling, or use PyTorch and torchvision for this"
    )


def explain_absent(package: str) -> None:
    """Have each module in the package answer for the names that it lacks."""

    def refuse(module: str, name: str) -> Any:
        raise type(missing(module, name, sys._getframe(1)))(lacking(f"{module}.{name}"))

    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith(f"{package}."):
            vars(module)["__getattr__"] = functools.partial(refuse, name)
