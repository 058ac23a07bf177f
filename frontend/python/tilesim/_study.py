"""A study as a value, and its rows."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

from . import _hub, _native
from ._arguments import options_of, source_of
from ._files import FILE_KEYS, Copy, Source, copy_of, is_preset, kind_of
from ._frames import Rows
from ._native import InputError
from ._stage import Stage
from ._values import StrPath, pairs_of, text_of
from ._warnings import warn

_P = ParamSpec("_P")
Entries = list[tuple[str, list[Source]]]


@dataclass(frozen=True)
class Study:
    file: str  # that the simulator reads in place of the entries; empty if there is none
    entries: Entries  # a study file's keys, with dots between their parts

    @classmethod
    def of(cls, file: StrPath | None, vary: object, workloads: object, options: Mapping[str, Any]) -> Study:
        if file is None:
            return cls._from_arguments(vary, workloads, options)
        arguments = {"vary": vary, "workloads": workloads, **options}
        if given := [key for key, value in arguments.items() if value is not None]:
            raise InputError(f"{file} is the whole study, so {given[0]} does not go with it")
        return cls._from_file(text_of("study", file))

    @classmethod
    def _from_file(cls, file: str) -> Study:
        for model in _hub.models_in_study(file):
            _hub.fetch(model)
        entries: Entries = []
        for key, text in _native.read_document(file):
            entries.append((key, [*map(str.strip, text.split(","))] if key.startswith("vary.") else [text]))
        return cls(file, entries)

    @classmethod
    def _from_arguments(cls, vary: object, workloads: object, options: Mapping[str, Any]) -> Study:
        entries: Entries = [(key, [source]) for key, source in options_of(options)]
        if workloads is not None and not isinstance(workloads, Mapping):
            raise InputError(f"workloads: expected a dict of each one's options, not {workloads!r}")
        for name, own in (workloads or {}).items():
            if not isinstance(own, Mapping):
                raise InputError(f"workloads.{name}: expected a dict of options, not {own!r}")
            changes = options_of({"weight": 1, **own})
            entries += [(f"workloads.{name}.{key}", [source]) for key, source in changes]
        entries += [(f"vary.{key}", _values_of(f"vary.{key}", each)) for key, each in pairs_of("vary", vary)]
        return cls("", entries)

    def has_objects(self) -> bool:
        return any(isinstance(value, Copy) for _, values in self.entries for value in values)

    def portable(self) -> Study:
        """The same, with a copy of every file that it names."""
        folder = str(Path(self.file).parent) if "/" in self.file else ""

        def copied(key: str, value: Source) -> Source:
            if isinstance(value, Copy) or kind_of(key) not in FILE_KEYS or is_preset(kind_of(key), value):
                return value
            copy = copy_of(key, _native.locate(folder, value))
            return replace(copy, label=value) if isinstance(copy, Copy) else value

        return Study("", [(key, [copied(key, value) for value in values]) for key, values in self.entries])

    def check(self) -> dict[str, Any]:
        return dict(self._call(_native.check_study))

    def rows(self, first: int, end: int, jobs: int, progress: bool = False) -> Rows:
        return list(self._call(_native.study_rows, first, end, jobs, progress))

    def resources(self) -> dict[str, Any]:
        return dict(self._call(_native.study_resources))

    def optimum(self, budget: int) -> dict[str, Any]:
        return dict(self._call(_native.study_optimum, budget))

    def rows_through(
        self, out: str, report: str, resume: bool, overwrite: bool, jobs: int, progress: bool
    ) -> Rows:
        found = self._call(_native.study_file, out, report, resume, overwrite, jobs, progress)
        warn(found["warnings"])
        return list(found["rows"])

    def report(self, rows: Rows, fingerprint: str) -> str:
        page = self._call(_native.study_page, json.dumps(rows))
        return _native.report(json.dumps({**page, "study": fingerprint}))

    def _call(
        self, function: Callable[Concatenate[str, Any, _P], str], *more: _P.args, **named: _P.kwargs
    ) -> Any:
        with Stage() as stage:
            entries = [(key, [stage.path(value) for value in values]) for key, values in self.entries]
            return stage.parse(function(self.file, entries, *more, **named))


def _values_of(key: str, values: Any) -> list[Source]:
    if isinstance(values, str):
        values = [text.strip() for text in values.split(",")]
    elif isinstance(values, set | frozenset):
        raise InputError(f"{key}: a set has no order; give a list")
    elif isinstance(values, Mapping) or hasattr(values, "columns") or not isinstance(values, Iterable):
        values = [values]
    return [source_of(key, value) for value in values]
