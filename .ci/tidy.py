"""Run clang-tidy on every C++ file of a build.

Nearly all of its time goes to the libraries' headers, so the files of a folder are checked as one
translation unit. It is made of copies whose private names are numbered, so that they cannot clash. If a
private function still collides with one in another file's header, rename it.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# A file belongs to the first folder that holds it; the rest share one unit.
# The public header reuses some internal names, so what includes it stands apart.
FOLDERS = (
    "validate/cuda/tests",
    "validate/cuda",
    "tests/fuzz",
    "tests/library",
    "tests/pytorch",
    "tests",
    "frontend/library",
    "frontend",
    "validate/joint",
    "support/embed",
    "workloads",
    "bench",
)

PRIVATE_PART = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
TYPE = re.compile(r"^(?:class|struct|enum class|enum|using) (\w+)\b(?!::)", re.MULTILINE)
CONSTANTS = re.compile(r"^const.*", re.MULTILINE)
CONSTANT_NAME = re.compile(r" (k[A-Z]\w*)(?: =|[{\[])")
FUNCTION = re.compile(r"^\w[^=({\n]* ([a-z]\w*)\(", re.MULTILINE)


@dataclass
class Unit:
    sources: list[Path] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)


def preprocessor_flags(command: str) -> Iterator[str]:
    words = iter(shlex.split(command))
    for word in words:
        if word == "-isystem":
            yield word + next(words)
        elif word.startswith(("-I", "-D", "-std=")):
            yield word


def own_sources(compiled: Path, build: Path) -> list[Path]:
    """The project's files behind one compiler run: itself, or those that a unity file includes."""
    if not compiled.is_relative_to(build):
        return [compiled] if compiled.suffix == ".cpp" else []
    if compiled.parent.name != "Unity":
        return []
    return [Path(name) for name in re.findall(r'#include "(.*)"', compiled.read_text())]


def read_units(build: Path) -> dict[str, Unit]:
    units: dict[str, Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        for source in own_sources(Path(entry["file"]), build):
            folder = next((name for name in FOLDERS if source.is_relative_to(ROOT / name)), "the rest")
            unit = units.setdefault(folder, Unit())
            if source not in unit.sources:
                unit.sources.append(source)
            unit.flags += [flag for flag in preprocessor_flags(entry["command"]) if flag not in unit.flags]
    return units


def write_copies(sources: list[Path], folder: Path) -> Iterator[Path]:
    texts = [source.read_text() for source in sources]
    private = ["".join(PRIVATE_PART.findall(text)) for text in texts]
    # A function may overload a public one, so it is renamed only if another file has one of its name.
    functions = [set(FUNCTION.findall(part)) - {"names_of"} for part in private]
    owners = Counter(name for names in functions for name in names)
    for number, (source, text) in enumerate(zip(sources, texts, strict=True)):
        names = set(TYPE.findall(private[number]))
        names |= set(CONSTANT_NAME.findall("\n".join(CONSTANTS.findall(private[number]))))
        names |= {name for name in functions[number] if owners[name] > 1}
        if names:
            text = re.sub(rf"(?<![\w./])(?<!::)(?<!->)({'|'.join(names)})\b", rf"\1_file{number}", text)
        for header in re.findall(r'^#include "(.*)"', text, re.MULTILINE):
            if (source.parent / header).exists():
                text = text.replace(f'#include "{header}"', f'#include "{source.parent / header}"')
        copy = folder / source.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(text)
        yield copy


def check(unit: Unit) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        combined = Path(folder, "unit.cpp")
        copies = write_copies(unit.sources, Path(folder))
        combined.write_text("".join(f'#include "{copy}"  // NOLINT\n' for copy in copies))
        command = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(combined), "--"]
        done = subprocess.run([*command, *unit.flags], capture_output=True, text=True)
    if done.returncode != 0:
        print(re.sub(r"_file\d+", "", done.stdout + done.stderr).replace(folder, str(ROOT)), flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a configured build folder")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", choices=[*FOLDERS, "the rest"], help="check one unit")
    arguments = parser.parse_args()
    units = [
        unit for name, unit in read_units(arguments.build.resolve()).items() if arguments.only in (None, name)
    ]
    units.sort(key=lambda unit: -len(unit.sources))
    with ThreadPoolExecutor(arguments.jobs) as pool:
        clean = list(pool.map(check, units))
    files = sum(len(unit.sources) for unit in units)
    print(f"clang-tidy: {files} files in {len(units)} units, of which {sum(clean)} are clean")
    return 0 if clean and all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
