"""Reads a file of shapes, as a spreadsheet or a data frame writes it."""

import codecs
import csv
import io
import re
from collections import Counter
from pathlib import Path

from .messages import BadInput, warn
from .rows import COLUMNS, NEUTRAL, Row


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        return data.decode(
            "utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
        )
    except (OSError, UnicodeError) as error:
        raise BadInput(f"cannot read {path}: {error}") from error


def read_shapes(path: Path) -> dict[str, Row]:
    """Each row under its place in the file."""
    text = re.sub("\r\n?", "\n", read_text(path))
    header = re.search(r'(?im)^(?:.*([,;\t]))? *"?op"? *(?:([,;\t])|$)', text)
    if header is None:
        raise BadInput(f"{path}: has no column 'op'")
    titles = text.count("\n", 0, header.start())
    lines = csv.reader(io.StringIO(text[header.start() :]), delimiter=header[1] or header[2] or ",")
    columns = [name.strip().lower() for name in next(lines)]
    if twice := [name for name, count in Counter(columns).items() if name and count > 1]:
        raise BadInput(f"{path}: the column '{twice[0]}' is given twice")
    rows = {}
    for line in lines:
        place, cells = f"{path}:{titles + lines.line_num}", [cell.strip() for cell in line]
        if any(cells[len(columns) :]):
            raise BadInput(f"{place}: has more cells than the header")
        if any(cells):
            rows[place] = {name: cell for name, cell in zip(columns, cells, strict=False) if cell}
    if not rows:
        raise BadInput(f"{path}: has no rows")
    if other := [name for name in columns if name and name not in COLUMNS and name not in NEUTRAL]:
        warn(f"these columns do not apply, and are not copied: {', '.join(other)}")
    return rows
