"""`python -m tinygrad_edu script.py [args]` runs a PyTorch script on this package."""

import argparse
import builtins
import contextlib
import os
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType

from .alias import alias_as_torch


def main(words: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m tinygrad_edu",
        usage="%(prog)s [-h] [--diagnose] script.py [args ...]",
        description="Run a PyTorch script, with `import torch` giving tinygrad_edu.",
        epilog="Everything after the script's name is passed on to the script.",
    )
    parser.add_argument("script", metavar="script.py", help="the program to run")
    parser.add_argument(
        "--diagnose", action="store_true", help="watch its training, and report mistakes on stderr"
    )
    end = next((i + 1 for i, word in enumerate(words) if not word.startswith("-")), len(words))
    options = parser.parse_args(words[:end])
    script = options.script
    try:
        with open(script, "rb") as file:
            source = file.read()
    except OSError as error:
        parser.exit(2, f"tinygrad_edu: cannot open {script!r}: {error.strerror}\n")
    alias_as_torch()
    (run_diagnosed if options.diagnose else run)(source, [script, *words[end:]])


def run_diagnosed(source: bytes, argv: list[str]) -> None:
    """`run`, and then print what `learn.diagnose` found, however the script ends."""
    from .learn import diagnose

    stderr = sys.stderr  # The script may replace it.
    with diagnose() as diagnosis:
        try:
            run(source, argv)
        finally:
            text = f"\n{diagnosis}"
            with contextlib.suppress(OSError, ValueError, AttributeError):  # Or close its output.
                sys.stdout.flush()  # So that the report comes last.
            with contextlib.suppress(OSError, ValueError):
                print(text, file=stderr)


def run(source: bytes, argv: list[str]) -> None:
    """Run a script as Python itself would."""
    path = os.path.abspath(argv[0])
    sys.argv[:] = argv
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    # A real module that stays in place, so that pickle can find the script's classes.
    script = sys.modules["__main__"] = ModuleType("__main__")
    vars(script).update(__file__=path, __builtins__=builtins, __cached__=None, __annotations__={})
    script.__loader__ = SourceFileLoader("__main__", path)
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(script))
    except SystemExit:
        raise
    except BaseException as error:
        report(error)
        sys.excepthook = lambda *error: None  # It is reported. Python still sets the exit status.
        raise


def report(error: BaseException) -> None:
    """Print the traceback from the script's first line on."""
    frames = error.__traceback__ and error.__traceback__.tb_next
    sys.excepthook(type(error), error.with_traceback(frames), frames)


if __name__ == "__main__":
    main(sys.argv[1:])
