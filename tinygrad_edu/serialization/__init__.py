"""`save` and `load`, in PyTorch's own format. Loading never runs code from the file.

A checkpoint is a zip archive (`archive`) of one pickle and the tensors' memory (`blocks`). We write
the pickle (`pickling`) and read it (`unpickling`) ourselves, and know only the names in `allowed`.
"""

import contextlib
import os
import pickle
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any, TypeAlias

from ..core.tensor import wrap
from ..devices import require_cpu
from . import archive, pickling, safetensors_files
from .atomic import replacing
from .errors import CheckpointError

__all__ = [
    "CheckpointError",
    "add_safe_globals",
    "clear_safe_globals",
    "get_safe_globals",
    "load",
    "safe_globals",
    "save",
]

File: TypeAlias = str | os.PathLike[str] | IO[bytes]


def save(
    obj: object,
    f: File,
    pickle_module: Any = pickle,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Write tensors and plain data, nested in any way, to a path or a binary file."""
    _require_plain_pickle("save", pickle_module)
    path = _path("save", f, "write")
    if path is not None and path.endswith(".safetensors"):
        return safetensors_files.write(obj, path)
    program, blocks = pickling.dump(obj)  # Whatever is refused, is refused before any writing.
    with contextlib.nullcontext(f) if path is None else replacing(path) as file:
        archive.write(file, program, blocks)


def load(
    f: File,
    map_location: Any = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    encoding: str = "utf-8",
) -> Any:
    """Read a checkpoint into memory. It may hold only data, whatever `weights_only` says."""
    _require_plain_pickle("load", pickle_module)
    if not callable(map_location):
        for place in map_location.values() if isinstance(map_location, Mapping) else [map_location]:
            require_cpu(place)
    path = _path("load", f, "read")
    if path is not None and path.endswith(".safetensors"):
        return safetensors_files.read(path)
    with contextlib.nullcontext(f) if path is None else open(path, "rb") as file:
        result, blocks = archive.read(file, "the file" if path is None else repr(path))
    if callable(map_location):  # It can only leave the memory here, or ask for a GPU and raise.
        for block in blocks:
            map_location(wrap(block.array, None, block.storage), block.location)
    return result


def _path(caller: str, f: Any, method: str) -> str | None:
    """The path that `f` is, or None if it is an open file."""
    if isinstance(f, (str, os.PathLike)):
        return os.fsdecode(f)
    if not hasattr(f, method) or getattr(f, "encoding", None):
        order = " The order is save(what, where)." if caller == "save" else ""
        raise TypeError(
            f"{caller}: expected a path or a file opened in binary mode ('{method[0]}b'), but got "
            f"a {type(f).__name__}.{order}"
        )
    return None


def _require_plain_pickle(caller: str, module: Any) -> None:
    if module not in (None, pickle):
        raise ValueError(f"{caller}: checkpoints hold only data here, so leave out pickle_module.")


_declared_safe: list[Any] = []


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Note classes that PyTorch may load. What `load` accepts here stays the same."""
    _declared_safe.extend(entry for entry in safe_globals if entry not in _declared_safe)


def get_safe_globals() -> list[Any]:
    """What `add_safe_globals` has noted."""
    return list(_declared_safe)


def clear_safe_globals() -> None:
    """Forget what `add_safe_globals` has noted."""
    _declared_safe.clear()


@contextlib.contextmanager
def safe_globals(safe_globals: Iterable[Any]) -> Iterator[None]:
    """`add_safe_globals` for the length of a block."""
    before = get_safe_globals()
    add_safe_globals(safe_globals)
    try:
        yield
    finally:
        _declared_safe[:] = before
