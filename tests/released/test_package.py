"""Every released Python name is still there, with its parameters and their defaults."""

import inspect
import unittest

import tilesim
from surface import assert_kept


def parameters_of(function):
    """With the position of each that has one."""
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind == parameter.VAR_KEYWORD:
            yield "**"
        elif parameter.name != "self":
            place = "" if parameter.kind == parameter.KEYWORD_ONLY else f"{position}:"
            yield (
                place
                + parameter.name
                + ("" if parameter.default is parameter.empty else f"={parameter.default!r}")
            )


class Package(unittest.TestCase):
    maxDiff = None

    def test_names_and_signatures(self):
        found = {"tilesim": [*tilesim.__all__, *{"__version__"} & set(dir(tilesim))]}
        for name in tilesim.__all__:
            value = getattr(tilesim, name)
            if not inspect.isclass(value):
                found[f"{name}()"] = parameters_of(value)
            elif issubclass(value, Exception):
                found[name] = [base.__name__ for base in value.__bases__]
            else:
                found[name] = [
                    member
                    for member in [
                        *dir(value),
                        *(key for base in value.__mro__ for key in inspect.get_annotations(base)),
                    ]
                    if not member.startswith("_")
                ]
                for member in found[name]:
                    if inspect.isroutine(getattr(value, member, None)):
                        found[f"{name}.{member}()"] = parameters_of(getattr(value, member))
                # Only the package makes these.
                if name not in ("Result", "Served", "Comparison"):
                    found[f"{name}()"] = parameters_of(value)
        assert_kept(self, "python", found)

    def test_nothing_else_is_public(self):
        self.assertCountEqual([name for name in dir(tilesim) if not name.startswith("_")], tilesim.__all__)


if __name__ == "__main__":
    unittest.main()
