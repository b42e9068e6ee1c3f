"""Writes the package's _flags.py from the options' declarations in C++.

Usage: write_flags.py LIBRARY OUTPUT

For each function of the package, the result has a TypedDict of its keywords, for type checkers
and editors, and a list of them, from which the function gets its signature and its docstring.
"""

import ctypes
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Option = dict[str, Any]

# Each set of keywords has the options of a command, less those that the package sets itself.
KEYWORD_SETS = {
    "CtrTrain": ("ctr train", "train-data-path valid-data-path summary"),
    "CtrTest": ("ctr test", "model-path data-path summary"),
    "CtrPredict": ("ctr infer", "model-path data-path output id-column with-id"),
    "CtrFreeze": ("ctr freeze", "model-input-dir model-output-dir"),
    "GnnImport": ("gnn import", "source nodes edges"),
    "GnnTrain": ("gnn train", "graph summary dry-run dry-run-ranks"),
    "GnnTest": ("gnn test", "model-path graph summary"),
    "GnnPredict": ("gnn infer", "model-path graph output"),
    "GnnEmbed": ("gnn infer", "model-path graph output print pairs top-k relation"),
    "GnnAnalyze": ("gnn analyze", "analysis graph output nodes id-column"),
}
# These are the types of the values that the help's placeholders stand for.
TYPES = {
    "": "bool",
    "N": "int",
    "X": "float",
    "TEXT": "str | int",
    "SIZE": "str | int",
    "PATH": "StrPath",
    "ADDRESS:PORT": "str",
}
# These options take more in Python than a path.
OWN_TYPES = {"warm-start": "StrPath | Model", "nodes": "GraphInput", "pairs": "GraphInput"}
# These have another default in Python, where results are objects.
OWN_HELP = {
    "model-output-dir": "The folder for checkpoints and logs (default: a temporary one)",
    "output": "The graph file to write (default: a temporary one)",
}

HEAD = """\
# The build generates this file from the declarations of the options. Do not edit it.
from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, TypedDict

if TYPE_CHECKING:
    from rondo._model import Model
    from rondo._types import GraphInput, GraphInputs, StrPath
"""


def annotation(option: Option) -> str:
    placeholder = option["placeholder"]
    if option["name"] in OWN_TYPES:
        return OWN_TYPES[option["name"]]
    if placeholder.endswith("TABLE"):
        return "GraphInputs"
    if placeholder.islower():
        return f"Literal{placeholder.split('|')}"
    kind = TYPES[placeholder]
    return f"{kind} | Sequence[{kind}]" if option["is_list"] else kind


def default(option: Option) -> object:
    """Returns None where the help says that the default depends on the data."""
    if not option["default"] or "(default" in option["help"] or option["name"] in OWN_HELP:
        return None
    return json.loads(option["default"])


def description(option: Option) -> str:
    text = OWN_HELP.get(option["name"], option["help"])
    text = re.sub(r"--([a-z-]+)", lambda flag: flag[1].replace("-", "_"), text)
    return f"{text}. From {option['range']}." if option["range"] else f"{text}."


def declarations(name: str, options: list[Option]) -> Iterator[str]:
    rows = [
        (option["name"].replace("-", "_"), annotation(option), default(option), description(option))
        for option in options
    ]
    rows.append(("config", "StrPath", None, "A TOML file with further keywords, as flags."))
    yield f"\n\nclass {name}(TypedDict, total=False):"
    for keyword, kind, _, text in rows:
        yield f"    {keyword}: {kind} | None\n    {text!r}"
    yield f"\n\nKEYWORDS[{name}] = ["
    yield from (f"    {row!r}," for row in rows)
    yield "]"


def main() -> None:
    library = ctypes.CDLL(sys.argv[1])
    library.rondo_text.restype = ctypes.c_char_p
    if library.rondo_describe_commands() != 0:
        sys.exit(library.rondo_text().decode())
    commands = json.loads(library.rondo_text())
    lines = [HEAD, "KEYWORDS: dict[type, list[tuple[str, str, object, str]]] = {}"]
    for name, (command, own) in KEYWORD_SETS.items():
        options = [option for option in commands[command] if option["name"] not in own.split()]
        lines += declarations(name, options)
    Path(sys.argv[2]).write_text("\n".join(lines) + "\n", "utf-8")


if __name__ == "__main__":
    main()
