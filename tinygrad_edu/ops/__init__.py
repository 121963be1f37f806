"""The operations on tensors, one family per file, each beside its derivative."""

from .arithmetic import *
from .compare import *
from .conversion import *
from .creation import *
from .elementwise import *
from .joining import *
from .logic import *
from .products import *
from .reductions import *
from .sampling import *
from .shapes import *
