"""Writing files, under the command's rule for what may be replaced."""

from collections.abc import Callable
from pathlib import Path

from . import _native
from ._native import InputError
from ._values import StrPath, text_of


def save_picture(path: StrPath, kind: str, overwrite: bool, draw: Callable[[], str]) -> None:
    """A report, a trace or a graph, which replaces an earlier one of its kind."""
    name = text_of("path", path)
    _native.save(name, kind, overwrite, None)
    _native.save(name, kind, overwrite, draw())


def save_object(path: StrPath, text: str, overwrite: bool, read: Callable[[str], object]) -> None:
    """Replaces a file that `read` takes for one of its kind, as when it was loaded and edited."""
    name = text_of("path", path)
    file = Path(name).absolute()
    if file.is_file() and file.stat().st_size > 0 and not overwrite:
        try:
            read(str(file))
        except InputError:
            problem = "exists, and holds something else; overwrite=True replaces it"
            raise InputError(f"{name}: {problem}") from None
    _native.save(name, "same" if file.is_file() else "data", overwrite, text)
