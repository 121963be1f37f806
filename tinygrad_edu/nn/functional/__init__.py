"""Layers and losses as plain functions, usually imported as `F`."""

from ...ops.padding import pad as pad
from ...ops.products import linear as linear
from .activations import *
from .losses import *
