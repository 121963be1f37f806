"""Tools for seeing what autograd does, and for finding out why training goes wrong."""

from ..watching import origins_wanted
from .derivation import derive
from .diagnosis import diagnose
from .drawing import draw
from .explaining import explain
from .hand_gradients import check_gradients

__all__ = ["check_gradients", "derive", "diagnose", "draw", "explain"]

origins_wanted.append(__name__)
