#!/usr/bin/env python3
"""Holds every #include, and the links between CMake targets, to the table of modules in
docs/architecture.md. Usage: check_includes.py [ROOT]"""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

TABLE = "docs/architecture.md"
INCLUDE = re.compile(r"\s*#\s*include\s*(<[^>]*>|\"[^\"]*\"|\S+)")
# The standard library, POSIX and the compiler's intrinsics are open to all.
SYSTEM = re.compile(
    r"<([a-z_]+|(sys|linux)/\w+\.h"
    r"|(\w+intrin|cpuid|dlfcn|fcntl|fnmatch|malloc|poll|pthread|sched|semaphore|signal|unistd)\.h)>"
)


@dataclass
class Module:
    uses: set[str]  # Modules and <headers>, which its users may include too.
    private: set[str]  # <headers> that its users may not include.


def read_table(root: Path) -> dict[str, Module]:
    section = (root / TABLE).read_text("utf-8").partition("\n## Modules\n")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `([\w/]+)` \|[^|]*\|([^|]*)\|([^|]*)\|$", section, re.MULTILINE)
    return {
        name: Module(*(set(re.findall("`(.+?)`", cell)) for cell in cells)) for name, *cells in rows
    }


class Checker:
    def __init__(self, root: Path):
        self.root = root
        self.modules = read_table(root)
        paths = sorted([*root.glob("src/**/*"), *root.glob("include/rondo/**/*")])
        self.includes = {
            path.relative_to(root): [
                (number, found[1])
                for number, line in enumerate(path.read_text("utf-8").splitlines(), 1)
                if (found := INCLUDE.match(line))
            ]
            for path in paths
            if path.suffix in (".cpp", ".hpp", ".c", ".h", ".cu", ".cuh", ".in")
        }

    def module_of(self, path: Path) -> str:
        """The module whose folder holds a file, or else the file's own folder below src."""
        if path.parts[0] == "include":
            return "api"
        folders = [str(folder) for folder in path.relative_to("src").parents][:-1]
        return next((folder for folder in folders if folder in self.modules), folders[0])

    def reach(self, name: str) -> set[str]:
        """What a module uses, directly or not."""
        reached: set[str] = set()
        pending = {name}
        while pending:
            module = self.modules.get(pending.pop())
            pending |= module.uses - reached if module else set()
            reached |= pending
        return reached

    def resolve(self, path: Path, header: str) -> Path | None:
        """The file of Rondo's that a header names, if any."""
        for folder in (path.parent, Path("src"), Path("include")):
            target = Path(os.path.normpath(folder / header[1:-1]))
            for source in (target, Path(f"{target}.in")):  # CMake fills in the latter.
                if source in self.includes:
                    return source
        return None

    def libraries_behind(self, path: Path, header: str, seen: set[Path]) -> Iterator[str]:
        """The third-party headers that an #include brings in, through Rondo's headers too."""
        target = self.resolve(path, header)
        if target is None and not SYSTEM.fullmatch(header):
            yield header
        elif target is not None and target not in seen:
            seen.add(target)
            for _, inner in self.includes[target]:
                yield from self.libraries_behind(target, inner, seen)

    def objection(self, path: Path, header: str) -> str | None:
        name = self.module_of(path)
        allowed = self.reach(name) | self.modules[name].private | {name}
        if target := self.resolve(path, header):
            owner = self.module_of(target)
            if owner not in allowed:
                return f"{name} may not use {owner}"
            if path.parts[0] == "include" and target.parts[0] == "src":
                return f"{header} is not installed"
        for library in self.libraries_behind(path, header, set()):
            if not any(fnmatchcase(library, pattern) for pattern in allowed):
                return f"{name} may not include {library}"
        return None

    def faults_in_table(self) -> Iterator[str]:
        folders = {self.module_of(path) for path in self.includes}
        for name in sorted(folders - self.modules.keys()):
            yield f"{TABLE}: {name} has no row"
        for name in self.modules:
            if name not in folders:
                yield f"{TABLE}: {name} has no files"
            if name in self.reach(name):
                yield f"{TABLE}: {name} uses itself, through a cycle"

    def faults_in_links(self) -> Iterator[str]:
        links: dict[str, set[str]] = {name: set() for name in self.modules}
        functions = "rondo_module|rondo_cuda_module|rondo_installed_library|target_link_libraries"
        calls = rf"^ *({functions})\(([\w/]+)([^)]*)\)"
        text = (self.root / "CMakeLists.txt").read_text("utf-8")
        for function, target, arguments in re.findall(calls, text, re.MULTILINE):
            name = "api" if "installed" in function else "cli" if target == "rondo" else target
            used = re.findall(r"rondo::(\w+)", arguments)
            links.get(name, set()).update(library.replace("_", "/") for library in used)
        for name, linked in links.items():
            listed = {used for used in self.modules[name].uses if not used.startswith("<")}
            if linked != listed:
                yield f"CMakeLists.txt: {name} links {sorted(linked)}, not {sorted(listed)}"

    def faults_in_includes(self) -> Iterator[str]:
        for path, includes in self.includes.items():
            for number, header in includes if self.module_of(path) in self.modules else []:
                if objection := self.objection(path, header):
                    yield f"{path}:{number}: {objection}"


def main() -> None:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    checker = Checker(root)
    faults = [*checker.faults_in_table(), *checker.faults_in_links(), *checker.faults_in_includes()]
    if faults:
        sys.exit("\n".join([*faults, f"The table of modules is in {TABLE}."]))


if __name__ == "__main__":
    main()
