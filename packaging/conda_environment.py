"""Makes an environment from conda-forge where there is no conda: conda_environment.py FOLDER REQUIREMENT..."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def create(folder: str, requirements: list[str]) -> None:
    packages = await solve(["conda-forge"], requirements, virtual_packages=VirtualPackage.detect())
    await install(packages, target_prefix=folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(sys.argv[1], sys.argv[2:]))
