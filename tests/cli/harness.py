"""Runs the program as a user does."""

import contextlib
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("TEST_RONDO", str(ROOT / "build/rondo"))
MPIRUN = [os.environ.get("TEST_MPIRUN", "mpirun"), "--oversubscribe", "--bind-to", "none"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("RONDO_")}
ENVIRONMENT |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
SMALL = {
    "hidden": "96,80",
    "sparse_feature_dim": 1009,
    "batch_size": 200,
    "learning_rate": 0.003,
    "precision": "fp32",
}
SMALL_GRAPH = {"fanouts": "4,3", "hidden": 16, "batch_size": 50, "precision": "fp32"}
measures_memory = pytest.mark.skipif(
    bool(os.environ.get("TEST_SANITIZER")), reason="a sanitizer adds memory of its own"
)


def needs(name, is_there, remedy):
    """Skips a test that lacks an optional tool."""
    if not is_there:
        pytest.skip(f"it needs {name}: {remedy}")


def arguments(words, flags):
    """Builds arguments. True gives a bare flag, None leaves it out, and a list gives its values."""
    result = words.split()
    for name, value in flags.items():
        if value is not None:
            values = [] if value is True else value if isinstance(value, list) else [value]
            result += ["--" + name.replace("_", "-"), *map(str, values)]
    return result


def command_line(words, ranks, flags):
    launcher = [*MPIRUN, "-n", str(ranks)] if ranks > 1 else []
    return [*launcher, PROGRAM, *arguments(words, flags)]


def wait_for(condition, explain=str, interval=0.02):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(interval)


class Job:
    """A command in the background, which does not outlive its `with` block."""

    def __init__(self, command, folder, env, log_path=None):
        self.log_path = log_path or folder / "stderr.txt"
        with open(self.log_path, "w") as log:
            self.process = subprocess.Popen(
                command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            for child in self.children():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(child, signal.SIGKILL)
            self.process.kill()
        self.process.wait()

    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait(self):
        wait_for(lambda: self.process.poll() is not None, self.log)
        return self.process.returncode

    def wait_for_log(self, text):
        wait_for(lambda: self.process.poll() is not None or text in self.log(), self.log)
        assert text in self.log(), self.log()

    def children(self):
        lists = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [int(pid) for path in lists for pid in path.read_text().split()]

    @staticmethod
    def is_rank(pid):
        with contextlib.suppress(OSError):  # The process may have ended.
            return os.path.samefile(f"/proc/{pid}/exe", PROGRAM)
        return False

    def ranks(self, count):
        """The processes that mpirun has started, in the order of their ranks."""

        def rank_of(pid):
            # The variables are there only once the program has been loaded.
            variables = Path(f"/proc/{pid}/environ").read_bytes() if self.is_rank(pid) else b""
            found = re.search(rb"OMPI_COMM_WORLD_RANK=(\d+)", variables)
            return int(found[1]) if found else -1

        wait_for(lambda: sorted(map(rank_of, self.children())) == list(range(count)), self.log)
        return sorted(self.children(), key=rank_of)


class Rondo:
    def __init__(self, folder):
        self.folder = folder

    def run(self, command, code=0, env=None, **options):
        result = subprocess.run(
            command,
            cwd=self.folder,
            env=ENVIRONMENT | (env or {}),
            capture_output=True,
            text=True,
            timeout=120,
            **({} if "input" in options else {"stdin": subprocess.DEVNULL}),
            **options,
        )
        assert result.returncode == code, result.stderr
        return result

    def __call__(self, words, ranks=1, code=0, env=None, **flags):
        return self.run(command_line(words, ranks, flags), code, env)

    def start_command(self, command, env=None):
        return Job(command, self.folder, ENVIRONMENT | (env or {}))

    def start(self, words, ranks=1, **flags):
        return self.start_command(command_line(words, ranks, flags))

    def train(self, path, **flags):
        return self("ctr train", train_data_path=path, **(SMALL | {"summary": "s.json"} | flags))

    def test(self, model, path, **flags):
        self("ctr test", model_path=model, data_path=path, summary="s.json", **flags)
        return self.summary()

    def infer(self, model, path, **flags):
        return self("ctr infer", model_path=model, data_path=path, **flags).stdout

    def summary(self):
        return json.loads((self.folder / "s.json").read_text())

    def checkpoints(self, name="models"):
        return sorted((self.folder / name).glob("*.h5"))

    def frozen(self, name):
        """Freezes the model that a run has chosen, and returns the bytes of the file."""
        self("ctr freeze", model_input_dir=name, model_output_dir="frozen")
        return (self.folder / "frozen/model.h5").read_bytes()

    def write(self, name, lines):
        (self.folder / name).write_text("".join(lines))
        return name


def after_shell(script, ranks):
    """A launcher on which each rank runs a line of shell first, with its number as $RANK."""
    line = f'RANK=$OMPI_COMM_WORLD_RANK && {script} && exec "$@"'
    return [*MPIRUN, "-n", str(ranks), "bash", "-c", line, "bash", PROGRAM]


def preloading(name, folder):
    """Builds tests/support/NAME.c, and returns the variables that load it into the program."""
    library = folder / f"{name}.so"
    source = ROOT / f"tests/support/{name}.c"
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    asan = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": asan}


def with_two_numa_nodes(folder):
    """Returns a variable with which scripts see the first CPU on node 1, and all others on 0."""
    cpus = sorted(os.sched_getaffinity(0))
    rows = " ".join(f"{int(cpu == cpus[0])},0,{cpu},{cpu}" for cpu in cpus)
    (folder / "lscpu.sh").write_text(f"lscpu() {{ printf '%s\\n' {rows}; }}")
    return {"BASH_ENV": str(folder / "lscpu.sh")}


def only_error(result):
    errors = [line for line in result.stderr.splitlines() if line.startswith("error: ")]
    assert len(errors) == 1, result.stderr
    return errors[0]


def step_of(checkpoint):
    return int(checkpoint.stem.split("-")[1])


def lines_of(path):
    return path.read_text().splitlines(keepends=True)


def clicks_of(predictions):
    return np.array([float(line.split("\t")[1]) for line in predictions.splitlines()])


def table_of(text, header=False):
    """The ids and the numbers that `gnn infer` printed."""
    rows = [line.split("\t") for line in text.splitlines()[header:]]
    return [row[0] for row in rows], np.array([row[1:] for row in rows], float)


def arrays_of(path):
    arrays = {}
    with h5py.File(path) as file:
        file.visititems(
            lambda name, item: (
                arrays.update({name: item[()]}) if isinstance(item, h5py.Dataset) else None
            )
        )
    return arrays


def metadata_of(path):
    with h5py.File(path) as file:
        return json.loads(file.attrs["metadata"])
