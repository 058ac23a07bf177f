"""The simulator reads paths, so copies of files lie in a temporary folder for the length of a call."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterable
from pathlib import Path
from types import TracebackType
from typing import Any

from . import _native
from ._files import Copy, Source
from ._native import InputError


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

    def parse(self, text: str) -> Any:
        """A JSON answer, with labels in place of the paths."""
        return json.loads(self.relabel_json(text))

    def _toml(self, entries: Iterable[tuple[str, Source]]) -> bytes:
        # The simulator reads every value as text, and a key with dots as a path through tables.
        lines = [f"{_quoted(key)} = {_quoted(text)}\n" for key, text in self.paths(entries)]
        return "".join([f"format_version = {_native.format_version}\n", *lines]).encode()


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
