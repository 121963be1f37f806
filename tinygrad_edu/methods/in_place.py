"""The methods and operators that compute in place, such as `x.relu_()` and `x += y`."""

import operator
from collections.abc import Callable

from .. import ops
from ..core.tensor import Tensor
from ..ops import arithmetic
from ..ops.arguments import Number, Operand
from ..ops.in_place import in_place, masked_fill_
from ..ops.spellings import factors_first


def _with_alpha(write: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """From `+=`, make `add_`."""

    def method(input: Tensor, other: Operand, *, alpha: Number = 1) -> Tensor:
        if alpha != 1:
            other = arithmetic._scaled(write.__name__, input, other, alpha)
        return write(input, other)

    method.__name__ = method.__qualname__ = write.__name__
    method.__doc__ = write.__doc__
    return factors_first(method)


class InPlace:
    abs_ = absolute_ = in_place(ops.abs)
    acos_ = arccos_ = in_place(ops.acos)
    acosh_ = arccosh_ = in_place(ops.acosh)
    __iadd__ = in_place(ops.add, operator.iadd)
    add_ = _with_alpha(__iadd__)
    addbmm_ = factors_first(in_place(ops.addbmm))
    addcdiv_ = factors_first(in_place(ops.addcdiv))
    addcmul_ = factors_first(in_place(ops.addcmul))
    addmm_ = factors_first(in_place(ops.addmm))
    addmv_ = factors_first(in_place(ops.addmv))
    addr_ = factors_first(in_place(ops.addr))
    asin_ = arcsin_ = in_place(ops.asin)
    asinh_ = arcsinh_ = in_place(ops.asinh)
    atan_ = arctan_ = in_place(ops.atan)
    atan2_ = arctan2_ = in_place(ops.atan2)
    atanh_ = arctanh_ = in_place(ops.atanh)
    baddbmm_ = factors_first(in_place(ops.baddbmm))
    bitwise_and_ = __iand__ = in_place(ops.bitwise_and)
    bitwise_left_shift_ = __ilshift__ = in_place(ops.bitwise_left_shift)
    bitwise_not_ = in_place(ops.bitwise_not)
    bitwise_or_ = __ior__ = in_place(ops.bitwise_or)
    bitwise_right_shift_ = __irshift__ = in_place(ops.bitwise_right_shift)
    bitwise_xor_ = __ixor__ = in_place(ops.bitwise_xor)
    ceil_ = in_place(ops.ceil)
    clamp_ = clip_ = in_place(ops.clamp)
    clamp_max_ = in_place(ops.clamp_max)
    clamp_min_ = in_place(ops.clamp_min)
    copysign_ = in_place(ops.copysign)
    cos_ = in_place(ops.cos)
    cosh_ = in_place(ops.cosh)
    cumprod_ = in_place(ops.cumprod)
    cumsum_ = in_place(ops.cumsum)
    deg2rad_ = in_place(ops.deg2rad)
    digamma_ = in_place(ops.digamma)
    div_ = divide_ = true_divide_ = __itruediv__ = in_place(ops.div, operator.itruediv)
    eq_ = in_place(ops.eq)
    erf_ = in_place(ops.erf)
    erfc_ = in_place(ops.erfc)
    erfinv_ = in_place(ops.erfinv)
    exp_ = in_place(ops.exp)
    exp2_ = in_place(ops.exp2)
    expm1_ = in_place(ops.expm1)
    float_power_ = in_place(ops.float_power)
    floor_ = in_place(ops.floor)
    floor_divide_ = __ifloordiv__ = in_place(ops.floor_divide)
    fmod_ = in_place(ops.fmod)
    frac_ = in_place(ops.frac)
    gcd_ = in_place(ops.gcd)
    ge_ = greater_equal_ = in_place(ops.ge)
    gt_ = greater_ = in_place(ops.gt)
    heaviside_ = in_place(ops.heaviside)
    hypot_ = in_place(ops.hypot)
    lcm_ = in_place(ops.lcm)
    ldexp_ = in_place(ops.ldexp)
    le_ = less_equal_ = in_place(ops.le)
    lerp_ = in_place(ops.lerp)
    lgamma_ = in_place(ops.lgamma)
    log_ = in_place(ops.log)
    log10_ = in_place(ops.log10)
    log1p_ = in_place(ops.log1p)
    log2_ = in_place(ops.log2)
    logical_and_ = in_place(ops.logical_and)
    logical_not_ = in_place(ops.logical_not)
    logical_or_ = in_place(ops.logical_or)
    logical_xor_ = in_place(ops.logical_xor)
    logit_ = in_place(ops.logit)
    lt_ = less_ = in_place(ops.lt)
    masked_fill_ = masked_fill_
    mul_ = multiply_ = __imul__ = in_place(ops.mul, operator.imul)
    mvlgamma_ = in_place(ops.mvlgamma)
    nan_to_num_ = in_place(ops.nan_to_num)
    ne_ = not_equal_ = in_place(ops.ne)
    neg_ = negative_ = in_place(ops.neg)
    nextafter_ = in_place(ops.nextafter)
    pow_ = __ipow__ = in_place(ops.pow)
    rad2deg_ = in_place(ops.rad2deg)
    reciprocal_ = in_place(ops.reciprocal)
    relu_ = in_place(ops.relu)
    remainder_ = __imod__ = in_place(ops.remainder)
    renorm_ = in_place(ops.renorm)
    round_ = in_place(ops.round)
    rsqrt_ = in_place(ops.rsqrt)
    sigmoid_ = in_place(ops.sigmoid)
    sign_ = sgn_ = in_place(ops.sign)
    sin_ = in_place(ops.sin)
    sinc_ = in_place(ops.sinc)
    sinh_ = in_place(ops.sinh)
    sqrt_ = in_place(ops.sqrt)
    square_ = in_place(ops.square)
    __isub__ = in_place(ops.sub, operator.isub)
    sub_ = subtract_ = _with_alpha(__isub__)
    tan_ = in_place(ops.tan)
    tanh_ = in_place(ops.tanh)
    trunc_ = fix_ = in_place(ops.trunc)
    xlogy_ = in_place(ops.xlogy)
