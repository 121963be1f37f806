"""Whose code a frame runs, which decides whether its reads are followed."""

import functools
import os
from types import FrameType

import numpy as np

from ..watching import PACKAGE, Origin

# The parts of the library that keep settings in objects. The rest only works on tensors.
_FOLLOWED: tuple[str, ...] = ("nn/", "optim/", "distributions/", "amp.py", "func.py")
_FOLLOWED += ("autograd/function.py", "utils/checkpoint.py", "compiler/modules.py")
_NOT_FOLLOWED = ("nn/functional/", "optim/sgd.py", "optim/ada", "optim/asgd.py", "optim/scaled.py")
# What these read and change, the tracer learns in other ways.
_HANDLED: tuple[str, ...] = ("Optimizer.step", "Optimizer.zero_grad")
_HANDLED += ("Module.__setattr__", "Module._register", "_Members.", "_attribute", "_twin_class")
_REFUSED = {
    "autograd/anomaly.py": "it switches anomaly detection",
    "autograd/checking.py": "it checks gradients",
    "learn/": "it uses the teaching tools",
    "optim/lbfgs.py": "L-BFGS decides from the loss how far to go",
    "serialization/": "it saves or loads a file",
    "testing.py": "it compares tensors",
    "utils/data/": "it loads its own data. Pass in the batch instead",
    "vision/": "it transforms images",
}
_SEEDING = ("manual_seed", "get_state", "set_state", "initial_seed")
_STANDARD = (os.path.dirname(functools.__file__) + os.sep, "<frozen")
_NUMPY = os.path.dirname(np.__file__) + os.sep


@functools.lru_cache(maxsize=4096)
def whose(file: str) -> str:
    """One of "library", "numpy", "import", "standard", "package" (any other) and "user"."""
    if file.startswith((PACKAGE, "<tinygrad_edu")):
        return "library"
    if file.startswith(_NUMPY):
        return "numpy"
    if "site-packages" in file or "dist-packages" in file:
        return "package"
    if file.startswith("<frozen importlib"):
        return "import"
    return "standard" if file.startswith(_STANDARD) else "user"


@functools.lru_cache(maxsize=4096)
def policy(file: str, function: str) -> str:
    """For the library's code: "follow", "skip", "schedule", "set up", or a cause for refusal."""
    path, name = file.removeprefix(PACKAGE).replace(os.sep, "/"), function.rpartition(".")[2]
    for prefix, cause in _REFUSED.items():
        if path.startswith(prefix):
            return cause
    if path == "random.py" and name in _SEEDING:
        return "it seeds the random stream, or reads its state"
    if path.startswith("optim/lr_scheduler/") and name == "step":
        return "schedule"
    if (path, name) in (("nn/lazy.py", "forward"), ("nn/uninitialized.py", "materialize")):
        return "set up"
    followed = path.startswith(_FOLLOWED) and not path.startswith(_NOT_FOLLOWED)
    return "follow" if followed and not function.startswith(_HANDLED) else "skip"


def is_engine(file: str) -> bool:
    return file.startswith(f"{PACKAGE}core{os.sep}")


def users_line(frame: FrameType | None) -> tuple[Origin | None, str]:
    """The user's innermost call, and the function that it calls if that is someone else's."""
    called = ""
    while frame is not None and (owner := whose(frame.f_code.co_filename)) != "user":
        name = f"{frame.f_globals.get('__name__')}.{frame.f_code.co_qualname}"
        called, frame = name if owner in ("standard", "package") else "", frame.f_back
    return (frame.f_code, frame.f_lasti) if frame else None, called
