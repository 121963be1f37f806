"""Your own files as a dataset, with one folder for each class."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from ..io import open_image
from .vision import MaybeTransform, Root, VisionDataset, position, transformed

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")


def has_file_allowed_extension(filename: str, extensions: Sequence[str]) -> bool:
    """Whether the name, in lower case, ends with one of the extensions."""
    endings = extensions if isinstance(extensions, str) else tuple(extensions)
    return filename.lower().endswith(endings)


def is_image_file(filename: str) -> bool:
    """Whether the name is an image's."""
    return has_file_allowed_extension(filename, IMG_EXTENSIONS)


def pil_loader(path: Root) -> Any:
    """The file as a Pillow image in RGB."""
    return open_image(path, "RGB")


default_loader = pil_loader


def find_classes(directory: Root) -> tuple[list[str], dict[str, int]]:
    """The names of the folders in `directory`, sorted, and the target that stands for each."""
    names = sorted(os.listdir(directory))
    classes = [name for name in names if os.path.isdir(os.path.join(directory, name))]
    if not classes:
        raise FileNotFoundError(
            f"There are no folders in {directory}. Each class needs one, as in root/cat/1.png and "
            "root/dog/2.png, so sort the files into folders, or pass the folder above this one."
        )
    return classes, {name: i for i, name in enumerate(classes)}


def make_dataset(
    directory: Root,
    class_to_idx: dict[str, int] | None = None,
    extensions: Sequence[str] | None = None,
    is_valid_file: Callable[[str], bool] | None = None,
    allow_empty: bool = False,
) -> list[tuple[str, int]]:
    """The path and target of each file, at any depth in its class's folder, in sorted order."""
    if (extensions is None) == (is_valid_file is None):
        raise ValueError("Choose the files with either extensions or is_valid_file, and not both.")
    accepts = is_valid_file or (lambda path: has_file_allowed_extension(path, extensions or ()))
    directory = os.path.expanduser(directory)
    targets = find_classes(directory)[1] if class_to_idx is None else class_to_idx
    found = {name: [*filter(accepts, _files(os.path.join(directory, name)))] for name in targets}
    empty = sorted(name for name, paths in found.items() if not paths)
    if empty and not allow_empty:
        wanted = "that is_valid_file accepts" if is_valid_file else f"ending in {extensions}"
        raise FileNotFoundError(
            f"Every folder in {directory} is a class, even a hidden one, but there is no file "
            f"{wanted} in {', '.join(empty)}. Remove such folders, or pass allow_empty=True."
        )
    return [(path, targets[name]) for name in sorted(found) for path in found[name]]


def _files(top: str) -> list[str]:
    folders = sorted(os.walk(top, followlinks=True))
    return [os.path.join(folder, name) for folder, _, names in folders for name in sorted(names)]


class DatasetFolder(VisionDataset):
    """Files laid out as `root/class/file`, each read by `loader(path)`."""

    def __init__(
        self,
        root: Root,
        loader: Callable[[str], Any],
        extensions: Sequence[str] | None = None,
        transform: MaybeTransform = None,
        target_transform: MaybeTransform = None,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.loader, self.extensions = loader, extensions
        self.classes, self.class_to_idx = self.find_classes(self.root)
        self.samples = self.make_dataset(
            self.root,
            class_to_idx=self.class_to_idx,
            extensions=extensions,
            is_valid_file=is_valid_file,
            allow_empty=allow_empty,
        )
        self.targets = [target for _, target in self.samples]

    make_dataset = staticmethod(make_dataset)

    def find_classes(self, directory: Root) -> tuple[list[str], dict[str, int]]:
        """The classes and their targets. Override this to use only some of the folders."""
        return find_classes(directory)

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        path, target = self.samples[position(index)]
        return transformed(self, self.loader(path), target)

    def __len__(self) -> int:
        return len(self.samples)


class ImageFolder(DatasetFolder):
    """Images laid out as `root/cat/1.png`, `root/dog/2.jpg` and so on, read in RGB."""

    def __init__(
        self,
        root: Root,
        transform: MaybeTransform = None,
        target_transform: MaybeTransform = None,
        loader: Callable[[str], Any] = default_loader,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        extensions = None if is_valid_file else IMG_EXTENSIONS
        super().__init__(
            root, loader, extensions, transform, target_transform, is_valid_file, allow_empty
        )
        self.imgs = self.samples
