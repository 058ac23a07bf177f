"""Devices and models as values."""

from __future__ import annotations

import copy
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from . import _hub, _native
from ._figures import HardwareFigures, ModelFigures
from ._files import Copy, Options, Source, copy_of, label_of
from ._record import Record
from ._saving import save_object
from ._stage import Stage
from ._values import Changes, StrPath, Value, json_of, pairs_of, text_of
from ._warnings import warn

_Self = TypeVar("_Self", bound="_Described")


class _Described(Record):
    _kind: ClassVar[str]
    _figures: ClassVar[str]  # the JSON key that holds them
    _source: Source
    name: str

    @classmethod
    def presets(cls) -> list[str]:
        """The names of those that are built in."""
        return _native.presets(cls._kind)

    def __getitem__(self, key: str) -> Any:
        """A figure, as `replace` takes it."""
        return copy.copy(self._json[self._figures][key])

    def __contains__(self, key: str) -> bool:
        return key in self._json[self._figures]

    def replace(self: _Self, changes: Changes | None = None, /, **more: Value) -> _Self:
        """A copy with figures set or scaled, as by `--set`: `replace({"l2.capacity": "x2"}, cores=100)`."""
        pairs = [(key, text_of(key, value)) for key, value in [*pairs_of("replace", changes), *more.items()]]
        label = " ".join([label_of(self._source), *(f"{key}={text}" for key, text in pairs)])
        changed = copy.copy(self)
        changed._source = self._changed(pairs, dict(pairs).get("name", label))
        changed._json = json.loads(changed._show("json"))
        return changed

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Writes a whole TOML file, which the command and this class read back.

        Without `overwrite`, it replaces only such a file.
        """

        def read(name: str) -> None:
            _native.read_document(name)
            _native.show(self._kind, name, [], "toml")

        save_object(path, self._show("toml"), overwrite, read)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {label_of(self._source)}>"

    def __str__(self) -> str:
        return self._show("table").rstrip()

    def _load(self, source: Source) -> None:
        with Stage() as stage:
            path = stage.path(source)
            text, *remarks = _native.show(self._kind, path, [], "json")
            self._json = stage.parse(text)
            kept = copy_of(self._kind, path)
        self._source = replace(kept, label=label_of(source)) if isinstance(kept, Copy) else kept
        warn(remarks)

    def _show(self, form: str, changes: Iterable[tuple[str, str]] = ()) -> str:
        with Stage() as stage:
            settings = [f"{key}={text}" for key, text in changes]
            return stage.relabel_json(_native.show(self._kind, stage.path(self._source), settings, form)[0])

    def _changed(self, changes: list[tuple[str, str]], label: str) -> Copy:
        raise NotImplementedError


class Hardware(_Described, HardwareFigures):
    """A device, from a preset or a TOML file. Its attributes are the JSON keys of `tilesim hw show`."""

    _kind = "hw"
    _figures = "figures"

    def __init__(self, source: StrPath) -> None:
        self._load(text_of("hw", source))
        self._base = self._source

    def _changed(self, changes: list[tuple[str, str]], label: str) -> Copy:
        # Every figure is restated. The base tells a result's `basis` which of them have changed.
        entries: Options = [("base", self._base)]
        with Stage() as stage:
            settings = [f"{key}={text}" for key, text in changes]
            whole = _native.show("hw", stage.path(self._source), settings, "toml")[0]
            for key, text in _native.read_document(stage.path(Copy(label, "hw.toml", whole.encode()))):
                value = copy_of(key, text)
                if isinstance(value, Copy):
                    value = replace(value, label=stage.relabel(text))
                entries.append((key, value))
        return Copy(label, "hw.toml", tuple(entries))


class Model(_Described, ModelFigures):
    """A transformer, from whatever `--model` takes, or from a Hugging Face config as a dict.

    Its attributes are the JSON keys of `tilesim model show`.
    """

    _kind = "model"
    _figures = "shape"

    def __init__(self, source: StrPath | Mapping[str, Any]) -> None:
        self._load(_config_file(source) if isinstance(source, Mapping) else model_source(source))

    def _changed(self, changes: list[tuple[str, str]], label: str) -> Copy:
        settings = [("model." + key.removeprefix("model."), text) for key, text in changes]
        return Copy(label, "model.toml", self._show("toml", settings).encode())


def _config_file(config: Mapping[str, Any]) -> Copy:
    name = Path(text_of("model", config.get("_name_or_path") or config.get("model_type") or "config")).name
    return Copy(name, f"{name}.json", json_of("model", config).encode())


def model_source(source: object) -> str:
    """Fetches an id's config if need be. A path object is never an id."""
    text = text_of("model", source)
    if not isinstance(source, os.PathLike):
        _hub.fetch(text)
    return text
