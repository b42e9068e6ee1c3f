"""A command with its arguments, and how the library runs it in this process."""

import ctypes
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rondo._folder import Folder
from rondo._frames import Frame
from rondo._job import Job
from rondo._keywords import spell
from rondo._library import Callback, check, free_with, library, open_handle

#: It receives an event's kind and text. For a validation, it returns whether to end the run.
Listener = Callable[[str, str], bool]


class Request:
    def __init__(self, command: str, flags: Mapping[str, Any] | None = None) -> None:
        self.command = command
        self.arguments: dict[str, list[str]] = {}
        self.frames: dict[str, Frame] = {}
        #: These options name private files, whose paths differ between the ranks of a job.
        self.per_rank: list[str] = []
        # These keep temporary files alive, even if Ctrl-C leaves the command to end by itself.
        self._owners: list[object] = []
        for name, value in (flags or {}).items():
            self.add(name, value)

    def add(self, keyword: str, value: Any) -> None:
        if words := spell(value):
            self.arguments.setdefault(keyword.replace("_", "-"), []).extend(words)

    def add_private(self, keyword: str, path: Path, owner: object) -> None:
        """Adds the path of a file that lives as long as its owner."""
        self.add(keyword, path)
        self.per_rank.append(keyword.replace("_", "-"))
        self._owners.append(owner)

    def add_output(self, keyword: str, name: str) -> Path:
        """Adds a temporary file for a result, which lives as long as this request."""
        folder = Folder()
        self.add_private(keyword, folder / name, folder)
        return folder / name

    def add_frame(self, keyword: str, frame: Frame, prefix: str = "") -> None:
        self.add(keyword, prefix + frame.name)
        self.frames[frame.name] = frame


class OwnProcess:
    """Runs a request once, alone or as one rank of a job."""

    def __init__(self, request: Request, job: Job | None, listener: Listener) -> None:
        self._request = request
        self._job = job and job.handle
        self._callback = Callback(
            lambda kind, text, size: listener(
                kind.decode(), ctypes.string_at(text, size).decode(errors="replace")
            )
        )
        self._handle = open_handle(library().rondo_run_open, self._callback)
        free_with(self, library().rondo_run_close, self._handle)
        for name, frame in request.frames.items():
            check(library().rondo_run_add_frame(self._handle, name.encode(), frame.open()[0]))

    def execute(self) -> None:
        request = self._request
        pairs = [(name, value) for name, values in request.arguments.items() for value in values]
        words = [os.fsencode(word) for pair in pairs for word in pair]
        if any(b"\0" in word for word in words):
            raise ValueError("a keyword's value holds a null character")
        code = library().rondo_run_execute(
            self._handle,
            request.command.encode(),
            (ctypes.c_char_p * len(words))(*words),
            len(pairs),
            ",".join(request.per_rank).encode(),
            self._job,
        )
        check(code)

    def stop(self) -> None:
        """Asks the command to stop soon. Any thread may call this."""
        library().rondo_run_stop(self._handle)
