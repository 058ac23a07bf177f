"""The file of measurements, which a later run may go on with."""

import csv
import io
from collections import Counter
from pathlib import Path
from typing import Any

from .messages import BadInput
from .rows import COLUMNS, PLANNED, Row


def csv_line(cells: list[Any]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(" ".join(str(cell).splitlines()) for cell in cells)
    return text.getvalue().encode()


def identity(row: Row) -> bytes:
    return csv_line([row.get(column, "") for column in PLANNED])


class Results:
    """Leaves the file as it is until there is a row to write."""

    def __init__(self, path: Path, device: str, resume: bool, overwrite: bool) -> None:
        self.path, self.mode, self.kept = path, "wb" if overwrite else "xb", 0
        self.finished: Counter[bytes] = Counter()
        if not (resume and path.exists()):
            return
        data, header = path.read_bytes(), csv_line(COLUMNS)
        if not (data.startswith(header) or header.startswith(data)):
            raise BadInput(f"cannot resume {path}: `measure --with torch` did not write it")
        self.mode, self.kept = "r+b", data.rfind(b"\n") + 1  # a killed run may have left half a row
        for row in csv.DictReader(data[: self.kept].decode(errors="replace").split("\n")):
            if row["device"] != device:
                raise BadInput(f"cannot resume {path} on the {device}: it has rows from the {row['device']}")
            self.finished[identity(row)] += 1

    def claim(self, row: Row) -> bool:
        """Whether the file has the row. One that is asked for twice is needed twice."""
        self.finished[identity(row)] -= 1
        return self.finished[identity(row)] >= 0

    def append(self, row: Row) -> None:
        with self.path.open(self.mode) as file:
            if self.mode == "r+b":
                file.truncate(file.seek(self.kept))
            header = b"" if self.kept else csv_line(COLUMNS)
            self.kept += file.write(header + csv_line([row.get(column, "") for column in COLUMNS]))
        self.mode = "r+b"
