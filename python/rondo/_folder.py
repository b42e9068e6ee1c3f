"""Temporary folders for the files of models and graphs, and for the results of commands."""

import functools
import shutil
import tempfile
from pathlib import Path

from rondo._library import free_with


class Folder:
    """A private folder below TMPDIR, which is removed with this object or when Python exits."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="rondo-")).absolute()
        free_with(self, functools.partial(shutil.rmtree, ignore_errors=True), self.path)

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def __getstate__(self) -> dict[str, bytes]:
        """A pickle holds the files, and unpickling puts them into a new folder."""
        return {file.name: file.read_bytes() for file in self.path.glob("[!.]*")}

    def __setstate__(self, files: dict[str, bytes]) -> None:
        Folder.__init__(self)
        for name, contents in files.items():
            (self.path / name).write_bytes(contents)
