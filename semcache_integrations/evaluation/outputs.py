"""Writes results, and never over anything but an earlier result of the same kind."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from .errors import FileError
from .table import PathArgument


def check_output(file: PathArgument, is_ours: Callable[[Path], bool] = lambda _: False) -> Path:
    """Refuse a path before the slow work starts."""
    path = Path(file)
    if path.is_dir():
        raise FileError(f"{path} is a folder. Name a file in it.")
    if not path.parent.is_dir():
        raise FileError(f"Can't write {path}: there is no folder {path.parent}.")
    if path.exists() and not (path.is_file() and is_ours(path)):
        raise FileError(f"{path} exists, and writing it could lose your work. Name another file.")
    return path


def starts_with(mark: bytes) -> Callable[[Path], bool]:
    """Know an earlier result by a mark near its start."""

    def is_ours(path: Path) -> bool:
        with path.open("rb") as file:
            return mark in file.read(1024)

    return is_ours


def write_output(path: Path, content: bytes) -> None:
    """Write all or nothing. Like the store, the file is its owner's alone: it can hold prompts."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            draft.write_bytes(content)
            draft.replace(os.path.realpath(path))
    except OSError as error:
        raise FileError(f"Can't write {path}: {error.strerror}.") from None
