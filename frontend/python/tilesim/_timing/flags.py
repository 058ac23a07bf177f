"""The command line, and the rows that it asks for."""

import argparse
import re
from itertools import product
from pathlib import Path

from .messages import BadInput
from .models import find_model
from .rows import GEOMETRY, OPTIONS, Row, describe
from .shapes import read_shapes
from .suite import quick_suite

PURPOSE = "Times PyTorch's operators and whole models on a GPU, and writes tilesim's measurement format."
MODEL_FLAGS = ["phase", "batch", "seq", "context", "window", "attention", "logits", *OPTIONS[-3:], *GEOMETRY]


def parse(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=PURPOSE, allow_abbrev=False)
    parser.add_argument("--out", type=Path, required=True, help="the CSV file to write")
    what, existing = parser.add_mutually_exclusive_group(), parser.add_mutually_exclusive_group()
    what.add_argument("--shapes", type=Path, help="a CSV file of shapes, in place of the quick suite")
    what.add_argument("--model", help="a Hugging Face config.json or its folder: time its whole steps")
    existing.add_argument("--resume", action="store_true", help="keep the file's rows, and time the rest")
    existing.add_argument("--overwrite", action="store_true", help="replace the file")
    parser.add_argument("--hardware", help="for the hardware column (default: this GPU's preset)")
    parser.add_argument("--device", default="0", help="the CUDA device's number, or cpu for a rehearsal")
    parser.add_argument("--launch", choices=["graph", "eager"], help="for every row")
    parser.add_argument("--cache", choices=["cold", "warm"], help="for every row")
    parser.add_argument("--seconds", type=float, default=1, help="of sampling, for each row (default: 1)")
    parser.add_argument("--tilesim", help="the tilesim program, to look up presets and Hugging Face ids")
    model = parser.add_argument_group("with --model, as the measurement format's columns")
    model.add_argument("--layer", action="store_true", help="one layer, in place of the whole step")
    for column in MODEL_FLAGS:
        model.add_argument(f"--{column.replace('_', '-')}")
    flags = parser.parse_args(words)
    for column in ["layer", *MODEL_FLAGS]:
        if getattr(flags, column) and not flags.model:
            raise BadInput(f"--{column.replace('_', '-')} needs --model")
    if not re.fullmatch("cpu|[0-9]+", flags.device):
        raise BadInput(f"--device: expected a number or cpu, not '{flags.device}'")
    if flags.device == "cpu" and flags.hardware:
        raise BadInput("rows from --device cpu cannot be labelled as some other hardware's")
    if not 0 < flags.seconds <= 3600:
        raise BadInput("--seconds: must be above 0, and at most 3600")
    if flags.out.is_dir() or not flags.out.parent.is_dir():
        raise BadInput(f"cannot write {flags.out}: it is a folder, or lies in none")
    if flags.out.exists() and flags.shapes and flags.shapes.exists() and flags.out.samefile(flags.shapes):
        raise BadInput(f"{flags.out} holds the shapes, so --out needs another name")
    if flags.out.exists() and not (flags.resume or flags.overwrite):
        raise BadInput(f"{flags.out} exists; add --resume to keep its rows, or --overwrite to replace it")
    return flags


def asked_rows(flags: argparse.Namespace) -> dict[str, Row]:
    """Each under the place to name if it is wrong."""
    given = {key: value for key in [*MODEL_FLAGS, "launch", "cache"] if (value := getattr(flags, key))}
    if flags.shapes:
        return {place: row | given for place, row in read_shapes(flags.shapes).items()}
    if flags.model:
        find_model(flags.model, flags.tilesim)  # one that cannot be built ends the run
        phases = ["prefill"] if flags.context else ["prefill", "decode"]
        model = {"op": "layer" if flags.layer else "step", "model": flags.model}
        launches = ["eager"] if flags.device == "cpu" else ["eager", "graph"]
        rows = [model | {"phase": phase, "launch": launch} for phase, launch in product(phases, launches)]
    else:
        rows = quick_suite()
    return {describe(row | given): row | given for row in rows}
