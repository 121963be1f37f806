"""The older spelling of `amp.autocast("cuda")` and `amp.GradScaler("cuda")`."""

from typing import Any

from .. import amp


class autocast(amp.autocast):
    """Mixed precision on the GPU. There is none, so it switches itself off."""

    def __init__(self, enabled: bool = True, dtype: Any = None, cache_enabled: bool = True) -> None:
        super().__init__("cuda", dtype, enabled, cache_enabled)


class GradScaler(amp.GradScaler):
    """Loss scaling on the GPU. There is none, so it switches itself off."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__("cuda", *args, **options)
