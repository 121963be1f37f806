"""Layers, losses, and the `Module` class that models are built from."""

from . import functional as functional
from . import init as init
from . import modules as modules
from . import utils as utils
from .activations import *
from .containers import *
from .lazy import *
from .linear import *
from .losses import *
from .module import Module as Module
from .parallel import *
from .parameter import Buffer as Buffer
from .parameter import Parameter as Parameter
from .dropout import *
from .normalization import *
from .convolution import *
from .pooling import *
from .embedding import *
from .margin_losses import *
from .padding import *
from .resizing import *
from .cells import *
from .recurrent import *
from .attention import *
from .transformer_layers import *
from .transformer import *
from .uninitialized import *
