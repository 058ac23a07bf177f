"""Tells the kinds of file apart by how they begin."""

import gzip
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from pathlib import Path

from . import BadInput, Entry, label
from .kineto import read_kineto
from .modules import module_workload
from .nsight import read_nsight
from .recordings import Choices, trace_workload

_DAMAGE = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    EOFError,
    SyntaxError,
    RecursionError,
)


def _workload_of(path: Path, choices: Choices, devices: int) -> Entry:
    with path.open("rb") as file:
        start = file.read(1024)
        file.seek(0)
        if start.startswith(b"\x1f\x8b"):
            with gzip.open(file) as packed, tempfile.NamedTemporaryFile() as plain:
                shutil.copyfileobj(packed, plain)
                plain.flush()
                return _workload_of(Path(plain.name), choices, devices)
        if start.startswith(b"PK"):
            return module_workload(zipfile.ZipFile(file), devices)
        if start.startswith(b"SQLite format 3"):
            return trace_workload(read_nsight(path), choices)
        if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"[")):
            return trace_workload(read_kineto(file), choices)
    if path.suffix == ".nsys-rep":
        raise BadInput("is Nsight's own report; make an export of it with: nsys export --type sqlite")
    raise BadInput("is no PyTorch profiler trace, SQLite export of Nsight Systems or torch.export archive")


def import_file(path: Path, choices: Choices, devices: int = 0) -> Entry:
    try:
        workload = _workload_of(path, choices, devices)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    except (*_DAMAGE, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, sqlite3.Error) as error:
        raise BadInput(f"{path}: is cut off or damaged ({type(error).__name__}: {error})") from None
    except OSError as error:
        raise BadInput(f"{path}: cannot be read: {error.strerror}") from None
    name = path.name.removesuffix(".gz").rpartition(".")[0] or path.name
    return {"format_version": 1, "name": label(name), **workload}
