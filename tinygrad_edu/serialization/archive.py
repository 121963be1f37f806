"""The file round the pickle: PyTorch's zip archive, or the plain sequence that it wrote before."""

import io
import struct
import sys
import zipfile
import zlib
from typing import IO, Any

from ..core import dtypes
from .blocks import Block, are_counts
from .errors import CheckpointError, Refused, require
from .unpickling import Machine

_LEGACY_MAGIC = (119547037146038801333356).to_bytes(10, "little")

# What zipfile, pickletools and our own functions raise when they are given nonsense.
_SIGNS_OF_DAMAGE = (
    *(ArithmeticError, AttributeError, EOFError, LookupError, RuntimeError, TypeError, ValueError),
    *(DeprecationWarning, struct.error, zipfile.BadZipFile, zlib.error),
)


class _Sink:
    """A file without `seek`, so that zipfile writes straight through, as gzip or a pipe needs."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.written, self.flush = file, 0, file.flush

    def write(self, data: bytes) -> int:
        self.file.write(data)
        self.written += len(data)
        return len(data)

    def tell(self) -> int:
        return self.written


def write(file: Any, program: bytes, blocks: list[Block]) -> None:
    records: dict[str, Any] = {"data.pkl": program, "byteorder": sys.byteorder.encode()}
    records |= {f"data/{i}": block.array.view("u1").data for i, block in enumerate(blocks)}
    sink: Any = _Sink(file)
    with zipfile.ZipFile(sink, "w") as archive:
        for name, data in (records | {"version": b"3\n"}).items():
            info, large = zipfile.ZipInfo(f"archive/{name}"), len(data) > 2**30
            # Padding starts the data at a multiple of 64 bytes, for PyTorch's `mmap=True`.
            headers = 34 + len(info.filename) + (20 if large else 0)
            padding = -(sink.tell() + headers) % 64
            info.extra = struct.pack("<2sH", b"FB", padding) + bytes(padding)
            with archive.open(info, "w", force_zip64=large) as record:
                record.write(data)


def read(file: Any, name: str) -> tuple[Any, list[Block]]:
    """What the file holds, and its blocks of memory. `name` is for error messages."""
    source = _Source(file)
    start = source.read(32)
    source.seek(-len(start), io.SEEK_CUR)
    zipped = start.startswith(b"PK\x03\x04")
    if not zipped and _LEGACY_MAGIC not in start:
        raise CheckpointError(f"load: {name} is not a checkpoint. {_guess(start)}")
    try:
        return _read_zip(source) if zipped else _read_legacy(source)
    except Refused as error:
        raise CheckpointError(f"load: {name} is refused, because {error}") from None
    except _SIGNS_OF_DAMAGE as error:
        why = str(error).replace("File is not a zip file", "the end of the archive is missing")
        raise CheckpointError(
            f"load: {name} is truncated or damaged ({why[:300]}). Save or download it again."
        ) from None


def _guess(start: bytes) -> str:
    guesses = {
        "It is empty. If it is an open file that was just written, call seek(0).": not start,
        "It looks like a plain pickle, which could run code.": start.startswith(b"\x80"),
        "It looks like a NumPy file. Use np.load.": start.startswith(b"\x93NUMPY"),
        "It looks like safetensors. Load it by a path ending in .safetensors.": start[8:9] == b"{",
        "It is a Git LFS pointer. Run `git lfs pull`.": start.startswith(b"version https://git"),
        "It looks like a web page, so the download failed.": start.lstrip().startswith(b"<"),
    }
    return next((text for text, fits in guesses.items() if fits), "`save` did not write it.")


class _Source:
    """A file that stays within its own size, whatever sizes and positions it claims to have."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file if getattr(file, "seekable", bool)() else io.BytesIO(file.read())
        start = self.file.tell()
        self.file.seek(0, io.SEEK_END)
        self.size = self.file.tell()
        self.file.seek(start)
        self.tell, self.readline, self.seekable = self.file.tell, self.file.readline, lambda: True

    def read(self, count: int = -1) -> bytes:
        return self.file.read(max(min(count, self.size), -1))

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> None:
        # zipfile looks for its last records by seeking back, further than a short file goes.
        position = max(self.size + offset, 0) if whence == io.SEEK_END else offset
        position += self.tell() if whence == io.SEEK_CUR else 0
        require(0 <= position <= self.size, "it points outside itself")
        self.file.seek(position)


class _Blocks(dict[str, Block]):
    """The blocks that a pickle refers to, which together may take up `allowance` bytes."""

    def __init__(self, allowance: int) -> None:
        self.allowance = allowance

    def spend(self, size: int) -> None:
        self.allowance -= size
        require(self.allowance >= 0, "it claims far more data than a file of its size can hold")

    def find(self, reference: Any) -> Block:
        """The block for a reference. Its values are read once the whole pickle has been."""
        _, dtype, key, location, count = reference[:5]
        texts = type(key) is type(location) is str
        valid = texts and isinstance(dtype, dtypes.dtype) and are_counts(count)
        whole = all(part is None for part in reference[5:])  # Long ago, a block could be a part.
        require(valid and whole, "a reference to a tensor's data is not valid")
        if key not in self:
            self.spend(count * dtype.itemsize)
            self[key] = Block.empty(count, dtype, location)
        require(self[key].saved_as is dtype or not count, "a tensor's data has two dtypes")
        return self[key]


def _read_zip(source: Any) -> tuple[Any, list[Block]]:
    with zipfile.ZipFile(source) as archive:
        records = {info.filename.partition("/")[2]: info for info in archive.infolist()}
        if "constants.pkl" in records:
            raise Refused("it is a TorchScript program. Save the model's state_dict() instead.")
        if "data.pkl" not in records:
            raise Refused("it is a zip archive with no data.pkl, so it is not a checkpoint.")
        methods = {info.compress_type for info in records.values()}
        require(methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}, "unknown compression")
        # PyTorch does not compress, but it does read an archive that has been zipped again.
        blocks = _Blocks(100 * source.size + 2**24)
        blocks.spend(64 * records["data.pkl"].file_size)  # One byte of it can make a whole dict.

        def contents(name: str, most: int) -> bytes:
            with archive.open(records[name]) as record:
                return record.read(most)

        program = contents("data.pkl", records["data.pkl"].file_size + 1)
        result = Machine(len(program), blocks.find).run(program)
        byteorder = contents("byteorder", 8).decode() if "byteorder" in records else "little"
        require(byteorder in ("little", "big"), "its byte order is unknown")
        for key, block in blocks.items():
            info, size = records.get(f"data/{key}"), block.array.size * block.saved_as.itemsize
            require(info and info.file_size == size, "a tensor's data is missing or the wrong size")
            with archive.open(records[f"data/{key}"]) as record:
                block.fill(record, byteorder)
    return result, list(blocks.values())


def _read_legacy(source: Any) -> tuple[Any, list[Block]]:
    """Before version 1.6: five pickles, then each block's length and values."""
    blocks = _Blocks(source.size)
    machine = Machine(source.size, blocks.find)
    _magic, _version, _system, result, keys = [machine.run(source) for _ in range(5)]
    listed = type(keys) is list and all(type(key) is str for key in keys)
    require(listed and sorted(keys) == sorted(blocks), "a tensor's data is missing")
    for key in keys:
        count = int.from_bytes(source.read(8), "little")
        require(count == blocks[key].array.size, "a tensor's data is the wrong size")
        blocks[key].fill(source, "little")
    return result, list(blocks.values())
