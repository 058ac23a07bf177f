"""Run clang-tidy on every C++ file of a build.

Nearly all of its time goes to the libraries' headers, so the files of a folder are checked as one
translation unit. Files whose private names clash are checked apart.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# A file belongs to the first folder that holds it; the rest share one unit.
FOLDERS = ("validate/cuda/tests", "validate/cuda", "tests", "frontend", "workloads")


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


def check(sources: list[Path], flags: list[str]) -> str:
    """Return the findings, or nothing."""
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as combined:
        combined.writelines(f'#include "{source}"  // NOLINT\n' for source in sources)
        combined.flush()
        command = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", combined.name, "--"]
        done = subprocess.run([*command, *flags, "-ferror-limit=0"], capture_output=True, text=True)
    broken = set(re.findall(r"^(.+?):\d+:\d+: error: .*\[clang-diagnostic-error", done.stdout, re.MULTILINE))
    if not broken or len(sources) == 1:
        return "" if done.returncode == 0 else done.stdout + done.stderr
    apart = [source for source in sources if str(source) in broken]
    if len(apart) in (0, len(sources)):
        apart = sources[len(sources) // 2 :]
    print("clang-tidy: checking apart:", *(source.relative_to(ROOT) for source in apart), flush=True)
    return check([source for source in sources if source not in apart], flags) + check(apart, flags)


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
        findings = "".join(pool.map(lambda unit: check(unit.sources, unit.flags), units))
    print(findings or f"clang-tidy: {sum(len(unit.sources) for unit in units)} files are clean")
    return 1 if findings or not units else 0


if __name__ == "__main__":
    sys.exit(main())
