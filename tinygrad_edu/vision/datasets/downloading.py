"""Fetching a dataset's files."""

import hashlib
import os
from collections.abc import Sequence

from ..absent import library


def fetch(urls: Sequence[str], path: str, md5: str) -> None:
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
            pooch.retrieve(url, f"md5:{md5}", name, folder, progressbar=True)
            return
        except (OSError, ValueError) as error:  # The latter is a wrong checksum.
            failures.append(f"  {url}: {error}\n")
    raise RuntimeError(
        f"Could not download {name}.\n{''.join(failures)}"
        f"Check the connection and try again, or get the file another way and put it in {folder}."
    )


def is_intact(path: str, md5: str | None) -> bool:
    """Whether the file exists, and has this checksum if there is one."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
    return md5 in (None, digest.hexdigest())
