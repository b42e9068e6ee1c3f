"""Finds the package's binaries, and chooses the Open MPI that they use.

A package that was built from source uses the system's Open MPI. A portable wheel also brings one of
its own. That serves `ranks=N`, and machines that have none. Elsewhere the system's comes first,
since only that is sure to work with the system's launchers and network.
"""

import ctypes
import importlib
import os
import shutil
from pathlib import Path

ROOT = Path(__file__).parent
PROGRAM = ROOT / "bin/rondo"
LIBRARY = ROOT / "lib/librondo_binding.so"
OWN_MPI = ROOT / "openmpi"
MPI_LIBRARY = "libmpi.so.40"


def needs_own_mpi() -> bool:
    """Returns whether the package has an Open MPI and the system has none."""
    if not OWN_MPI.exists():
        return False
    try:
        load_library(MPI_LIBRARY)
    except OSError:
        return True
    return False


def prefer_own_mpi(environment: dict[str, str]) -> None:
    """Makes a child process with this environment use the package's Open MPI, if there is one."""
    if OWN_MPI.exists():
        folders = [str(OWN_MPI / "lib"), environment.get("LD_LIBRARY_PATH")]
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))


def find_mpirun() -> str:
    found = shutil.which("mpirun", path=OWN_MPI / "bin" if OWN_MPI.exists() else None)
    if found is None:
        raise RuntimeError("several ranks need Open MPI's mpirun, which is not on the PATH")
    return found


def load_library(path: str | Path) -> ctypes.CDLL:
    """Loads a library without the side effects that its dependencies would have."""
    # A process has one OpenSSL. It must be the interpreter's, since a conda environment's other
    # libraries may need a newer one than the system has.
    importlib.import_module("ssl")
    cores = os.sched_getaffinity(0)  # With OMP_PROC_BIND, OpenMP pins the thread that loads it.
    added = {"UCX_DEBUG_SIGNO"} - os.environ.keys()  # Without it, UCX takes over SIGHUP.
    os.environ.update(dict.fromkeys(added, "0"))
    try:
        return ctypes.CDLL(str(path))
    finally:
        os.sched_setaffinity(0, cores)
        for name in added:
            del os.environ[name]
