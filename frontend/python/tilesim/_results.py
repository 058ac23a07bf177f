"""What `run`, `kernel`, `serve` and `compare` return.

A result keeps copies of the files that it was made from. What only an explanation or a picture needs comes
from simulating again on request, which gives the same figures.
"""

from __future__ import annotations

import copy
import html
import io
import json
from functools import cached_property
from typing import TYPE_CHECKING, Any

from . import _native
from ._figures import ComparisonFigures, RunFigures, ServerFigures
from ._files import Options, Source, copies_of, copy_of, label_of
from ._frames import frame_of_objects
from ._record import Record
from ._saving import save_picture
from ._stage import Stage
from ._values import StrPath
from ._warnings import warn
from ._workload import Workload

if TYPE_CHECKING:
    import pandas


def _as_asked(again: dict[str, Any], first: dict[str, Any]) -> dict[str, Any]:
    """A second simulation read copies; what was said of the originals stands."""
    return {**again, "inputs": first["inputs"], "warnings": first["warnings"]}


def _note(run: dict[str, Any]) -> str | float:
    """As pandas reads the command's cell."""
    return "; ".join(run["warnings"]) or float("nan")


class _Reported(Record):
    _table: str
    _options: Options

    def save_report(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Writes the page of `--report`. Without `overwrite`, it replaces only an earlier one."""
        save_picture(path, "report", overwrite, self._report)

    def __repr__(self) -> str:
        return self._table.rstrip()

    def _repr_html_(self) -> str:
        # A frame keeps the notebook's style sheet and the report's apart.
        return (
            f'<iframe title="tilesim report" sandbox srcdoc="{html.escape(self._report())}" '
            'style="width: 100%; height: 720px; border: 0; resize: vertical"></iframe>'
        )

    def _report(self) -> str:
        raise NotImplementedError


class Result(_Reported, RunFigures):
    """One simulation. Its attributes are the JSON keys of `tilesim run`, and its text is the table."""

    # Gives the JSON and the table on demand. A result from another process has those instead.
    _answer: _native.Answer | None = None
    _explanation: tuple[dict[str, Any], str] | None = None

    def __init__(self, options: Options) -> None:
        self._options = options
        with Stage() as self._stage:
            self._answer = _native.ask(self._stage.paths(options))
        warnings = [*map(self._stage.relabel, self._answer.warnings())]
        if self._answer.read_files:
            self._options = copies_of(options)
        if warnings:
            warn(warnings)

    def _figure(self, key: str) -> Any:
        figure = self._answer.headline(key) if self._answer else None
        return super()._figure(key) if figure is None else figure

    def __getstate__(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("_options", "_json", "_table", "_explanation")}

    @cached_property
    def _json(self) -> dict[str, Any]:  # type: ignore[override]
        assert self._answer
        return dict(self._stage.parse(self._answer.json()))

    @cached_property
    def _table(self) -> str:  # type: ignore[override]
        assert self._answer
        return self._stage.relabel(self._answer.text())

    @property
    def ops(self) -> pandas.DataFrame:
        """A row for each operator, with the columns of `--format csv`."""
        return frame_of_objects(self._json["ops"]).assign(note=_note(self._json))

    def to_dict(self, *, explain: bool = False) -> dict[str, Any]:
        """What the command prints with `--format json`, and with `--explain` if asked."""
        return copy.deepcopy(self._explained()[0] if explain else self._json)

    def explain(self) -> str:
        """What each kernel waited for and what shaped it: the text that `--explain` adds."""
        return self._explained()[1].strip()

    def workload(self, *, kernels: bool = False) -> Workload:
        """Its operators, to edit and run again. With `kernels`, each is its kernels' declarations."""
        return Workload._of(self._simulate("kernels" if kernels else "workload")[0])

    def save_trace(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Writes the Perfetto timeline of `--trace`."""
        save_picture(path, "trace", overwrite, lambda: self._simulate("trace")[0])

    def save_graph(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Writes the Graphviz graphs of `--graph`."""
        save_picture(path, "graph", overwrite, lambda: self._simulate("graph")[0])

    def _simulate(self, output: str) -> list[str]:
        with Stage() as stage:
            first, *rest = _native.simulate(stage.paths(self._options), output)
            return [stage.relabel_json(first), *map(stage.relabel, rest)]

    def _explained(self) -> tuple[dict[str, Any], str]:
        if self._explanation is None:
            text, words = self._simulate("explanation")
            self._explanation = _as_asked(json.loads(text), self._json), words
        return self._explanation

    def _report(self) -> str:
        return _native.report(json.dumps(self._explained()[0]))


class Served(Result, ServerFigures):
    """A server under a load. Its attributes are the JSON keys of `tilesim serve`."""

    @property
    def requests(self) -> pandas.DataFrame:
        """A row for each request, with the columns of `--out`."""
        import pandas

        return pandas.read_csv(io.StringIO(self._simulate("requests")[0]))


class Comparison(_Reported, ComparisonFigures):
    """Runs side by side, the first being the baseline. Its text is the table of `tilesim compare`."""

    def __init__(self, options: Options, devices: list[Source], variants: list[Options]) -> None:
        self._options, self._devices, self._variants = options, devices, variants
        self._json, self._table = self._simulate(self._labels(), explained=False)
        self._options = copies_of(options)
        self._devices = [copy_of("hw", device) for device in devices]
        self._variants = [copies_of(variant) for variant in variants]
        warn(f"{run['label']}: {warning}" for run in self._json["runs"] for warning in run["warnings"])

    @property
    def runs(self) -> pandas.DataFrame:
        """A row for each run: its `label`, its `speedup` and its figures."""
        left_out = ("format_version", "inputs")
        runs = self._json["runs"]
        table = frame_of_objects([{key: run[key] for key in run if key not in left_out} for run in runs])
        return table.assign(note=[*map(_note, runs)])

    @property
    def ops(self) -> pandas.DataFrame:
        """A row for each operator of each run, with the columns of `--format csv`."""
        speedups = {op["name"]: op["speedup"] for op in self._json["ops"]}
        return frame_of_objects(
            [
                {"run": run["label"], "speedup": speedups[op["name"]][number], **op}
                for number, run in enumerate(self._json["runs"])
                for op in run["ops"]
            ]
        ).assign(note=[_note(run) for run in self._json["runs"] for _ in run["ops"]])

    def _labels(self) -> list[str]:
        """Empty for the command's own, which would name an object by its temporary file."""
        changed = [source for variant in self._variants for _, source in variant]
        if all(isinstance(source, str) for source in self._devices + changed):
            return []
        variants = [",".join(f"{key}={label_of(value)}" for key, value in each) for each in self._variants]
        labels = []
        for device in map(label_of, self._devices):
            labels += [device, *(f"{device} {each}" if len(self._devices) > 1 else each for each in variants)]
        return labels

    def _simulate(self, labels: list[str], explained: bool) -> tuple[dict[str, Any], str]:
        with Stage() as stage:
            devices = [stage.path(device) for device in self._devices]
            variants = [",".join(map("=".join, stage.paths(variant))) for variant in self._variants]
            text, table = _native.compare(stage.paths(self._options), devices, variants, labels, explained)
            return stage.parse(text), stage.relabel(table)

    def _report(self) -> str:
        runs = self._json["runs"]
        again = self._simulate([run["label"] for run in runs], explained=True)[0]
        again["runs"] = [_as_asked(run, first) for run, first in zip(again["runs"], runs, strict=True)]
        return _native.report(json.dumps(again))
