"""Build this checkout and the first release from nothing, to compare the two on one machine."""

import functools
import shutil
import subprocess

from timing import ROOT, Cost, Table, measure

RELEASE = "20e00a3"


@functools.cache
def fresh_build(commit: str) -> Cost:
    folder = ROOT / "build/fresh" / commit
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", commit])
    subprocess.run(["tar", "-xC", folder], input=archive, check=True)
    return measure(["env", "CCACHE_DISABLE=1", str(folder / "dev"), "run", "--version"], 1)


def release_program() -> str:
    program = ROOT / "build/fresh" / RELEASE / "build/tilesim"
    if not program.exists():
        fresh_build(RELEASE)
    return str(program)


def first_build() -> Table:
    yield ["The first `./dev run` of", "Wall time", "CPU time", "Share of the release's CPU time"]
    for name, commit in (("This version", "HEAD"), ("The first release", RELEASE)):
        cost = fresh_build(commit)
        share = cost.cpu_s / fresh_build(RELEASE).cpu_s
        yield [name, f"{cost.wall_s:.0f} s", f"{cost.cpu_s:.0f} s", f"{share:.0%}"]
