"""MNIST, and the datasets that share its format. Addresses and checksums are torchvision's."""

# ruff: noqa: RUF012
import gzip
import math
import os
import warnings
import zlib
from typing import Any

import numpy as np

from ...core.tensor import Tensor, raw, wrap
from ...kernels import Array
from ...serialization.atomic import replacing
from .utils import fetch
from .vision import MaybeTransform, Root, VisionDataset, as_image, position, transformed


def _old_name(old: str, new: str) -> property:
    def read(self: Any) -> Any:
        warnings.warn(f"{old} is now called {new}.", stacklevel=2)
        return getattr(self, new)

    return property(read, doc=f"The old name of `{new}`.")


class MNIST(VisionDataset):
    """Handwritten digits, 28 by 28 and grey, by LeCun, Cortes and Burges."""

    mirrors = [
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "http://yann.lecun.com/exdb/mnist/",
    ]
    resources = [
        ("train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
        ("train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"),
        ("t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"),
        ("t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"),
    ]
    classes = [
        "0 - zero",
        "1 - one",
        "2 - two",
        "3 - three",
        "4 - four",
        "5 - five",
        "6 - six",
        "7 - seven",
        "8 - eight",
        "9 - nine",
    ]

    train_data, train_labels = _old_name("train_data", "data"), _old_name("train_labels", "targets")
    test_data, test_labels = _old_name("test_data", "data"), _old_name("test_labels", "targets")

    def __init__(
        self,
        root: Root,
        train: bool = True,
        transform: MaybeTransform = None,
        target_transform: MaybeTransform = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.train = train
        if download:
            self.download()
        split = "train" if train else "t10k"
        self.data = self._read(f"{split}-images-idx3-ubyte", dims=3)
        self.targets = self._read(f"{split}-labels-idx1-ubyte", dims=1).long()
        if len(self.data) != len(self.targets):
            raise RuntimeError(
                f"{self.raw_folder} has {len(self.data)} images but {len(self.targets)} labels "
                f"in its {split} files. Delete them, and pass download=True."
            )

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        index = position(index)
        image = as_image(raw(self.data)[index], self.transform)
        return transformed(self, image, int(raw(self.targets)[index]))

    def __len__(self) -> int:
        return len(self.data)

    @property
    def raw_folder(self) -> str:
        """Where the files are, packed as `.gz` or not."""
        return os.path.join(self.root, type(self).__name__, "raw")

    @property
    def class_to_idx(self) -> dict[str, int]:
        """The target that stands for each class."""
        return {name: i for i, name in enumerate(self.classes)}

    def download(self) -> None:
        """Fetch and unpack the files that are not in place."""
        for name, md5 in self.resources:
            packed = os.path.join(self.raw_folder, name)
            plain = packed.removesuffix(".gz")
            if not os.path.isfile(plain) and _unpacked(packed) is None:
                fetch([mirror + name for mirror in self.mirrors], packed, md5)
                with gzip.open(packed) as source, replacing(plain) as file:
                    file.write(source.read())

    def extra_repr(self) -> str:
        return f"Split: {'Train' if self.train else 'Test'}"

    def _read(self, name: str, dims: int) -> Tensor:
        path = os.path.join(self.raw_folder, name)
        if os.path.isfile(path):
            with open(path, "rb") as file:
                content: bytes | None = file.read()
        elif os.path.isfile(path := f"{path}.gz"):
            content = _unpacked(path)
        else:
            raise RuntimeError(
                f"Dataset not found: there is no {name} or {name}.gz in "
                f"{os.path.abspath(self.raw_folder)}. Pass download=True, or put the files there."
            )
        if content is None or (values := _parse_idx(content, dims)) is None:
            raise RuntimeError(
                f"{path} is cut short, damaged, or not in MNIST's format. Delete it, and pass "
                "download=True."
            )
        return wrap(values)


class FashionMNIST(MNIST):
    """Ten kinds of clothing, 28 by 28 and grey, by Xiao, Rasul and Vollgraf of Zalando Research."""

    mirrors = ["http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"]
    resources = [
        ("train-images-idx3-ubyte.gz", "8d4fb7e6c68d591d4c3dfef9ec88bf0d"),
        ("train-labels-idx1-ubyte.gz", "25c81989df183df01b3e8a0aad5dffbe"),
        ("t10k-images-idx3-ubyte.gz", "bef4ecab320f06d8554ea6380940ec79"),
        ("t10k-labels-idx1-ubyte.gz", "bb300cfdad3c16e7a12a480ee83cd310"),
    ]
    classes = [
        "T-shirt/top",
        "Trouser",
        "Pullover",
        "Dress",
        "Coat",
        "Sandal",
        "Shirt",
        "Sneaker",
        "Bag",
        "Ankle boot",
    ]


class KMNIST(MNIST):
    """Ten cursive Japanese characters, 28 by 28 and grey, by Clanuwat and others."""

    mirrors = ["http://codh.rois.ac.jp/kmnist/dataset/kmnist/"]
    resources = [
        ("train-images-idx3-ubyte.gz", "bdb82020997e1d708af4cf47b453dcf7"),
        ("train-labels-idx1-ubyte.gz", "e144d726b3acfaa3e44228e80efcd344"),
        ("t10k-images-idx3-ubyte.gz", "5c965bf0a639b31b8f53240b1b52f4d7"),
        ("t10k-labels-idx1-ubyte.gz", "7320c461ea6c1c855c0b718fb2a4b134"),
    ]
    classes = ["o", "ki", "su", "tsu", "na", "ha", "ma", "ya", "re", "wo"]


def _unpacked(path: str) -> bytes | None:
    """What a `.gz` file holds. None if it is absent, or fails the checksum that gzip keeps."""
    try:
        with gzip.open(path) as file:
            return file.read()
    except (FileNotFoundError, EOFError, gzip.BadGzipFile, zlib.error):
        return None


def _parse_idx(content: bytes, dims: int) -> Array | None:
    """An IDX file is 0, 0, 8 (for bytes), the number of dims, each dim's size, then the values."""
    start = 4 + 4 * dims
    shape = [int.from_bytes(content[i : i + 4], "big") for i in range(4, start, 4)]
    if content[:4] != bytes([0, 0, 8, dims]) or len(content) != start + math.prod(shape):
        return None
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape).copy()
