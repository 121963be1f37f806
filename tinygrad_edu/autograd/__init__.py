"""Asking for gradients directly, defining your own ops, and checking them."""

from ..core.modes import enable_grad, inference_mode, no_grad, set_grad_enabled
from . import functional
from .anomaly import detect_anomaly, set_detect_anomaly
from .checking import GradcheckError, gradcheck, gradgradcheck
from .function import Function
from .gradients import backward, grad
from .variable import Variable

__all__ = [
    "Function",
    "GradcheckError",
    "Variable",
    "backward",
    "detect_anomaly",
    "enable_grad",
    "functional",
    "grad",
    "gradcheck",
    "gradgradcheck",
    "inference_mode",
    "no_grad",
    "set_detect_anomaly",
    "set_grad_enabled",
]
