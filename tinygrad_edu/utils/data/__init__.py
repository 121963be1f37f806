"""Datasets, the orders to read them in, and `DataLoader`, which makes batches of them."""

from .collate import *
from .dataloader import *
from .dataset import *
from .sampler import *
