"""Where PyTorch keeps its layers. `tinygrad_edu.names` makes ours appear here too."""

from . import utils as utils
