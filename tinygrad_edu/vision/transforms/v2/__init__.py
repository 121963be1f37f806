"""The transforms under the names of `torchvision.transforms.v2`.

These also take an image with its label, as in `flip(image, label)`, and change only the image.
"""

from ..functional import InterpolationMode
from . import functional
from .base import Transform
from .composing import *
from .steps import *
