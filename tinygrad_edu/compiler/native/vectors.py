"""`Vector`: a value in LLVM's IR. Arithmetic on these writes the instructions that would do it.

The IR names no processor's own instructions. LLVM fits each vector to the registers that there are.
"""

import operator
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from . import maths

BOOL = np.dtype(bool)
_TYPES = {"f4": "float", "f8": "double", "b1": "i1"}
_TYPES |= {f"{kind}{size}": f"i{8 * size}" for kind in "iu" for size in (1, 2, 4, 8)}


def has_type(dtype: Any) -> bool:
    return dtype.str[1:] in _TYPES


def scalar_type(dtype: Any) -> str:
    return _TYPES[dtype.str[1:]]


class Function:
    """The body of one function, as it is written."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.declarations: set[str] = set()
        self._count = 0

    def name(self, stem: str = "%v") -> str:
        self._count += 1
        return f"{stem}{self._count}"

    def do(self, instruction: str) -> str:
        name = self.name()
        self.lines.append(f"  {name} = {instruction}")
        return name


_Operator = Callable[["Vector", Any], "Vector"]


def _arithmetic(on_floats: str, on_integers: str) -> _Operator:
    def method(self: "Vector", other: Any) -> "Vector":
        name = on_floats if self.dtype.kind == "f" else on_integers
        return self.made(f"{name} {self}, {self.like(other).name}")

    return method


def _comparison(on_floats: str, on_integers: str) -> _Operator:
    def method(self: "Vector", other: Any) -> "Vector":
        sign = "" if on_integers in ("eq", "ne") else "s" if self.dtype.kind == "i" else "u"
        test = f"fcmp {on_floats}" if self.dtype.kind == "f" else f"icmp {sign}{on_integers}"
        return self.made(f"{test} {self}, {self.like(other).name}", BOOL)

    return method


class Vector:
    def __init__(self, function: Function, name: str, dtype: Any, width: int) -> None:
        self.function, self.name, self.dtype, self.width = function, name, np.dtype(dtype), width
        self.number: Any = None  # If it is a constant.

    @property
    def type(self) -> str:
        return f"<{self.width} x {scalar_type(self.dtype)}>"

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def made(self, instruction: str, dtype: Any = None, width: int = 0) -> "Vector":
        name = self.function.do(instruction)
        return Vector(self.function, name, dtype or self.dtype, width or self.width)

    def like(self, x: Any) -> "Vector":
        return x if isinstance(x, Vector) else constant(self.function, x, self.dtype, self.width)

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __sub__ = _arithmetic("fsub", "sub")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __truediv__ = _arithmetic("fdiv", "")
    __and__ = _arithmetic("", "and")
    __or__ = _arithmetic("", "or")
    __xor__ = _arithmetic("", "xor")
    __lshift__ = _arithmetic("", "shl")
    __rshift__ = _arithmetic("", "ashr")
    __lt__ = _comparison("olt", "lt")
    __le__ = _comparison("ole", "le")
    __gt__ = _comparison("ogt", "gt")
    __ge__ = _comparison("oge", "ge")
    equals = _comparison("oeq", "eq")
    differs = _comparison("une", "ne")

    def __neg__(self) -> "Vector":
        return self.made(f"fneg {self}") if self.dtype.kind == "f" else self.like(0) - self

    def __invert__(self) -> "Vector":
        return self ^ self.like(~self.dtype.type(0))

    def __abs__(self) -> "Vector":
        return self.call("fabs") if self.dtype.kind == "f" else (self < 0).choose(-self, self)

    def choose(self, yes: Any, no: Any) -> "Vector":
        model = yes if isinstance(yes, Vector) else no
        return self.made(f"select {self}, {model.like(yes)}, {model.like(no)}", model.dtype)

    def call(self, intrinsic: str, *others: Any) -> "Vector":
        name = f"@llvm.{intrinsic}.{self._suffix}"
        types = ", ".join([self.type] * (1 + len(others)))
        self.function.declarations.add(f"declare {self.type} {name}({types})")
        return self.made(
            f"call {self.type} {name}({', '.join(map(str, map(self.like, (self, *others))))})"
        )

    @property
    def _suffix(self) -> str:
        scalar = (
            f"f{8 * self.dtype.itemsize}" if self.dtype.kind == "f" else scalar_type(self.dtype)
        )
        return f"v{self.width}{scalar}"

    def times_plus(self, factor: Any, term: Any) -> "Vector":
        """`self * factor + term`, rounded once where the processor can."""
        return self.call("fmuladd", factor, term)

    def maximum(self, other: "Vector") -> "Vector":
        return self._or_nan(self < other, other).choose(other, self)

    def minimum(self, other: "Vector") -> "Vector":
        return self._or_nan(self > other, other).choose(other, self)

    def _or_nan(self, wins: "Vector", other: "Vector") -> "Vector":
        """NaN spreads, as in NumPy. Ours is kept because comparisons with it fail."""
        may_be_nan = self.dtype.kind == "f" and (other.number is None or np.isnan(other.number))
        return wins | other.differs(other) if may_be_nan else wins

    def sign(self) -> "Vector":
        return (self > 0).choose(1, (self < 0).choose(self.like(0) - 1, self))

    def cast(self, dtype: Any) -> "Vector":
        old, new = self.dtype, np.dtype(dtype)
        if new == BOOL != old:
            return self.differs(0)
        if scalar_type(old) == scalar_type(new):
            return Vector(self.function, self.name, new, self.width)
        if old.kind == "f":
            how = "fpext" if new.itemsize > old.itemsize else "fptrunc"
        elif new.kind == "f":
            how = "sitofp" if old.kind == "i" else "uitofp"
        else:
            how = "trunc" if new.itemsize < old.itemsize else "sext" if old.kind == "i" else "zext"
        return self.made(f"{how} {self} to <{self.width} x {scalar_type(new)}>", new)

    def bits_as(self, dtype: Any) -> "Vector":
        return self.made(
            f"bitcast {self} to <{self.width} x {scalar_type(np.dtype(dtype))}>", dtype
        )

    # Across the lanes

    def shuffled(self, lanes: Any, other: "Vector | None" = None) -> "Vector":
        """These lanes, counting on from the end of this vector into the other."""
        lanes = list(lanes)
        mask = (
            f"<{', '.join(f'i32 {lane}' for lane in lanes)}>" if any(lanes) else "zeroinitializer"
        )
        second = other or f"{self.type} poison"
        return self.made(
            f"shufflevector {self}, {second}, <{len(lanes)} x i32> {mask}", None, len(lanes)
        )

    def widened(self, width: int) -> "Vector":
        if width == self.width:
            return self
        if self.number is not None:
            return constant(self.function, self.number, self.dtype, width)
        return self.shuffled([0] * width)

    def folded(self, combine: Callable[["Vector", "Vector"], "Vector"]) -> "Vector":
        """All the lanes combined into one, by halves."""
        x = self
        while (half := x.width // 2) >= 1:
            x = combine(x.shuffled(range(half)), x.shuffled(range(half, 2 * half)))
        return x

    def total(self) -> "Vector":
        if self.dtype.kind != "f" or self.width == 1:
            return self.folded(Vector.__add__)
        scalar, name = scalar_type(self.dtype), f"@llvm.vector.reduce.fadd.{self._suffix}"
        self.function.declarations.add(f"declare {scalar} {name}({scalar}, {self.type})")
        # `reassoc` lets the lanes be added in any order. It assumes nothing about the numbers.
        total = self.function.do(f"call reassoc {scalar} {name}({scalar} -0.0, {self})")
        return self.made(f"bitcast {scalar} {total} to <1 x {scalar}>", None, 1)

    def lane(self, i: int) -> str:
        return self.function.do(f"extractelement {self}, i32 {i}")


def constant(function: Function, number: Any, dtype: Any, width: int) -> Vector:
    number = np.dtype(dtype).type(number)
    # LLVM writes every float as a double's bits.
    text = f"0x{struct.pack('>d', number).hex()}" if number.dtype.kind == "f" else int(number)
    vector = Vector(function, f"splat ({scalar_type(number.dtype)} {text})", dtype, width)
    vector.number = number
    return vector


def joined(parts: list[Vector]) -> Vector:
    while len(parts) > 1:
        lanes = range(2 * parts[0].width)
        parts = [a.shuffled(lanes, b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def _is_true(x: Vector) -> Vector:
    return x.cast(BOOL)


_ON_ANY: dict[str, Callable[..., Vector]] = {
    "where": Vector.choose,
    "maximum": Vector.maximum,
    "minimum": Vector.minimum,
    "less": Vector.__lt__,
    "less_equal": Vector.__le__,
    "greater": Vector.__gt__,
    "greater_equal": Vector.__ge__,
    "equal": Vector.equals,
    "not_equal": Vector.differs,
    "bitwise_and": Vector.__and__,
    "bitwise_or": operator.or_,
    "bitwise_xor": Vector.__xor__,
    "invert": Vector.__invert__,
    "logical_and": lambda x, y: _is_true(x) & _is_true(y),
    "logical_or": lambda x, y: _is_true(x) | _is_true(y),
    "logical_not": lambda x: ~_is_true(x),
}
_ON_NUMBERS: dict[str, Callable[..., Vector]] = {
    "add": Vector.__add__,
    "subtract": Vector.__sub__,
    "multiply": Vector.__mul__,
    "negative": Vector.__neg__,
    "absolute": Vector.__abs__,
    "sign": Vector.sign,
}
_ON_FLOATS: dict[str, Callable[..., Vector]] = {
    "divide": Vector.__truediv__,
    "reciprocal": lambda x: x.like(1) / x,
    "sqrt": lambda x: x.call("sqrt"),
    "copysign": lambda x, y: x.call("copysign", y),
    "isnan": lambda x: x.differs(x),
    "isinf": lambda x: abs(x).equals(np.inf),
    "isfinite": lambda x: abs(x) < np.inf,
    **{f.__name__: f for f in (maths.exp, maths.expm1, maths.log, maths.log1p, maths.tanh)},
}
FUNCTIONS = _ON_ANY | _ON_NUMBERS | _ON_FLOATS


def can_compute(kind: str, result: Any, operand: Any) -> bool:
    if kind == "cast":  # Processors disagree on what integer a huge float or NaN becomes.
        return operand.kind != "f" or result.kind in "fb"
    allowed = _ON_ANY if operand.kind == "b" else _ON_ANY | _ON_NUMBERS
    return kind in (FUNCTIONS if operand.kind == "f" else allowed)
