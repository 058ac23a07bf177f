"""Reads the manual's pages: their fenced blocks, and the invisible comments that say how to test them.

<!-- file: NAME -->     the next block is saved as NAME; so is one whose first line is `# NAME`
<!-- from: PATH -->     the next block quotes lines of that file of the repository
<!-- skip: REASON -->   the next block cannot run in a test
<!-- run: COMMAND -->   runs here unseen, to read a file that no command on the page does, or to make one
"""

import difflib
import re
from dataclasses import dataclass
from pathlib import Path

from program import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("examples/*.md"))]
FENCE = r"^```(?P<language>\w*)\n(?P<text>.*?)^```$"
MARKER = r"^<!-- (?P<marker>file|from|skip|run): (?P<value>.*?) -->$"
GAP = "..."


@dataclass
class Block:
    line: int
    language: str
    text: str
    span: tuple[int, int]
    file: str | None = None
    source: str | None = None
    skip: str | None = None


def read(page: Path) -> str:
    return page.read_text(encoding="utf-8")


def prose(page: Path) -> str:
    return re.sub(FENCE, "", read(page), flags=re.M | re.S)


def blocks(text: str) -> list[Block]:
    found, marks, end = [], {}, 0
    for match in re.finditer(f"{FENCE}|{MARKER}", text, re.M | re.S):
        line = text.count("\n", 0, match.start()) + 1
        if marks and text[end : match.start()].strip():
            raise ValueError(f"{marks} must stand right above a block")
        end = match.end()
        if match["marker"] == "run":
            found.append(Block(line, "hidden", match["value"], match.span()))
        elif match["marker"]:
            marks[match["marker"].replace("from", "source")] = match["value"]
        else:
            if named := re.match(r"# ([\w-]+\.\w+)\n", match["text"]):
                marks.setdefault("file", named[1])
            found.append(Block(line, match["language"], match["text"], match.span("text"), **marks))
            marks = {}
    if marks:
        raise ValueError(f"{marks} must stand right above a block")
    return found


def exchanges(console: str) -> list[tuple[str, list[str]]]:
    """Each command of a console block, with the lines shown under it."""
    before, *parts = re.split(r"^\$ ((?:.*\\\n)*.*)\n", console, flags=re.M)
    if before or not parts:
        raise ValueError("a console block begins with '$ '")
    return [(command, shown.splitlines()) for command, shown in zip(parts[::2], parts[1::2], strict=True)]


def matches(shown: list[str], real: list[str]) -> bool:
    pattern = "".join(r"(?:.*\n)*?" if line == GAP else re.escape(line) + r"\n" for line in shown)
    return bool(re.fullmatch(pattern, "".join(f"{line}\n" for line in real)))


def refreshed(shown: list[str], real: list[str]) -> list[str]:
    """The real output, with gaps where the shown one has them."""
    if matches(shown, real):
        return shown
    if GAP not in shown:
        return real
    runs = [[]]
    for line in shown:
        if line == GAP:
            runs.append([])
        else:
            runs[-1].append(line)
    kept, cursor = real[: len(runs[0])], len(runs[0])
    for run in runs[1:-1]:
        likeness = {
            start: difflib.SequenceMatcher(
                None, "".join(run), "".join(real[start : start + len(run)])
            ).ratio()
            for start in range(cursor, len(real))
        }
        start = max(likeness, key=likeness.get, default=cursor)
        cursor = start + len(run)
        kept += [GAP, *real[start:cursor]]
    return [*kept, GAP, *real[max(cursor, len(real) - len(runs[-1])) :]]
