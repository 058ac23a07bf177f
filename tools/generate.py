"""Writes the manual's reference, and Python's keywords and attributes, from the program's tables.

Usage: python3 tools/generate.py PROGRAM [--check]
"""

import argparse
import json
import re
import subprocess
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
Table = dict[str, Any]
WRITTEN = "Written by tools/generate.py, from the program's own tables."
# Each Python function spells these out itself, or has methods in their place.
NOT_KEYWORDS = {
    *("model", "workload", "hw", "set", "map", "format", "report", "trace", "out", "overwrite", "resume"),
    *("vary", "require", "shard", "jobs", "hold_area"),
}
KEYWORD_TYPES = {
    "drafter": "StrPath | Model | Mapping[str, Any]",
    "prefill_hw": "StrPath | Hardware",
    "arrivals": "StrPath | DataFrame",
    "requests": "StrPath | DataFrame | Sequence[Mapping[str, Value]]",
    "place": "str | Mapping[str, str | Mapping[str, float]]",
    "objectives": "str | Sequence[str]",
}
# Between them, these answers have every key.
STEP = "--model llama-3-8b --hw h100-sxm --seq 8"
SAMPLES = {
    "RunFigures": [
        f"run {STEP} --phase generate --out-len 2",
        f"run {STEP} --phase train --train-tokens 1e9",
    ],
    "ServerFigures": [f"serve {STEP} --out-len 2 --concurrency 1"],
    "ComparisonFigures": [f"compare {STEP} --variant batch=2"],
    "HardwareFigures": ["hw show h100-sxm"],
    "ModelFigures": ["model show llama-3-8b"],
}
# By the headings of the program's help.
TOPICS = {
    "Options": ("Model, device and software", "Most commands take these."),
    "Workload": ("The step", "These shape a step of `run`, `compare` and the studies. `serve` takes most."),
    "Training": ("Training", "These go with `--phase train`."),
    "Server": ("Servers", "`serve` and `plan` take these, and so do `compare` and the studies."),
    "Study": ("Studies", "`sweep` and `optimize` take these."),
    "Output": ("Output", "`run` and `kernel` take these."),
}
PROPERTIES = {"ops", "runs"}


def answer(program: str, words: list[str]) -> Table:
    return dict(json.loads(subprocess.run([program, *words], capture_output=True, check=True).stdout))


def table(headings: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *([cell.replace("|", "\\|") for cell in row] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def code(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def flags_page(commands: Table) -> str:
    """A flag that several commands share stands once, under its topic. Any other is under its command."""
    shared_from = 4
    rows: defaultdict[tuple[str, str], list[tuple[str, Table]]] = defaultdict(list)
    for name, command in commands.items():
        for option in command["options"]:
            rows[option["name"], option["help"]].append((name.removeprefix("tilesim "), option))
    topics: dict[str, list[list[str]]] = {topic: [] for topic in TOPICS}
    own: defaultdict[str, list[list[str]]] = defaultdict(list)
    for (flag, meaning), users in rows.items():
        option = users[0][1]
        row = [f"`{f'{flag} ' * flag.startswith('-')}{option['value']}".strip() + "`", meaning]
        if option["heading"] in topics and (option["heading"] != "Options" or len(users) >= shared_from):
            if row[0] not in (other for other, _ in topics[option["heading"]]):
                topics[option["heading"]].append(row)
            continue
        for name, _ in users:
            own[name].append(row)
    page = f"# Commands and flags\n\n{WRITTEN} `tilesim COMMAND --help` lists the flags of one command.\n"
    page += "In a CSV file, a study file or Python, a flag has underscores in place of its dashes.\n"
    page += "Names of presets ignore case, and `a100` and `h100` mean `a100-sxm-80gb` and `h100-sxm`.\n\n"
    purposes = ([f"`{name}`", each["purpose"]] for name, each in commands.items())
    page += table(["Command", "What it does"], purposes)
    for topic, (heading, text) in TOPICS.items():
        page += f"\n## {heading}\n\n{text}\n\n{table(['Flag', 'Meaning'], topics[topic])}"
    page += "\n## Of single commands\n\n"
    listed = ([f"`{name}`", *row] for name in commands for row in own[name.removeprefix("tilesim ")])
    return page + table(["Command", "Flag", "Meaning"], listed)


def keys_tables(meanings: dict[str, str]) -> str:
    """Keys that repeat under several prefixes stand once."""
    prefixes: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for key, meaning in meanings.items():
        prefix, _, last = key.rpartition(".")
        prefixes[last, meaning].append(prefix)
    single, shared = [], defaultdict[tuple[str, ...], list[list[str]]](list)
    for (last, meaning), under in prefixes.items():
        # A key at the top of a file is under no table, so it cannot be listed by one.
        tables = tuple(filter(None, under))
        if len(tables) > 2:
            shared[tables].append([f"`{last}`", meaning])
            under = [prefix for prefix in under if not prefix]
        if under:
            single.append([code(f"{prefix}.{last}".lstrip(".") for prefix in under), meaning])
    text = table(["Key", "Meaning"], single)
    for some, rows in shared.items():
        text += f"\nThese go under each of {code(some)}:\n\n{table(['Key', 'Meaning'], rows)}"
    return text


def keys_page(tables: Table) -> str:
    def under(*prefixes: str) -> dict[str, str]:
        return {key: meaning for key, meaning in tables["setup"].items() if key.startswith(prefixes)}

    common = set.intersection(*map(set, tables["operators"].values()))
    pins = {"tile_m", "tile_n", "tile_k", "stages", "split", "cluster", "raster", "stream_k"}
    own = (
        [
            f"`{op}`",
            "; ".join(f"`{key}`: {meaning}" for key, meaning in keys.items() if key not in common | pins),
        ]
        for op, keys in tables["operators"].items()
    )
    shared = {key: text for key, text in tables["operators"]["gemm"].items() if key in common | pins}
    sections = {
        "Hardware": keys_tables(tables["hardware"]),
        "Model": keys_tables({f"model.{key}": meaning for key, meaning in tables["model"].items()}),
        "System": keys_tables(under("node.", "network.")),
        "Stack": keys_tables(under("stack.")),
        "Profile": keys_tables(under("profile.")),
        "Operators": f"`tilesim kernel OP KEY=VALUE` takes these.\n\n{table(['Operator', 'Keys'], own)}"
        f"\nAll take the conditions below, and those with tiles take the pins.\n\n{keys_tables(shared)}",
    }
    page = f"# Keys\n\n{WRITTEN} `--set KEY=VALUE` and `--vary` take them as they stand here.\n"
    page += "A model, stack or profile file has them without the first word. "
    page += "A `show` command prints their values.\n"
    return page + "".join(f"\n## {heading}\n\n{text}" for heading, text in sections.items())


def documented(declaration: str, meaning: str) -> str:
    text = textwrap.fill(f'"""{meaning[:1].upper()}{meaning[1:]}"""', 106, break_on_hyphens=False)
    return textwrap.indent(f"{declaration}\n{text}\n" if meaning else f"{declaration}\n", "    ")


def keyword(key: str, option: Table) -> str:
    kind = "Value"
    if option.get("choices") == ["on", "off"] or option.get("value") == "":
        kind = "bool | str"
    elif option.get("value") == "N":
        kind = "SupportsFloat | str"
    elif option.get("choices"):
        kind = "StrPath" if key == "pattern" else "str"
    return documented(f"{key}: {KEYWORD_TYPES.get(key, kind)} | None", option["help"])


def keywords_of(tables: Table) -> dict[str, Table]:
    """The options of each kind of function, by their keywords. A study has the others' as well."""

    def flags(command: str) -> Table:
        options = tables["commands"][f"tilesim {command}"]["options"]
        named = (each for each in options if each["name"][0] == "-" and each["heading"] != "Output")
        return {each["name"][2:].replace("-", "_"): each for each in named}

    run, kernel = flags("run"), flags("kernel")
    # A flag that `run` shares is described in its words.
    serve = {key: run.get(key, option) for key, option in flags("serve").items()}
    for keys in tables["operators"].values():
        kernel = {key: run.get(key, {"help": text}) for key, text in keys.items()} | kernel
    kinds = {"Run": run, "Serve": serve, "Kernel": kernel}
    taken = run | serve | kernel
    return kinds | {"Study": {key: option for key, option in flags("sweep").items() if key not in taken}}


def options_module(tables: Table) -> str:
    """A keyword stands once, in a base of just those classes that take it."""
    kinds = keywords_of(tables)
    takers: defaultdict[str, list[str]] = defaultdict(list)
    for kind, options in kinds.items():
        for key, option in options.items():
            if key not in NOT_KEYWORDS:
                takers[keyword(key, option)].append(kind)
    bodies: defaultdict[tuple[str, ...], str] = defaultdict(str)
    for declaration, own in takers.items():
        bodies[tuple(own)] += declaration
    bases = {some: f"_{''.join(some)}" for some in bodies if len(some) > 1}
    text = f'''"""Keyword arguments. {WRITTEN}"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, SupportsFloat, TypedDict

from ._objects import Hardware, Model
from ._values import StrPath, Value

if TYPE_CHECKING:
    from pandas import DataFrame
'''
    for some, name in bases.items():
        text += f"\n\nclass {name}(TypedDict, total=False):\n{bodies[some]}"
    for kind in kinds:
        own = [name for some, name in bases.items() if kind in some]
        own += [f"{other}Options" for other in kinds if kind == "Study" and other != kind]
        text += f"\n\nclass {kind}Options({', '.join(own)}, total=False):\n{bodies[kind,]}"
    return text


def type_of(key: str, values: list[Any]) -> str:
    given = [value for value in values if value is not None]
    if isinstance(given[0], dict | list):
        return "dict[str, Any]" if isinstance(given[0], dict) else "list[Any]"
    if isinstance(given[0], bool | str):
        return type(given[0]).__name__
    counts = isinstance(given[0], int) and not re.search(
        r"(_us|_j|_w|_mhz|_mm2|_usd|_s|_share|flops|intensity)$", key
    )
    return "int" if counts else "float"


def figures_module(program: str) -> str:
    text = f'"""Attributes: the keys of each JSON answer. {WRITTEN}"""\n\nfrom typing import Any\n'
    of_run: set[str] = set()
    for name, lines in SAMPLES.items():
        values: defaultdict[str, list[Any]] = defaultdict(list)
        for line in lines:
            for key, value in answer(program, [*line.split(), "--format=json"]).items():
                values[key] += [] if value is None else [value]
        left_out = PROPERTIES | (of_run if name == "ServerFigures" else set())
        text += f"\n\nclass {name}:\n"
        text += "".join(
            f"    {key}: {type_of(key, all) if all else 'Any'}\n"
            for key, all in values.items()
            if key not in left_out
        )
        of_run = of_run or set(values)
    return text


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument(
        "--check", action="store_true", help="write nothing, and fail if a file is out of date"
    )
    flags = parser.parse_args()
    tables = answer(flags.program, ["__reference"])
    files = {
        "docs/reference/flags.md": flags_page(tables["commands"]),
        "docs/reference/keys.md": keys_page(tables),
        "frontend/python/tilesim/_options.py": options_module(tables),
        "frontend/python/tilesim/_figures.py": figures_module(flags.program),
    }
    for name, text in files.items():
        if not flags.check:
            (ROOT / name).write_text(text)
        elif (ROOT / name).read_text() != text:
            print(f"{name} is out of date; run: python3 tools/generate.py build/tilesim")
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
