"""Image datasets and transforms, with torchvision's API. The runner offers it as `torchvision`."""

from . import datasets, io, models, transforms, utils
from .absent import explain_absent

__version__ = "0.29.1+tinygrad_edu"  # The release that it is compared with.


def disable_beta_transforms_warning() -> None:
    """Nothing to do: older tutorials call this before they import `transforms.v2`."""


explain_absent(__name__)
