"""Writing a pickle that spells everything as PyTorch does, whether or not that is installed."""

import collections
import pickle
import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ..core import dtypes
from ..core.storage import _whole
from ..core.tensor import Tensor, wrap
from ..devices import device
from ..kernels import Array
from ..nn import Module, Parameter
from ..ops.arguments import Size
from ..version import Version
from . import allowed
from .blocks import STORAGE_NAMES, UNTYPED, Block
from .errors import STATE_DICT_WAY, CheckpointError
from .unpickling import Machine


class _Name(NamedTuple):
    path: str


class _Call(NamedTuple):
    path: str
    args: tuple[Any, ...]
    state: Any = None


class _Window(NamedTuple):
    """Stands for a tensor's block and offset, which depend on the other tensors in the file."""

    array: Array


_NO_HOOKS = _Call("collections.OrderedDict", ())
_DICTS = (dict, collections.OrderedDict, collections.defaultdict)


def dump(value: object) -> tuple[bytes, list[Block]]:
    """The pickle, and the blocks of memory that it refers to by number."""
    writer = _Writer()
    try:
        writer.add(value, "")
        program, blocks = writer.finish()
        # Reading it back now is the surest way never to write what we could not load.
        Machine(len(program), lambda reference: blocks[int(reference[2])]).run(program)
    except RecursionError:
        raise TypeError("save: the data is nested too deeply, or a set holds itself.") from None
    except CheckpointError as error:
        raise TypeError(f"save: this could not be loaded again, because {error}") from None
    return program, blocks


class _Writer:
    def __init__(self) -> None:
        self.parts: list[bytes | _Window] = []
        self.seen: dict[int, tuple[int, Any]] = {}  # Holding each value keeps its id its own.

    def add(self, value: Any, where: str) -> None:
        """Write instructions that leave `value` on the stack. `where` is for error messages."""
        kind = type(value)
        if id(value) in self.seen:
            self.parts.append(pickle.LONG_BINGET + struct.pack("<I", self.seen[id(value)][0]))
        elif kind is _Window:
            self.parts.append(value)
        elif literal := _literal(value):
            self.parts.append(literal)
            if len(literal) > 64:
                self._remember(value)
        elif kind is _Call:
            self.add(_Name(value.path), where)
            self.parts.append(pickle.MARK)
            for arg in value.args:
                self.add(arg, where)
            self.parts.append(pickle.TUPLE + pickle.REDUCE)
            self._set_state(value.state, where)
        elif kind is tuple:
            self._add_items(value, pickle.TUPLE, where)
            self._remember(value)
        else:
            self._add_object(value, where)

    def _add_object(self, value: Any, where: str) -> None:
        """A container is remembered while still empty, because it may hold itself."""
        kind = type(value)
        if kind in (list, dict):
            self.parts.append(pickle.EMPTY_LIST if kind is list else pickle.EMPTY_DICT)
        else:
            self.add(_recipe(value, where), where)
        self._remember(value)
        if kind in (list, collections.deque):
            self._add_items(value, pickle.APPENDS, where)
        elif kind in _DICTS:
            self.parts.append(pickle.MARK)
            for key, item in value.items():
                self.add(key, where)
                self.add(item, f"{where}[{key!r}]")
            self.parts.append(pickle.SETITEMS)
            if hasattr(value, "_metadata"):
                self._set_state({"_metadata": value._metadata}, where)

    def _add_items(self, items: Any, instruction: bytes, where: str) -> None:
        self.parts.append(pickle.MARK)
        for i, item in enumerate(items):
            self.add(item, f"{where}[{i}]")
        self.parts.append(instruction)

    def _set_state(self, state: Any, where: str) -> None:
        if state is not None:
            self.add(state, where)
            self.parts.append(pickle.BUILD)

    def _remember(self, value: Any) -> None:
        number, _ = self.seen.setdefault(id(value), (len(self.seen), value))
        self.parts.append(pickle.LONG_BINPUT + struct.pack("<I", number))

    def finish(self) -> tuple[bytes, list[Block]]:
        """Give the tensors that share memory one block, which spans just what they reach."""
        sharing = collections.defaultdict(list)
        for i, part in enumerate(self.parts):
            if isinstance(part, _Window):
                array = part.array
                alignment = byte_bounds(array)[0] % array.itemsize
                sharing[id(_whole(array)), array.dtype, alignment].append((i, array))
        program: list[Any] = list(self.parts)
        blocks: list[Block] = []
        for windows in sharing.values():
            flat = _span([array for _, array in windows])
            reference = _reference(flat, len(blocks))
            blocks.append(Block(flat, dtypes.DTYPES[flat.dtype]))
            for i, array in windows:
                offset = (byte_bounds(array)[0] - byte_bounds(flat)[0]) // flat.itemsize
                program[i] = reference + _literal(offset if array.size else 0)
        return b"".join([pickle.PROTO, b"\x02", *program, pickle.STOP]), blocks


def _span(arrays: list[Array]) -> Array:
    """The memory from the first element of any of the arrays to the last, as one flat array."""
    first, end = min(arrays, key=byte_bounds), max(byte_bounds(array)[1] for array in arrays)
    count = (end - byte_bounds(first)[0]) // first.itemsize
    return np.lib.stride_tricks.as_strided(first, (count,), (first.itemsize,))


def _reference(flat: Array, number: int) -> bytes:
    kind = STORAGE_NAMES.get(dtypes.DTYPES[flat.dtype], UNTYPED)
    fields = (
        "storage",
        _Name(kind),
        str(number),
        "cpu",
        flat.nbytes if kind == UNTYPED else flat.size,
    )
    return b"".join([pickle.MARK, *map(_literal, fields), pickle.TUPLE, pickle.BINPERSID])


def _literal(value: Any) -> bytes:
    """The one instruction that makes `value`, or nothing if there is none."""
    if isinstance(value, (np.number, np.bool_, np.str_)):
        value = value.item()  # PyTorch's own `load` refuses NumPy's scalars.
    kind = type(value)
    if kind is float:
        return pickle.BINFLOAT + struct.pack(">d", value)
    if kind is int and value.bit_length() < 32:
        return pickle.BININT + struct.pack("<i", value)
    if kind is int and (length := value.bit_length() // 8 + 1) < 256:
        return pickle.LONG1 + bytes([length]) + int.to_bytes(value, length, "little", signed=True)
    if kind in (str, Version) and len(text := str.encode(value, "utf-8", "surrogatepass")) < 2**32:
        return pickle.BINUNICODE + struct.pack("<I", len(text)) + text
    if kind is bool or value is None:
        return {True: pickle.NEWTRUE, False: pickle.NEWFALSE, None: pickle.NONE}[value]
    if kind is _Name or isinstance(value, dtypes.dtype):
        module, _, name = (value.path if kind is _Name else str(value)).rpartition(".")
        return pickle.GLOBAL + f"{module}\n{name}\n".encode()
    return b""


def _recipe(value: Any, where: str) -> _Call:
    """The call that makes `value` again, or an empty container of its kind."""
    kind = type(value)
    if isinstance(value, Tensor):
        return _tensor_recipe(value)
    if kind is np.ndarray and allowed.NUMPY_CODE.fullmatch(value.dtype.str[1:]):
        return _array_recipe(value)
    if kind is collections.defaultdict and value.default_factory in (None, *allowed.FACTORIES):
        factory = value.default_factory and _Name(f"builtins.{value.default_factory.__name__}")
        return _Call("collections.defaultdict", (factory,))
    if kind in _RECIPES:
        path, arguments = _RECIPES[kind]
        return _Call(path, arguments(value))
    raise _refusal(value, f"the value at {where}" if where else "this")


_RECIPES: dict[type, tuple[str, Any]] = {
    Size: ("torch.Size", lambda size: (tuple(size),)),
    device: ("torch.device", lambda place: (str(place),)),
    collections.Counter: ("collections.Counter", lambda counts: (dict(counts),)),
    collections.OrderedDict: ("collections.OrderedDict", lambda _: ()),
    collections.deque: ("collections.deque", lambda queue: ((), queue.maxlen)),
    bytes: ("_codecs.encode", lambda data: (data.decode("latin1"), "latin1")),
    bytearray: ("builtins.bytearray", lambda data: (bytes(data),)),
    complex: ("builtins.complex", lambda z: (z.real, z.imag)),
    frozenset: ("builtins.frozenset", lambda members: (list(members),)),
    range: ("builtins.range", lambda r: (r.start, r.stop, r.step)),
    set: ("builtins.set", lambda members: (list(members),)),
}


def _tensor_recipe(tensor: Tensor) -> _Call:
    array, is_parameter = tensor._array, isinstance(tensor, Parameter)
    if not array.size or any(step < 0 or step % array.itemsize for step in array.strides):
        array = array.copy()  # PyTorch has no such strides.
    tracked = tensor.requires_grad
    args = (
        _Window(array),
        array.shape,
        wrap(array).stride(),
        tracked and not is_parameter,
        _NO_HOOKS,
    )
    plain = _Call("torch._utils._rebuild_tensor_v2", args)
    if tensor.dtype not in STORAGE_NAMES:
        plain = _Call("torch._utils._rebuild_tensor_v3", (*args, tensor.dtype))
    attributes = {name: value for name, value in vars(tensor).items() if name != "_leaf"}
    if is_parameter and attributes:
        with_state = (plain, tracked, _NO_HOOKS, attributes)
        return _Call("torch._utils._rebuild_parameter_with_state", with_state)
    if is_parameter:
        return _Call("torch._utils._rebuild_parameter", (plain, tracked, _NO_HOOKS))
    if attributes:
        with_type = (_Name(plain.path), _Name("torch.Tensor"), plain.args, attributes)
        return _Call("torch._tensor._rebuild_from_type_v2", with_type)
    return plain


def _array_recipe(array: Array) -> _Call:
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    dtype = _Call("numpy.dtype", *array.dtype.__reduce__()[1:])
    state = (1, array.shape, dtype, False, array.tobytes())
    return _Call("numpy._core.multiarray._reconstruct", (_Name("numpy.ndarray"), (0,), b"b"), state)


def _refusal(value: Any, what: str) -> TypeError:
    name = type(value).__name__
    if isinstance(value, Module):
        return TypeError(
            f"save: {what} is a whole module ({name}), and loading one would mean running code "
            f"from the file. {STATE_DICT_WAY}"
        )
    if hasattr(value, "state_dict"):
        fix = "Save its state_dict()"
    elif getattr(value, "__name__", None) == "state_dict":
        fix = "Call it: state_dict()"
    elif isinstance(value, (dict, list, tuple)):
        fix = "Convert it with dict(...), list(...) or tuple(...)"
    else:
        fix = "Convert it, with vars(...), str(...) or list(...) for example"
    return TypeError(
        f"save: {what} is a {name}, and a checkpoint holds only tensors, NumPy arrays of numbers "
        f"or text, numbers, strings, and plain containers of those. {fix}."
    )
