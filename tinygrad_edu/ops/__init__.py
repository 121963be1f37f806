"""The operations on tensors, one family per file, each beside its derivative."""

from .arithmetic import *
from .compare import *
from .conversion import *
from .creation import *
from .diagonals import *
from .elementwise import *
from .gathering import *
from .joining import *
from .logic import *
from .products import *
from .reductions import *
from .repeating import *
from .sampling import *
from .shapes import *
from .splitting import *
