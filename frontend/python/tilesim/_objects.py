"""Devices and models as values."""

from __future__ import annotations

import copy
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from . import _hub, _native
from ._figures import HardwareFigures, ModelFigures
from ._files import Copy, Options, Source, Stage, copy_of, kind_of, label_of
from ._native import InputError
from ._saving import save_object
from ._values import Changes, StrPath, Value, pairs_of, place_text, text_of
from ._warnings import warn
from ._workload import Workload

_Self = TypeVar("_Self", bound="_Described")


class Record:
    """A command's JSON, with its keys as attributes."""

    _json: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--format json`."""
        return copy.deepcopy(self._json)

    def _figure(self, key: str) -> Any:
        if key.startswith("_") or key not in self._json:
            raise AttributeError(f"{type(self).__name__} has no attribute {key!r}", name=key, obj=self)
        return copy.deepcopy(self._json[key])

    # A type checker knows the attributes from `_figures`, and would take any name if it saw this.
    if not TYPE_CHECKING:

        def __getattr__(self, key):
            return self._figure(key)

    def __setattr__(self, key: str, value: object) -> None:
        if not key.startswith("_"):
            raise AttributeError(f"a {type(self).__name__} cannot be changed")
        super().__setattr__(key, value)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._json == other._json

    def __hash__(self) -> int:
        return hash(json.dumps(self._json))

    def __dir__(self) -> Iterable[str]:
        return {*super().__dir__(), *self._json}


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
            self._json = json.loads(stage.relabel_json(text))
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
    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return dict(value)
        if hasattr(value, "tolist"):
            return value.tolist()
        raise InputError(f"model: a config cannot hold {value!r}")

    name = Path(text_of("model", config.get("_name_or_path") or config.get("model_type") or "config")).name
    return Copy(name, f"{name}.json", json.dumps(config, default=plain).encode())


def model_source(source: object) -> str:
    """Fetches an id's config if need be. A path object is never an id."""
    text = text_of("model", source)
    if not isinstance(source, os.PathLike):
        _hub.fetch(text)
    return text


def source_of(key: str, value: Any) -> Source:
    """Any option's value, ready for a `Stage`."""
    if type(value) is int or (type(value) is str and "/" not in value):
        return text_of(key, value)
    kind = kind_of(key)
    if kind == "model" and isinstance(value, Mapping):
        value = Model(value)
    if isinstance(value, _Described) and kind == value._kind:
        return value._source
    if kind == "workload" and isinstance(value, Workload):
        return value._copy()
    if kind == "place":
        return place_text(value)
    if kind in ("arrivals", "requests") and hasattr(value, "to_csv"):
        return Copy(kind, f"{kind}.csv", value.to_csv(index=False).encode())
    if kind == "requests" and isinstance(value, list | tuple):
        return _requests_file(value)
    return model_source(value) if kind == "model" else text_of(key, value)


def _requests_file(requests: Iterable[Any]) -> Source:
    lines = []
    for request in requests:
        if not isinstance(request, Mapping) or not {"seq"} <= set(request) <= {"seq", "context"}:
            raise InputError(f"requests: expected a dict of seq and perhaps context, not {request!r}")
        lines.append(f"{text_of('seq', request['seq'])},{text_of('context', request.get('context', 0))}\n")
    return Copy("requests", "requests.csv", "".join(["seq,context\n", *lines]).encode()) if lines else ""


def options_of(arguments: Mapping[str, Any]) -> Options:
    """Keyword arguments in the native module's terms. None leaves an option at its default."""
    options: Options = []
    for key, value in arguments.items():
        if value is None:
            continue
        if key in ("set", "map"):
            options += [(f"{key}.{name}", text_of(name, item)) for name, item in pairs_of(key, value)]
        else:
            options.append((key, source_of(key, value)))
    return options
