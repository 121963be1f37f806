"""The transforms as plain functions. An image is Pillow's, or a tensor of shape (..., C, H, W)."""

from .colours import *
from .converting import *
from .images import *
from .shaping import *
from .warping import *
