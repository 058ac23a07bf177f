"""Files as values, which can be pickled, sent to another machine and read after the originals have changed.

The simulator reads paths, so a `Stage` writes the copies to a temporary folder for the length of a call.
"""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType

from . import _native
from ._native import InputError

# The keys whose value may name a file.
FILE_KEYS = ("arrivals", "hw", "model", "profile", "requests", "stack", "system", "workload")


@dataclass(frozen=True)
class Copy:
    label: str  # what results and messages call it
    name: str  # of the file, from which a device or stack takes its own
    content: bytes | tuple[tuple[str, Source], ...]  # a TOML file's entries may name further files
    named: tuple[tuple[str, Source], ...] = ()  # and so may the keys of a JSON file


Source = str | Copy
Options = list[tuple[str, Source]]


def label_of(source: Source) -> str:
    return source.label if isinstance(source, Copy) else source


def kind_of(key: str) -> str:
    kind = key.rpartition(".")[2].strip().lower()
    return {"drafter": "model", "prefill_hw": "hw"}.get(kind, kind)


def is_preset(kind: str, name: str) -> bool:
    if name.lower() in _native.presets(kind):
        return True
    if kind != "hw" or not name.isalnum() or not Path(name).is_file():
        return False
    # A short name such as h100 also wins over a file.
    found: str = json.loads(_native.show(kind, name, [], "json")[0])["name"]
    return found.startswith(name.lower() + "-") and found in _native.presets(kind)


def copy_of(key: str, source: Source) -> Source:
    """The file that this option names, with those that it names in turn. Any other value stays as it is."""
    kind = kind_of(key)
    if isinstance(source, Copy) or kind not in FILE_KEYS or not source:
        return source
    try:
        return _copy(kind, source.strip(), depth=0)
    except (InputError, OSError):
        # The simulator says what is wrong with it, if it comes to be read.
        return source


def _copy(kind: str, source: str, depth: int) -> Source:
    longest_chain = 32
    path = Path(source)
    if kind == "model" and not is_preset(kind, source):
        return Copy(source, "model.toml", _native.show(kind, source, [], "toml")[0].encode())
    if not path.is_file() or is_preset(kind, source):
        return source
    if kind == "workload":
        return _workload_copy(source)
    if kind in ("arrivals", "requests") or (kind == "system" and path.suffix.lower() == ".xml"):
        return Copy(source, path.name, path.read_bytes())
    if depth == longest_chain:
        raise InputError(f"{source}: 'base' goes round in a circle")
    entries: Options = []
    for key, text in _native.read_document(source):
        value: Source = text
        if key == "base":
            value = _copy(kind, str(path.parent / text) if text.endswith(".toml") else text, depth + 1)
        elif kind == "hw" and key in ("profile", "system"):
            value = copy_of(key, text)
        entries.append((key, value))
    return Copy(source, path.name, tuple(entries))


def _workload_copy(source: str) -> Copy:
    text = _native.read_workload(source)
    data = json.loads(text)
    files = []
    for key in ("stack", "system"):
        name = str(data.get(key, ""))
        if name and not is_preset(key, name):
            files.append((key, copy_of(key, str(Path(source).absolute().parent / name))))
    return Copy(source, Path(source).name, text.encode(), tuple(files))


def copies_of(options: Options) -> Options:
    return [(key, copy_of(key, source)) for key, source in options]


class Stage:
    """Inside `with`, gives each copy a path. An InputError leaves with the labels in place of those paths."""

    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._paths: dict[Copy, str] = {}

    def __enter__(self) -> Stage:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if self._folder:
            self._folder.cleanup()
        if isinstance(error, InputError):
            error.args = (self.relabel(str(error)),)

    def path(self, source: Source) -> str:
        if not isinstance(source, Copy):
            return source
        if source not in self._paths:
            content = source.content if isinstance(source.content, bytes) else self._toml(source.content)
            if source.named:
                content = json.dumps({**json.loads(content), **dict(self.paths(source.named))}).encode()
            self._folder = self._folder or tempfile.TemporaryDirectory(prefix="tilesim-")
            path = Path(self._folder.name, str(len(self._paths)), source.name)
            path.parent.mkdir()
            path.write_bytes(content)
            self._paths[source] = str(path)
        return self._paths[source]

    def paths(self, options: Iterable[tuple[str, Source]]) -> list[tuple[str, str]]:
        return [(key, self.path(source)) for key, source in options]

    def relabel(self, text: str) -> str:
        for copy, path in self._paths.items():
            text = text.replace(path, copy.label)
        return text

    def relabel_json(self, text: str) -> str:
        for copy, path in self._paths.items():
            text = text.replace(_quoted(path)[1:-1], _quoted(copy.label)[1:-1])
        return text

    def _toml(self, entries: Iterable[tuple[str, Source]]) -> bytes:
        # The simulator reads every value as text, and a key with dots as a path through tables.
        lines = [f"{_quoted(key)} = {_quoted(text)}\n" for key, text in self.paths(entries)]
        return "".join([f"format_version = {_native.format_version}\n", *lines]).encode()


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
