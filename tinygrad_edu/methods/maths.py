"""The operators, and the methods that compute."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import ops
from ..core.op import Op, labelled
from ..core.tensor import Tensor
from ..ops import arithmetic
from ..ops.arguments import Operand
from ..ops.spellings import factors_first

_OPERANDS = (Tensor, float, int, np.ndarray, np.generic)

Operator = Callable[[Tensor, Any], Tensor]


def _operator(op: Op) -> Operator:
    def method(self: Tensor, other: Any) -> Tensor:
        return op.apply(self, other) if isinstance(other, _OPERANDS) else NotImplemented

    return method


def _reflected(op: Op, label: str | None = None) -> Operator:
    def method(self: Tensor, other: Any) -> Tensor:
        if not isinstance(other, _OPERANDS):
            return NotImplemented  # type: ignore[no-any-return]
        result = op.apply(other, self)
        return result if label is None else labelled(result, label)

    return method


def _operand(other: Any) -> Any:
    return ops.from_numpy(other) if isinstance(other, np.ndarray) else other


class Maths:
    # Operators

    __add__ = _operator(arithmetic._add)
    __sub__ = _operator(arithmetic._sub)
    __mul__ = _operator(arithmetic._mul)
    __truediv__ = _operator(arithmetic._div)
    __floordiv__ = _operator(ops.floor_divide)
    __lshift__ = _operator(ops.bitwise_left_shift)
    __rshift__ = _operator(ops.bitwise_right_shift)
    __and__ = _operator(ops.bitwise_and)
    __or__ = _operator(ops.bitwise_or)
    __xor__ = _operator(ops.bitwise_xor)
    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__
    __rsub__ = _reflected(arithmetic._sub, "RsubBackward1")
    __rtruediv__ = _reflected(arithmetic._div, "MulBackward0")
    __rfloordiv__ = _reflected(ops.floor_divide)
    __rlshift__ = _reflected(ops.bitwise_left_shift)
    __rrshift__ = _reflected(ops.bitwise_right_shift)
    __eq__ = _operator(ops.eq)  # type: ignore[assignment]
    __ne__ = _operator(ops.ne)  # type: ignore[assignment]
    __hash__ = object.__hash__  # By identity, although == compares elements.
    __lt__ = _operator(ops.lt)
    __le__ = _operator(ops.le)
    __gt__ = _operator(ops.gt)
    __ge__ = _operator(ops.ge)
    __pow__ = ops.pow
    __mod__ = ops.remainder
    __pos__ = ops.positive
    __neg__ = ops.neg
    __abs__ = ops.abs
    __invert__ = ops.bitwise_not

    def __rmod__(self: Any, other: Operand) -> Tensor:
        return ops.remainder(other, self)

    def __rpow__(self: Any, base: Operand) -> Tensor:
        return ops.pow(base, self)

    def __matmul__(self: Any, other: Tensor) -> Tensor:
        return ops.matmul(self, _operand(other))

    def __rmatmul__(self: Any, other: Tensor) -> Tensor:
        return ops.matmul(_operand(other), self)

    def where(self: Any, condition: Tensor, other: Operand) -> Tensor:
        """This tensor where the condition holds, and `other` elsewhere."""
        return ops.where(condition, self, other)

    def polygamma(self: Any, n: int) -> Tensor:
        """The `n`th derivative of `digamma`."""
        return ops.polygamma(n, self)

    # Ops

    abs = absolute = ops.abs
    acos = arccos = ops.acos
    acosh = arccosh = ops.acosh
    add = factors_first(ops.add)
    addbmm = factors_first(ops.addbmm)
    addcdiv = factors_first(ops.addcdiv)
    addcmul = factors_first(ops.addcmul)
    addmm = factors_first(ops.addmm)
    addmv = factors_first(ops.addmv)
    addr = factors_first(ops.addr)
    all = ops.all
    allclose = ops.allclose
    amax = ops.amax
    amin = ops.amin
    aminmax = ops.aminmax
    any = ops.any
    argmax = ops.argmax
    argmin = ops.argmin
    argsort = ops.argsort
    asin = arcsin = ops.asin
    asinh = arcsinh = ops.asinh
    atan = arctan = ops.atan
    atan2 = arctan2 = ops.atan2
    atanh = arctanh = ops.atanh
    baddbmm = factors_first(ops.baddbmm)
    bincount = ops.bincount
    bitwise_and = ops.bitwise_and
    bitwise_left_shift = ops.bitwise_left_shift
    bitwise_not = ops.bitwise_not
    bitwise_or = ops.bitwise_or
    bitwise_right_shift = ops.bitwise_right_shift
    bitwise_xor = ops.bitwise_xor
    bmm = ops.bmm
    ceil = ops.ceil
    cholesky = ops.cholesky
    cholesky_inverse = ops.cholesky_inverse
    cholesky_solve = ops.cholesky_solve
    clamp = clip = ops.clamp
    clamp_max = ops.clamp_max
    clamp_min = ops.clamp_min
    copysign = ops.copysign
    corrcoef = ops.corrcoef
    cos = ops.cos
    cosh = ops.cosh
    count_nonzero = ops.count_nonzero
    cov = ops.cov
    cross = ops.cross
    cummax = ops.cummax
    cummin = ops.cummin
    cumprod = ops.cumprod
    cumsum = ops.cumsum
    deg2rad = ops.deg2rad
    det = ops.det
    diff = ops.diff
    digamma = ops.digamma
    dist = ops.dist
    div = divide = true_divide = ops.div
    dot = ops.dot
    eq = ops.eq
    equal = ops.equal
    erf = ops.erf
    erfc = ops.erfc
    erfinv = ops.erfinv
    exp = ops.exp
    exp2 = ops.exp2
    expm1 = ops.expm1
    float_power = ops.float_power
    floor = ops.floor
    floor_divide = ops.floor_divide
    fmax = ops.fmax
    fmin = ops.fmin
    fmod = ops.fmod
    frac = ops.frac
    gcd = ops.gcd
    ge = greater_equal = ops.ge
    gt = greater = ops.gt
    heaviside = ops.heaviside
    histc = ops.histc
    histogram = ops.histogram
    hypot = ops.hypot
    inner = ops.inner
    inverse = ops.inverse
    isclose = ops.isclose
    isfinite = ops.isfinite
    isinf = ops.isinf
    isnan = ops.isnan
    isneginf = ops.isneginf
    isposinf = ops.isposinf
    isreal = ops.isreal
    kron = ops.kron
    kthvalue = ops.kthvalue
    lcm = ops.lcm
    ldexp = ops.ldexp
    le = less_equal = ops.le
    lerp = ops.lerp
    lgamma = ops.lgamma
    log = ops.log
    log10 = ops.log10
    log1p = ops.log1p
    log2 = ops.log2
    log_softmax = ops.log_softmax
    logaddexp = ops.logaddexp
    logaddexp2 = ops.logaddexp2
    logcumsumexp = ops.logcumsumexp
    logdet = ops.logdet
    logical_and = ops.logical_and
    logical_not = ops.logical_not
    logical_or = ops.logical_or
    logical_xor = ops.logical_xor
    logit = ops.logit
    logsumexp = ops.logsumexp
    lt = less = ops.lt
    masked_fill = ops.masked_fill
    matmul = ops.matmul
    matrix_exp = ops.matrix_exp
    matrix_power = ops.matrix_power
    max = ops.max
    maximum = ops.maximum
    mean = ops.mean
    median = ops.median
    min = ops.min
    minimum = ops.minimum
    mm = ops.mm
    mode = ops.mode
    msort = ops.msort
    mul = multiply = ops.mul
    mv = ops.mv
    mvlgamma = ops.mvlgamma
    nan_to_num = ops.nan_to_num
    nanmean = ops.nanmean
    nanmedian = ops.nanmedian
    nanquantile = ops.nanquantile
    nansum = ops.nansum
    ne = not_equal = ops.ne
    neg = negative = ops.neg
    nextafter = ops.nextafter
    norm = ops.norm
    outer = ger = ops.outer
    pinverse = ops.pinverse
    positive = ops.positive
    pow = ops.pow
    prod = ops.prod
    qr = ops.qr
    quantile = ops.quantile
    rad2deg = ops.rad2deg
    reciprocal = ops.reciprocal
    relu = ops.relu
    remainder = ops.remainder
    renorm = ops.renorm
    round = ops.round
    rsqrt = ops.rsqrt
    sigmoid = ops.sigmoid
    sign = sgn = ops.sign
    signbit = ops.signbit
    sin = ops.sin
    sinc = ops.sinc
    sinh = ops.sinh
    slogdet = ops.slogdet
    softmax = ops.softmax
    sort = ops.sort
    sqrt = ops.sqrt
    square = ops.square
    std = ops.std
    sub = subtract = factors_first(ops.sub)
    sum = ops.sum
    svd = ops.svd
    tan = ops.tan
    tanh = ops.tanh
    topk = ops.topk
    trace = ops.trace
    trunc = fix = ops.trunc
    unique = ops.unique
    unique_consecutive = ops.unique_consecutive
    var = ops.var
    vdot = ops.vdot
    xlogy = ops.xlogy
