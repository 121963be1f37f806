"""Fetching a dataset's files."""

import hashlib
import os
from collections.abc import Sequence

from ..absent import library
from .vision import Root


def fetch(urls: Sequence[str], path: str, md5: str | None) -> None:
    """Download from the first address that works.

    pooch writes under a temporary name, and renames the file only once its checksum is right.
    """
    pooch = library("pooch")
    library("tqdm")  # For pooch's progress bar.
    folder, name = os.path.split(os.path.abspath(path))
    os.makedirs(folder, exist_ok=True)
    failures = []
    for url in urls:
        try:
            pooch.retrieve(url, md5 and f"md5:{md5}", name, folder, progressbar=True)
            return
        except (OSError, ValueError) as error:  # The latter is a wrong checksum.
            failures.append(f"  {url}: {error}\n")
    raise RuntimeError(
        f"Could not download {name}.\n{''.join(failures)}"
        f"Check the connection and try again, or get the file another way and put it in {folder}."
    )


def download_url(url: str, root: Root, filename: str | None = None, md5: str | None = None) -> None:
    """Download a file into `root`, unless it is there already."""
    filename = filename or os.path.basename(url)
    if not filename:
        raise ValueError(f"download_url: {url} does not end in a file's name. Pass filename.")
    path = os.path.join(os.path.expanduser(root), filename)
    if not check_integrity(path, md5):
        fetch([url], path, md5)


def check_integrity(fpath: Root, md5: str | None = None) -> bool:
    """Whether the file exists, and has this checksum if one is given."""
    if md5 is None or not os.path.isfile(fpath):
        return os.path.isfile(fpath)
    with open(fpath, "rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
    return digest.hexdigest() == md5
