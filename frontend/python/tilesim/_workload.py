"""A workload file as a value to build and edit."""

from __future__ import annotations

import copy
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from . import _native
from ._files import Copy, copy_of, files_beside, is_preset
from ._importers.layout import LEVELS, laid_out
from ._native import InputError
from ._saving import save_object
from ._stage import Stage
from ._values import StrPath, json_of, place_text, text_of

# A tensor's name, or a part of it: {"tensor": "qkv", "elements": 4096, "offset": 8192}.
Use = str | Mapping[str, Any]
Entry = dict[str, Any]


class Workload:
    """Tensors and the operators between them, which `run(workload=...)` simulates in order.

    Its keys are those of a workload file. Keywords here are the file's own: `dtype="fp16"`, `repeats=32`,
    `stack="torch"`, `launch="eager"`. `data` is the whole file, and may be edited freely.
    """

    data: Entry

    def __init__(self, name: str = "workload", **keys: Any) -> None:
        self.data = {"format_version": _native.format_version, "name": name, **_given(keys)}
        if "place" in self.data:
            self.data["place"] = place_text(self.data["place"])
        self.data.update(tensors=[], ops=[])

    @classmethod
    def load(cls, path: StrPath) -> Workload:
        """Reads and checks a file."""
        name = text_of("path", path)
        workload = cls._of(_native.read_workload(name))
        workload.data.setdefault("name", Path(name).stem)
        workload.data.update(files_beside(workload.data, name))
        return workload

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Checks it, and writes a workload file. Without `overwrite`, it replaces only such a file."""
        with Stage() as stage:
            _native.read_workload(stage.path(self._copy()))
        save_object(path, self._text(), overwrite, _native.read_workload)

    @property
    def tensors(self) -> list[Entry]:
        """Those of every graph. Changing one changes the workload."""
        return list(_entries(self.data, "tensors"))

    @property
    def ops(self) -> list[Entry]:
        """Those of every segment, in order. Changing one changes the workload."""
        return list(_entries(self.data, "ops"))

    def tensor(
        self,
        name: str,
        shape: Sequence[int] | None = None,
        *,
        role: Literal["activations", "weights", "kv_cache"] | None = None,
        dtype: str | None = None,
        place: str | Mapping[str, float] | None = None,
        **keys: Any,
    ) -> str:
        """Adds a tensor and returns its name. `elements` or `bytes` may stand in for the shape."""
        entry = {"name": name, "shape": shape, "role": role, "dtype": dtype, "place": place, **keys}
        self._graph()["tensors"].append(_given(entry))
        return name

    def op(
        self,
        op: str,
        name: str | None = None,
        *,
        reads: Sequence[Use] | None = None,
        writes: Sequence[Use] | None = None,
        **keys: Any,
    ) -> Entry:
        """Appends an operator, with the keys that `tilesim.kernel` takes for its shape."""
        entry = _given({"name": name, "op": op, **keys, "reads": reads, "writes": writes})
        graph = self._graph()
        graph.get("segments", [graph])[-1]["ops"].append(entry)
        return entry

    def kernel(self, name: str, *, family: str, operands: Sequence[Mapping[str, Any]], **keys: Any) -> Entry:
        """Appends a kernel of your own, which inherits the fitted parameters of `family`.

        `blocks` and `steps` are its grid; `threads`, `thread_registers` and `smem` what a block occupies;
        `prologue`, `loop` and `epilogue` a block's work; and `operands` what it reads and writes.
        """
        return self.op("kernel", name, family=family, **keys, operands=operands)

    def segment(self, repeats: int = 1) -> None:
        """The operators that follow run `repeats` times over, each time with weights of their own."""
        graph = self._graph()
        if "segments" not in graph:
            graph["segments"] = [{key: graph.pop(key) for key in ("repeats", "ops") if key in graph}]
        graph["segments"] = [segment for segment in graph["segments"] if segment["ops"]]
        graph["segments"].append({"repeats": repeats, "ops": []})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Workload) and self.data == other.data

    def __repr__(self) -> str:
        return f"<Workload {self.data.get('name')}: {len(self.tensors)} tensors, {len(self.ops)} ops>"

    @classmethod
    def _of(cls, text: str) -> Workload:
        workload = cls()
        workload.data = json.loads(text)
        return workload

    def _graph(self) -> Entry:
        if "tensors" not in self.data:
            raise InputError("this workload has several graphs; add to the one that you mean, in `data`")
        return self.data

    def _copy(self) -> Copy:
        files = tuple((key, copy_of(key, path)) for key, path in self._files().items())
        return Copy(str(self.data.get("name", "workload")), "workload.json", self._text().encode(), files)

    def _files(self) -> dict[str, str]:
        """The stack and system, where they are files, by paths that hold from any folder."""
        names = {key: text_of(key, self.data[key]) for key in ("stack", "system") if self.data.get(key)}
        return {key: str(Path(name).absolute()) for key, name in names.items() if not _is_name(key, name)}

    def _text(self) -> str:
        return laid_out({**self.data, **self._files()}, _line) + "\n"


def _is_name(kind: str, name: str) -> bool:
    return is_preset(kind, name) or not (Path(name).suffix or Path(name).is_file())


def _given(keys: Mapping[str, Any]) -> Entry:
    return {key: copy.deepcopy(value) for key, value in keys.items() if value is not None}


def _entries(entry: Entry, key: str) -> Iterator[Entry]:
    yield from entry.get(key, [])
    for level in LEVELS:
        for inner in entry.get(level, []):
            yield from _entries(inner, key)


def _line(value: Any) -> str:
    try:
        return json_of("workload", value, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"workload: {value!r}: {error}") from None
