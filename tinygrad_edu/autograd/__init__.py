"""Asking for gradients directly, defining your own ops, and checking them."""

from ..core.modes import enable_grad, inference_mode, no_grad, set_grad_enabled
from .checking import GradcheckError, gradcheck, gradgradcheck
from .function import Function
from .gradients import backward, grad

__all__ = [
    "Function",
    "GradcheckError",
    "backward",
    "enable_grad",
    "grad",
    "gradcheck",
    "gradgradcheck",
    "inference_mode",
    "no_grad",
    "set_grad_enabled",
]
