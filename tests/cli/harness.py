"""Runs the program as a user does."""

import json
import os
import subprocess
from pathlib import Path

import h5py
import numpy as np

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


def arguments(words, flags):
    """True is a bare flag, None no flag, and a list several values."""
    result = words.split()
    for name, value in flags.items():
        if value is not None:
            values = [] if value is True else value if isinstance(value, list) else [value]
            result += ["--" + name.replace("_", "-"), *map(str, values)]
    return result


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
        launcher = [*MPIRUN, "-n", str(ranks)] if ranks > 1 else []
        return self.run([*launcher, PROGRAM, *arguments(words, flags)], code, env)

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

    def write(self, name, lines):
        (self.folder / name).write_text("".join(lines))
        return name


def after_shell(script, ranks):
    """A launcher on which each rank runs a line of shell first, with its number as $RANK."""
    line = f'RANK=$OMPI_COMM_WORLD_RANK && {script} && exec "$@"'
    return [*MPIRUN, "-n", str(ranks), "bash", "-c", line, "bash", PROGRAM]


def only_error(result):
    errors = [line for line in result.stderr.splitlines() if line.startswith("error: ")]
    assert len(errors) == 1, result.stderr
    return errors[0]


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
