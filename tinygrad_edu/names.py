"""PyTorch's names that have no file here: its inner module paths, and the names that we lack.

Programs import `Dataset` from `torch.utils.data.dataset` as well as from `torch.utils.data`. Our
files are divided differently, so each such path is an empty module that looks in its package.
"""

import dis
import importlib
import re
import sys
from collections.abc import Sequence
from importlib.machinery import PathFinder
from types import FrameType, ModuleType
from typing import Any

ROOT = "tinygrad_edu"

# These are not PyTorch's, and a module with a `__getattr__` is slower to read.
_INTERNAL = ("core", "kernels", "methods", "ops", "watching")

# For each package, the inner modules that PyTorch has in it.
INNER_PATHS = {
    "amp": "autocast_mode grad_scaler",
    "autograd": "function grad_mode profiler variable",
    "nn": """modules modules.activation modules.batchnorm modules.container modules.conv
        modules.distance modules.dropout modules.flatten modules.fold modules.instancenorm
        modules.linear modules.loss modules.module modules.normalization modules.padding
        modules.pixelshuffle modules.pooling modules.rnn modules.sparse modules.transformer
        modules.upsampling parallel.data_parallel parameter""",
    "nn.utils": "clip_grad convert_parameters",
    "optim": """adadelta adagrad adam adamax adamw asgd lbfgs nadam optimizer radam rmsprop
        rprop sgd""",
    "utils": "model_zoo",
    "utils.data": "_utils _utils.collate dataloader dataset sampler",
}

# What is left out on purpose, and the patterns by which to know its names.
_OUT_OF_SCOPE = {
    "complex numbers": r"complex(?!ity) cfloat cdouble fft stft \b(polar|imag|angle)\b",
    "sparse tensors": "sparse coalesce",
    "quantised tensors": r"quant(?!ile) qint quint \.ao\b",
    "distributed training": "distributed syncbatchnorm share_memory",
    "TorchScript": r"\bjit\.",
    "ONNX": r"onnx\.",
}

# The classes whose names lessons print. Under the alias they take PyTorch's.
_PRINTED_HOMES = {
    "core.dtypes.dtype": "torch",
    "core.tensor.Tensor": "torch",
    "devices.device": "torch",
    "nn.parameter.Parameter": "torch.nn.parameter",
    "ops.arguments.Size": "torch",
}


def lacking(name: str) -> str:
    """The message for a name that is not here."""
    start = f"tinygrad_edu does not have {name.removeprefix(ROOT + '.')}."
    for topic, words in _OUT_OF_SCOPE.items():
        if any(re.search(word, name.lower()) for word in words.split()):
            return f"{start} It leaves out {topic}, so use PyTorch for this"
    return (
        f"{start} It covers the parts of PyTorch that courses use, so check the spelling, or use "
        "PyTorch for this"
    )


def placeholder(name: str) -> type:
    """For a name that programs import, but use only on a GPU cluster. Calling it is the error."""

    def refuse(*args: Any, **options: Any) -> None:
        raise NotImplementedError(lacking(name))

    return type(name.rpartition(".")[2], (), {"__new__": refuse})


def note_for(error: BaseException | None) -> str | None:
    """What to add when one of our objects has no such attribute.

    It is added when the error is shown, as a `__getattr__` would slow every attribute down.
    """
    if isinstance(error, AttributeError) and error.name and "has no attribute" in str(error):
        owner = error.obj if isinstance(error.obj, type) else type(error.obj)
        if owner.__module__.partition(".")[0] in (ROOT, "torch"):
            return lacking(f"{owner.__name__}.{error.name}") + "."
    return None


def rename_classes() -> None:
    """If `import torch` gives this package, make `type(x)` print as it does in PyTorch."""
    if sys.modules.get("torch") is not sys.modules[ROOT]:
        return
    for path, home in _PRINTED_HOMES.items():
        module, _, name = f"{ROOT}.{path}".rpartition(".")
        if module in sys.modules:
            getattr(sys.modules[module], name).__module__ = home


def missing(module: str, name: str, reader: FrameType) -> Exception:
    """The error for `module.name`, when the code running in `reader` asks for it."""
    message = lacking(f"{module}.{name}")
    # `from module import name` would replace an AttributeError's message with its own.
    importing = reader.f_code.co_code[reader.f_lasti] == dis.opmap["IMPORT_FROM"]
    if importing and f"{module}.{name}" not in sys.modules:
        return ImportError(message, name=module)
    return AttributeError(message)


def _inside(package: str) -> list[ModuleType]:
    """The package, then the modules in it that have loaded."""
    names = sorted(name for name in list(sys.modules) if f"{name}.".startswith(f"{package}."))
    return [sys.modules[name] for name in names]


def explain_missing(module: ModuleType, others: Sequence[ModuleType] = ()) -> None:
    """Have the module look in `others` for what it lacks, and then say that we lack it."""

    def find(name: str) -> Any:
        for other in others:
            if name in vars(other) and not name.startswith("__"):
                return vars(other)[name]
        if PathFinder.find_spec(name, vars(module).get("__path__", [])):  # It loads on first use.
            explain_missing(inner := importlib.import_module(f"{module.__name__}.{name}"))
            return inner
        raise missing(module.__name__, name, sys._getframe(1))

    vars(module).setdefault("__getattr__", find)


def inner_module(name: str, /, **contents: Any) -> ModuleType:
    """The module `name`, which is made if it has no file."""
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        vars(module).update(contents, __path__=[])
        parent, _, child = name.rpartition(".")
        vars(sys.modules[parent]).setdefault(child, module)
        vars(sys.modules[parent]).setdefault("__path__", [])  # Only a package has inner modules.
    return sys.modules[name]


def publish(top: str) -> None:
    """Give a module that has just loaded, and those inside it, their inner paths and errors."""
    for path, children in INNER_PATHS.items():
        if path.partition(".")[0] == top and (files := _inside(f"{ROOT}.{path}")):
            for child in children.split():
                explain_missing(inner_module(f"{ROOT}.{path}.{child}"), files)
    for module in _inside(f"{ROOT}.{top}"):
        explain_missing(module)
    rename_classes()


class _Package(ModuleType):
    """The type of `tinygrad_edu` itself, which publishes each module that loads on first use."""

    def __setattr__(self, name: str, value: Any) -> None:
        # However a module is imported, Python ends by assigning it to its package.
        super().__setattr__(name, value)
        if value is sys.modules.get(f"{ROOT}.{name}"):
            publish(name)


def watch(root: ModuleType) -> None:
    """Publish the modules that have loaded so far, and from now on each one as it loads."""
    root.__class__ = _Package
    for name, value in list(vars(root).items()):
        if isinstance(value, ModuleType) and name not in _INTERNAL:
            setattr(root, name, value)
