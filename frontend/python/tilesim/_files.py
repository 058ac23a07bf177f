"""Files as values, which can be pickled, sent elsewhere and read after the originals have changed."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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


def files_beside(workload: Mapping[str, Any], path: str) -> dict[str, str]:
    """The stack and system that the workload file at `path` names, where they are no presets."""
    names = {key: str(workload.get(key, "")) for key in ("stack", "system")}
    folder = Path(path).absolute().parent
    return {key: str(folder / name) for key, name in names.items() if name and not is_preset(key, name)}


def _workload_copy(source: str) -> Copy:
    text = _native.read_workload(source)
    files = copies_of([*files_beside(json.loads(text), source).items()])
    return Copy(source, Path(source).name, text.encode(), tuple(files))


def copies_of(options: Options) -> Options:
    return [(key, copy_of(key, source)) for key, source in options]
