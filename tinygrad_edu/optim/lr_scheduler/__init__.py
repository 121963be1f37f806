"""Schedulers: they change an optimizer's learning rates as training goes on."""

from .base import LRScheduler as LRScheduler
from .combined import *
from .cycles import *
from .decay import *
from .plateau import *

_LRScheduler = LRScheduler  # Its older name.
