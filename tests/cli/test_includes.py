"""The check of includes against the table of modules, on a small tree."""

import subprocess
import sys

import pytest
from harness import ROOT

TABLE = "docs/architecture.md"
TREE = {
    TABLE: """
## Modules
| `core` | | `<fmt/*>` | |
| `comm` | | `core` | `<mpi.h>` |
| `train` | | `comm` | |
| `api` | | `core` | |
""",
    "CMakeLists.txt": "rondo_module(comm rondo::core)\nrondo_module(train rondo::comm)\n"
    "rondo_installed_library(scorer rondo::core)\n",
    "include/rondo/scorer.hpp": "#include <string>\n",
    "src/core/error.hpp": "#include <fmt/format.h>\n#include <string>\n",
    "src/comm/borrowed.hpp": "#include <mpi.h>\n",
    "src/comm/link.hpp": '#include "core/error.hpp"\n',
    "src/comm/handle.hpp": "#include <mpi.h>\n",
    "src/comm/link.cpp": '#include "handle.hpp"\n',
    "src/train/loop.cpp": '#include "comm/link.hpp"\n#include <fmt/ranges.h>\n',
}


def check(root, additions):
    for name in TREE | additions:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(TREE.get(name, "") + additions.get(name, ""))
    command = [sys.executable, ROOT / ".ci/check_includes.py", root]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_tree_that_obeys_passes(tmp_path):
    result = check(tmp_path, {})
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("name", "line", "fault"),
    [
        ("src/core/a.cpp", '#include "comm/link.hpp"', "a.cpp:1: core may not use comm"),
        ("src/core/a.cpp", "#  include <comm/link.hpp>", "core may not use comm"),
        ("src/train/a.cpp", "#include <mpi.h>", "train may not include <mpi.h>"),
        ("src/train/a.cpp", '#include "mpi.h"', 'train may not include "mpi.h"'),
        ("src/train/a.cpp", '#include "comm/borrowed.hpp"', "train may not include <mpi.h>"),
        ("src/train/a.cpp", "#include <Eigen/Core>", "train may not include <Eigen/Core>"),
        ("src/train/a.cpp", '#include "../comm/handle.hpp"', "train may not include <mpi.h>"),
        ("include/rondo/a.hpp", '#include "core/error.hpp"', "is not installed"),
        ("src/train/part/a.cpp", "#include <mpi.h>", "train may not include <mpi.h>"),
        ("src/new/a.cpp", "", "new has no row"),
        (TABLE, "| `core` | | `train` | |", "core uses itself"),
        ("CMakeLists.txt", "rondo_module(core rondo::train)", "core links ['train'], not []"),
    ],
)
def test_each_breach_fails(tmp_path, name, line, fault):
    result = check(tmp_path, {name: line})
    assert result.returncode == 1
    assert fault in result.stderr
