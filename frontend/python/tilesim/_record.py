"""The base of every answer that cannot be changed."""

import copy
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any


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
