"""Connects the ranks of a script that mpirun or srun has started."""

import atexit
import ctypes
import functools
import pickle
from dataclasses import dataclass
from typing import TypeVar

from rondo._library import check, library, open_handle

Value = TypeVar("Value")


@dataclass
class Job:
    handle: ctypes.c_void_p
    rank: int

    def broadcast(self, value: Value) -> Value:
        """Returns rank 0's value on every rank. All ranks must call it."""
        data = pickle.dumps(value) if self.rank == 0 else b""
        size = ctypes.c_uint64(len(data))
        check(library().rondo_job_broadcast(self.handle, ctypes.byref(size), ctypes.sizeof(size)))
        buffer = data or ctypes.create_string_buffer(size.value)
        check(library().rondo_job_broadcast(self.handle, buffer, size.value))
        return value if self.rank == 0 else pickle.loads(buffer)


@functools.cache
def current_job() -> Job | None:
    """Returns None if this process is the only rank. The first call waits for all others."""
    rank = ctypes.c_int()
    handle = open_handle(library().rondo_job_join, rank)
    if not handle:
        return None
    atexit.register(library().rondo_job_leave, handle)
    return Job(handle, rank.value)


def rank() -> int:
    """Returns this process's number in the job of mpirun or srun, from 0, or 0 if it is alone.

    Every rank's script must reach its first call of this or of `train` within ten minutes.
    """
    job = current_job()
    return 0 if job is None else job.rank
