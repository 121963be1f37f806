"""Steps that prepare an image for a network. The random ones draw what torchvision's draw."""

from . import functional, v2
from .augmenting import *
from .composing import *
from .fixed import *
from .functional import InterpolationMode
from .random_colours import *
from .random_shapes import *
