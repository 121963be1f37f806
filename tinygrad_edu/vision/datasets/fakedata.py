"""Noise in the shape of a dataset, for trying a program out."""

from typing import Any

from ... import ops
from ...random import Generator
from ..transforms.functional import to_pil_image
from .vision import MaybeTransform, VisionDataset, transformed


class FakeData(VisionDataset):
    """Random images with random targets. Sample `i` is the same every time."""

    def __init__(
        self,
        size: int = 1000,
        image_size: tuple[int, int, int] = (3, 224, 224),
        num_classes: int = 10,
        transform: MaybeTransform = None,
        target_transform: MaybeTransform = None,
        random_offset: int = 0,
    ) -> None:
        super().__init__(transform=transform, target_transform=target_transform)
        self.size, self.image_size = size, image_size
        self.num_classes, self.random_offset = num_classes, random_offset

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        if index >= self.size:
            raise IndexError(f"FakeData has {self.size} samples, so there is no sample {index}.")
        source = Generator().manual_seed(int(index) + self.random_offset)
        image = to_pil_image(ops.randn(*self.image_size, generator=source))
        target = ops.randint(0, self.num_classes, (), generator=source)
        image, target = transformed(self, image, target)
        return image, target.item()

    def __len__(self) -> int:
        return self.size
