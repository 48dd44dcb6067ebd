"""What all readers share: opening a file, optional libraries, and errors that name the file."""

import bz2
import gzip
import importlib
import lzma
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import IO, Any

FilePath = str | os.PathLike[str]

_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


class ContentError(ValueError):
    """A fault in what a file holds. ``reading`` puts the file's name in front of it."""


@contextmanager
def reading(source: FilePath) -> Iterator[None]:
    """Turn whatever goes wrong with the content of ``source`` into a ValueError that names it."""
    try:
        yield
    except ContentError as error:
        raise ValueError(f"{source}: {error}") from None
    except UnicodeError as error:
        raise ValueError(
            f"{source}: this is not text in the expected encoding ({error}). If it is text, name "
            'its encoding, such as encoding="cp1252" for Windows.'
        ) from None
    except (ImportError, MemoryError, PermissionError):
        raise
    except Exception as error:
        # The formats' libraries raise anything from KeyError to a bare Exception on a bad file.
        raise ValueError(
            f"{source}: the file is truncated, damaged or of another kind "
            f"({type(error).__name__}: {error})."
        ) from error


def existing_file(path: FilePath) -> Path:
    """The path of a file that can be opened and is not empty."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"Expected the path of a file; got {type(path).__name__}.")
    file = Path(path).expanduser()
    with file.open("rb") as stream:
        if not stream.peek(1):
            raise ValueError(f"{file}: the file is empty.")
    return file


def plain_name(path: Path) -> Path:
    """The file's name without the suffix of its compression."""
    return Path(path.stem if path.suffix.lower() in _DECOMPRESSORS else path.name)


def format_suffix(path: Path) -> str:
    return plain_name(path).suffix.lower()


def open_file(path: Path, mode: str, **how: Any) -> IO[Any]:
    return _DECOMPRESSORS.get(path.suffix.lower(), open)(path, mode, **how)


def require(module: str, extra: str) -> ModuleType:
    """Import a format's library, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'This kind of file needs {module}. Install it with: pip install "shmkit[{extra}]"'
        ) from error
