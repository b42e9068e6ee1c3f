"""Shows a command's log and progress bar in a terminal or a notebook, and raises its warnings."""

import inspect
import shutil
import sys
import warnings

WARNING = "warning: "


class RondoWarning(UserWarning):
    """A warning of the command, such as that a column has drifted from the training rows."""


def warn(line: str) -> None:
    """Raises a warning, and attributes it to the first caller outside this package."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(line.removeprefix(WARNING), RondoWarning, stacklevel=level)


class Console:
    """Where there is a bar, it stands in for the log's lines about each step and validation."""

    def __init__(self, verbose: bool) -> None:
        in_notebook = "ipykernel" in sys.modules
        # A notebook shows standard error on red, as if something had gone wrong.
        self._stream = (sys.stdout if in_notebook else sys.stderr) if verbose else None
        self._has_bar = self._stream is not None and (in_notebook or self._stream.isatty())
        self._validation = ""
        self._width = 0

    def log(self, line: str) -> None:
        if line.startswith(WARNING):
            self._draw("")
            warn(line)
        elif self._has_bar and line.startswith("VALID --> "):
            self._validation = line.removeprefix("VALID --> ")
        elif self._stream is not None and not (self._has_bar and line.startswith("TRAIN --> ")):
            self._draw("")
            print(line, file=self._stream, flush=True)

    def status(self, bar: str) -> None:
        self._draw(f"{bar}  {self._validation}" if bar else "")

    def close(self) -> None:
        self._draw("")

    def _draw(self, text: str) -> None:
        if not self._has_bar or not (text or self._width):
            return
        # Notebooks know a carriage return, but no code that erases a line.
        if self._stream is sys.stderr:
            text = text[: shutil.get_terminal_size().columns - 1]
        end = "" if text else "\r"
        print(f"\r{text:<{self._width}}", end=end, file=self._stream, flush=True)
        self._width = len(text)
