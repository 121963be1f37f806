"""Other ways to call a function: with `out=`, and with its scale factors first.

Both wrap the finished function, so that operators and layers pay nothing for them.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from ..core.modes import is_grad_enabled
from ..core.tensor import Tensor
from ..core.writes import update
from .arguments import require_tensors
from .memory import resize_

Function = TypeVar("Function", bound=Callable[..., Any])

# How many tensors each function takes, and the factors that PyTorch 0.4 wrote before them.
_FACTORS = {
    **dict.fromkeys(["add", "sub"], (2, ("alpha",))),
    **dict.fromkeys(["addcdiv", "addcmul"], (3, ("value",))),
    **dict.fromkeys(["addbmm", "addmm", "addmv", "addr", "baddbmm"], (3, ("beta", "alpha"))),
}

_WITH_OUT = """add addbmm addcdiv addcmul addmm addmv addr all amax amin any arange argmax argmin
    baddbmm bernoulli bmm cat clamp clip concat concatenate cross cumprod cumsum diag div divide dot
    empty eye full gather hstack index_select inverse kron kthvalue lerp linspace logspace logsumexp
    masked_select matmul max mean median min mm mode mul multinomial multiply mv nonzero norm normal
    ones outer pow prod rand randint randn randperm round sort square stack std sub subtract sum
    tensordot topk tril triu true_divide var vstack where zeros""".split()  # noqa: SIM905


def factors_first(function: Function) -> Function:
    """Let `w.add_(grad, alpha=-lr)` also be written `w.add_(-lr, grad)`, as older courses do."""
    count, names = _FACTORS[function.__name__.rstrip("_")]

    @functools.wraps(function)
    def either(*args: Any, **options: Any) -> Any:
        if count < len(args) <= count + len(names):
            head, last = list(args[: 1 - count]), args[1 - count :]
            first = head.pop(0 if isinstance(head[0], Tensor) else 1)
            args, options = (first, *last), dict(**options, **dict(zip(names, head, strict=False)))
        return function(*args, **options)

    return cast(Function, either)


def accept_out(namespace: dict[str, Any]) -> None:
    """Give the package's own functions their `out=`, which methods do not have."""
    for name in _WITH_OUT:
        function = namespace[name]
        namespace[name] = _with_out(name, factors_first(function) if name in _FACTORS else function)
        namespace[name].__module__ = namespace["__name__"]  # Where pickle must look for it.


def _with_out(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    makes = name in _MAKERS

    @functools.wraps(function)
    def call(*args: Any, out: Any = None, **options: Any) -> Any:
        if out is None:
            return function(*args, **options)
        if makes and isinstance(out, Tensor):
            options.setdefault("dtype", out.dtype)
        return deliver(name, function(*args, **options), out)

    call.__qualname__ = name
    return call


_MAKERS = {"arange", "empty", "eye", "full", "linspace", "logspace", "ones", "zeros"}
_MAKERS |= {"rand", "randint", "randn", "randperm"}


def deliver(name: str, result: Any, out: Any) -> Any:
    """Copy a result into `out`, which takes its shape. Several results need several tensors."""
    if isinstance(result, tuple):
        if not isinstance(out, (tuple, list)) or len(out) != len(result):
            raise TypeError(f"{name}: out must be {len(result)} tensors, one for each result.")
        parts = [deliver(name, *pair) for pair in zip(result, out, strict=True)]
        return getattr(result, "_make", tuple)(parts)
    require_tensors(name, out)
    if is_grad_enabled() and (result.requires_grad or out.requires_grad):
        raise RuntimeError(
            f"{name}: out= is not recorded for backward, and a tensor here requires grad. Assign "
            "the result instead, or call it inside `with no_grad():`."
        )
    if out.shape != result.shape:
        resize_(out, result.shape)
    return update(name, lambda _: result, out)
