"""Loads the C++ library on first use. src/binding/c_interface.cpp describes its functions."""

import ctypes
import functools
import os
import weakref
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from typing import Any

from rondo import _installation

Callback = ctypes.CFUNCTYPE(c_int, c_char_p, c_void_p, c_size_t)

# These return an exit code of the command.
CHECKED: dict[str, list[Any]] = {
    "frame_open": [c_char_p, c_void_p, POINTER(c_void_p)],
    "frame_read": [c_void_p, POINTER(c_int64)],
    "job_join": [POINTER(c_int), POINTER(c_void_p)],
    "job_broadcast": [c_void_p, c_void_p, c_size_t],
    "run_open": [Callback, POINTER(c_void_p)],
    "run_add_frame": [c_void_p, c_char_p, c_void_p],
    "run_execute": [c_void_p, c_char_p, POINTER(c_char_p), c_size_t, c_char_p, c_void_p],
    "scorer_open": [c_char_p, POINTER(c_void_p)],
    "scorer_predict": [c_void_p, c_void_p, c_void_p],
    "scorer_predict_row": [c_void_p, c_char_p, c_void_p],
}
# These take a handle, and cannot fail.
UNCHECKED = ["frame_close", "job_leave", "run_stop", "run_close", "scorer_close"]
ERRORS: dict[int, type[Exception]] = {1: RuntimeError, 2: ValueError, 75: TimeoutError}


@functools.cache
def library() -> ctypes.CDLL:
    if _installation.needs_own_mpi():
        _installation.load_library(_installation.OWN_MPI / "lib" / _installation.MPI_LIBRARY)
    loaded = _installation.load_library(_installation.LIBRARY)
    loaded.rondo_text.restype = c_char_p
    for name, arguments in CHECKED.items():
        getattr(loaded, f"rondo_{name}").argtypes = arguments
    for name in UNCHECKED:
        function = getattr(loaded, f"rondo_{name}")
        function.argtypes, function.restype = [c_void_p], None
    return loaded


def check(code: int) -> str:
    """Returns the text that this thread's last call has left, or raises it if the call failed."""
    text: str = library().rondo_text().decode(errors="replace")
    if code != 0:
        raise ERRORS[code](text)
    return text


def open_handle(function: Callable[..., int], *arguments: object) -> c_void_p:
    handle = c_void_p()
    check(function(*arguments, ctypes.byref(handle)))
    return handle


def free_with(owner: object, free: Callable[[Any], object], resource: object) -> Any:
    """Frees a resource when its owner goes away, but not in a process that was forked since.

    It returns the `weakref.finalize` that does so.
    """

    def free_if_ours(pid: int) -> None:
        if os.getpid() == pid:
            free(resource)

    return weakref.finalize(owner, free_if_ours, os.getpid())
