"""CIFAR-10 and CIFAR-100. Addresses and checksums are torchvision's."""

# ruff: noqa: RUF012
import os
import pickle
import shutil
import tarfile
from typing import Any

import numpy as np

from ...core.tensor import raw
from ...serialization.atomic import replacing
from .utils import check_integrity, fetch
from .vision import MaybeTransform, Root, VisionDataset, as_image, position, transformed


class CIFAR10(VisionDataset):
    """Photographs of ten kinds of thing, 32 by 32 and in colour, by Krizhevsky, Nair and Hinton."""

    base_folder = "cifar-10-batches-py"
    url = "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz"
    filename = "cifar-10-python.tar.gz"
    tgz_md5 = "c58f30108f718f92721af3b95e74349a"
    train_list = [
        ["data_batch_1", "c99cafc152244af753f735de768cd75f"],
        ["data_batch_2", "d4bba439e000b95fd0a9bffe97cbabec"],
        ["data_batch_3", "54ebc095f3ab1f0389bbae665268c751"],
        ["data_batch_4", "634d18415352ddfa80567beed471001a"],
        ["data_batch_5", "482c414d41f54cd18b22e5b47cb7c3cb"],
    ]
    test_list = [["test_batch", "40351d587109b95175f43aff81a1287e"]]
    meta = {
        "filename": "batches.meta",
        "key": "label_names",
        "md5": "5ff9c542aee3614f3951f8cda6e48888",
    }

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
        batches = [self._read(*file) for file in (self.train_list if train else self.test_list)]
        planes = np.concatenate([batch["data"].values for batch in batches])
        self.data = planes.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        key = "labels" if "labels" in batches[0] else "fine_labels"
        self.targets = [label for batch in batches for label in batch[key]]
        self.classes = self._read(self.meta["filename"], self.meta["md5"])[self.meta["key"]]
        self.class_to_idx = {name: i for i, name in enumerate(self.classes)}

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        index = position(index)
        image = as_image(raw(self.data)[index], self.transform)
        return transformed(self, image, self.targets[index])

    def __len__(self) -> int:
        return len(self.data)

    def download(self) -> None:
        """Fetch and unpack the archive, unless the files are in place."""
        files = [*self.train_list, *self.test_list, [self.meta["filename"], self.meta["md5"]]]
        wanted = {
            f"{self.base_folder}/{name}": self._path(name)
            for name, md5 in files
            if not check_integrity(self._path(name), md5)
        }
        if wanted:
            archive = os.path.join(self.root, self.filename)
            if not check_integrity(archive, self.tgz_md5):
                fetch([self.url], archive, self.tgz_md5)
            _extract(archive, wanted)

    def extra_repr(self) -> str:
        return f"Split: {'Train' if self.train else 'Test'}"

    def _path(self, name: str) -> str:
        return os.path.join(self.root, self.base_folder, name)

    def _read(self, name: str, md5: str) -> Any:
        path = self._path(name)
        if not check_integrity(path, md5):
            fault = "has the wrong checksum" if os.path.exists(path) else "does not exist"
            raise RuntimeError(
                f"Dataset not found or damaged: {os.path.abspath(path)} {fault}. Pass "
                f"download=True, which needs no network if {self.filename} is in the root."
            )
        with open(path, "rb") as file:
            return _DataOnly(file, encoding="latin1").load()  # Python 2 wrote them.


class CIFAR100(CIFAR10):
    """Like CIFAR-10 and by the same authors, with a hundred classes."""

    base_folder = "cifar-100-python"
    url = "https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz"
    filename = "cifar-100-python.tar.gz"
    tgz_md5 = "eb9058c3a382ffc7106e4002c42a8d85"
    train_list = [["train", "16019d7e3df5f24257cddd939b257f8d"]]
    test_list = [["test", "f0ef6b0ae62326f3e7ffdfab6717acfc"]]
    meta = {
        "filename": "meta",
        "key": "fine_label_names",
        "md5": "7973b15100ade9c7d40fb424638fde48",
    }


def _extract(archive: str, wanted: dict[str, str]) -> None:
    """Copy each wanted member to its path. The archive has no say in where anything is written."""
    with tarfile.open(archive) as members:
        for member in members:
            if member.name in wanted and member.isfile():
                os.makedirs(os.path.dirname(wanted[member.name]), exist_ok=True)
                source: Any = members.extractfile(member)
                with replacing(wanted[member.name]) as file:
                    shutil.copyfileobj(source, file)


class _DataOnly(pickle.Unpickler):
    """A pickle can call any function that it names. Here it can name only our two stand-ins."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in ("_reconstruct", "ndarray", "dtype"):
            return _Dtype if name == "dtype" else _Pixels
        raise pickle.UnpicklingError(
            f"A CIFAR file holds only data, but this one asks to run {module}.{name}. Delete it, "
            "and pass download=True."
        )


class _Dtype:
    """Stands in for `numpy.dtype`, and allows only bytes."""

    def __init__(self, code: str, *flags: Any) -> None:
        if code != "u1":
            raise pickle.UnpicklingError(f"A CIFAR file holds arrays of uint8, not of {code!r}.")

    def __setstate__(self, state: Any) -> None:
        """The state is the byte order and the like, which single bytes do not have."""


class _Pixels:
    """Stands in for `numpy.ndarray`, which a pickle makes empty and then fills."""

    def __init__(self, *empty: Any) -> None:
        self.values = np.empty(0, np.uint8)

    def __setstate__(self, state: Any) -> None:
        _, shape, _, by_column, content = state
        content = content.encode("latin1") if isinstance(content, str) else content
        self.values = np.frombuffer(content, np.uint8).reshape(
            shape, order="F" if by_column else "C"
        )
