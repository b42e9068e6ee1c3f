"""The `rondo` command, which replaces this process by the program that the package holds."""

import os
import sys

from rondo import _installation


def main() -> None:
    environment = dict(os.environ)
    if _installation.needs_own_mpi():
        _installation.prefer_own_mpi(environment)
    os.execve(_installation.PROGRAM, ["rondo", *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
