"""`detect_anomaly`: stopping at the first NaN or infinity that matters."""

import sys

from ..core.op import observers
from ..watching import watchers
from .anomaly_detector import Detector

_detector: Detector | None = None


def is_anomaly_enabled() -> bool:
    """Whether `detect_anomaly` is on."""
    return _detector is not None


def _switch(detector: Detector | None) -> Detector | None:
    """Put a detector, or none, in charge. Gives back the one that was."""
    global _detector
    before, _detector = _detector, detector
    if before is not None:
        observers.remove(before)
        watchers.remove(before)
    if detector is not None:
        observers.append(detector)
        watchers.append(detector)
    return before


class detect_anomaly:
    """Inside this block, the first NaN or infinity that matters raises an error.

    The error names the op, your line and the input at fault. Every op is checked, so this is slow.
    """

    def __init__(self, check_nan: bool = True) -> None:
        if not check_nan:
            raise ValueError("detect_anomaly: check_nan=False would leave nothing to detect.")
        self._before: list[Detector | None] = []

    def __enter__(self) -> None:
        self._before.append(_switch(_detector or Detector(sys._getframe(1).f_code)))

    def __exit__(self, kind: object, *error: object) -> None:
        ended = _switch(self._before.pop())
        if ended is not None and _detector is None and kind is None:
            ended.finish()


class set_detect_anomaly(detect_anomaly):
    """Switch `detect_anomaly` on or off: from now on, or for a `with` block."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        super().__init__(check_nan or not mode)
        wanted = (_detector or Detector(sys._getframe(1).f_code)) if mode else None
        self._before.append(_switch(wanted))

    def __enter__(self) -> None:
        """It is switched already."""
