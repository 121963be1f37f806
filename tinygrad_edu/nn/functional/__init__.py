"""Layers and losses as plain functions, usually imported as `F`."""

from ...ops.padding import pad as pad
from ...ops.products import linear as linear
from ...ops.similarity import *
from .activations import *
from .attention import *
from .bilinear_form import *
from .class_losses import *
from .convolution import *
from .ctc import *
from .dropping import *
from .lookup import *
from .losses import *
from .margin_losses import *
from .normalization import *
from .pooling import *
from .probabilities import *
from .resizing import *
from .warping import *
