"""Making `import torch` give this package. Nothing here happens until it is asked for."""

import importlib
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from .names import ROOT, lacking, note_for, rename_classes
from .version import __version__

# What each of PyTorch's packages becomes. Those with None would fail obscurely on top of ours.
ALIASES: dict[str, str | None] = {
    "torch": ROOT,
    "torchaudio": None,
    "torchtext": None,
    "torchvision": f"{ROOT}.vision",
}


def alias_as_torch() -> None:
    """From now on, `import torch` and its kind give this package, in this process."""
    ours = sys.modules[ROOT]
    if sys.modules.get("torch") not in (None, ours):
        raise RuntimeError(
            "alias_as_torch: PyTorch itself is already imported, and the two cannot be mixed. "
            "Restart Python or the notebook's kernel, and call this before any `import torch`."
        )
    if not any(isinstance(finder, _Aliases) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Aliases())
        _explain_missing_attributes()
    sys.modules["torch"] = ours
    rename_classes()


def _explain_missing_attributes() -> None:
    """Have scripts and notebooks say so, when the method that a program wants is not here."""
    show = sys.excepthook

    def in_script(kind: Any, error: BaseException, traceback: Any) -> None:
        if (note := note_for(error)) and note not in getattr(error, "__notes__", ()):
            error.add_note(note)
        show(kind, error, traceback)

    def after_cell(result: Any) -> None:
        if note := note_for(getattr(result, "error_in_exec", None)):
            print(note, file=sys.stderr)

    sys.excepthook = in_script
    if "IPython" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
        shell.events.register("post_run_cell", after_cell)


def _our_name(name: str) -> str | None:
    """The name of our module that stands for `name`, if there is one."""
    top, dot, rest = name.partition(".")
    if ALIASES[top] is None:
        return None
    ours = f"{ALIASES[top]}{dot}{rest}"
    return ours if ours in sys.modules or find_spec(ours) else None


def _vision() -> ModuleType:
    return importlib.import_module(f"{ROOT}.vision")


class _Aliases:
    """Python asks this first whenever it imports a module."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in ALIASES:
            return None
        if ours := _our_name(name):
            return ModuleSpec(name, self, origin=ours)  # type: ignore[arg-type]
        if sys._getframe(2).f_code is find_spec.__code__:  # Only asking whether it exists.
            return None
        if name.startswith("torchvision."):
            raise ModuleNotFoundError(_vision().absent.lacking(name), name=name)
        raise ModuleNotFoundError(lacking(name), name=name)

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make a blank module, so that it does not rename ours."""

    def exec_module(self, blank: ModuleType) -> None:
        """Put our module in the blank one's place, which is where `import` takes it from."""
        sys.modules[blank.__name__] = importlib.import_module(str(_our_name(blank.__name__)))

    def find_distributions(self, context: Any = None) -> Iterator[Any]:
        """Answers `importlib.metadata.version("torch")`, which many notebooks begin with."""
        name = getattr(context, "name", None)
        if name not in ("torch", "torchvision"):
            return
        version = __version__ if name == "torch" else _vision().__version__
        from importlib.metadata import Distribution

        class Torch(Distribution):
            def read_text(self, filename: str) -> str | None:
                return f"Name: {name}\nVersion: {version}\n" if filename == "METADATA" else None

            def locate_file(self, path: Any) -> Any:
                return path

        yield Torch()
