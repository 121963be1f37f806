"""Steps that prepare an image for a network. The random ones draw what torchvision's draw."""

from ...names import inner_module
from . import functional, v2
from .augmenting import *
from .composing import *
from .fixed import *
from .functional import InterpolationMode
from .random_colours import *
from .random_shapes import *
from .random_warps import *

# Many programs write `from torchvision.transforms import transforms`.
inner_module(f"{__name__}.transforms", **{k: v for k, v in globals().items() if k[0].isupper()})
