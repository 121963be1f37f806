"""Tools round the edges of training."""

from . import data as data
