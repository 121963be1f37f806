"""Layers, losses, and the `Module` class that models are built from."""

from . import functional as functional, init as init, modules as modules, utils as utils
from .activations import *
from .attention import *
from .cells import *
from .containers import *
from .convolution import *
from .dropout import *
from .embedding import *
from .lazy import *
from .linear import *
from .losses import *
from .margin_losses import *
from .module import Module as Module
from .normalization import *
from .padding import *
from .parallel import *
from .parameter import Buffer as Buffer, Parameter as Parameter
from .pooling import *
from .recurrent import *
from .resizing import *
from .transformer import *
from .transformer_layers import *
from .uninitialized import *
