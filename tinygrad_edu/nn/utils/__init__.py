"""Tools that work on parameters and sequences."""

from .clip_grad import *
from .convert_parameters import *
from . import rnn as rnn
