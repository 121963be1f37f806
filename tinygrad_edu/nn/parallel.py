"""`DataParallel`, which programs wrap a model in so that it can use several GPUs."""

from collections.abc import Sequence
from typing import Any

from ..names import placeholder
from .module import Module

__all__ = ["DataParallel"]

DistributedDataParallel = placeholder("nn.parallel.DistributedDataParallel")


class DataParallel(Module):
    """Would split each batch between GPUs. With none, it calls `module`, as PyTorch's does."""

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Any] | None = None,
        output_device: Any = None,
        dim: int = 0,
    ) -> None:
        super().__init__()
        self.module = module
        self.device_ids: list[int] = []

    def forward(self, *inputs: Any, **options: Any) -> Any:
        return self.module(*inputs, **options)
