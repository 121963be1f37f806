"""`diagnose`: watch a training run, and report its mistakes.

`recording` follows the run, with `tracking` (tensors), `measuring` (graphs) and `evaluating`
(dropout and batch norm). `findings` judges that record, with `divergence`, `signals` and `wiring`.
"""

from .report import Report, diagnose
from .wording import Finding

__all__ = ["Finding", "Report", "diagnose"]
