"""Tools that work on parameters and sequences."""

from . import rnn as rnn
from .clip_grad import *
from .convert_parameters import *
from .weight_norms import *
