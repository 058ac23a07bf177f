"""Installs a Python with PyTorch for the CPU into the folder that is named.

conda-forge's is 200 MB. PyPI's needs gigabytes of CUDA's libraries, and Debian 12's is only 1.13.
"""

import asyncio
import sys

import rattler


async def install(folder: str) -> None:
    # With this Python's version, it can load the package that the build makes.
    python = f"python {sys.version_info.major}.{sys.version_info.minor}.*"
    packages = [python, "pytorch 2.13.* cpu_generic*", "transformers", "diffusers"]
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1]))
