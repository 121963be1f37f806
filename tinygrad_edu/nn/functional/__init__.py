"""Layers and losses as plain functions, usually imported as `F`."""

from ...ops.products import linear as linear
from .activations import *
from .losses import *
