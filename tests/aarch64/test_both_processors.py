"""Runs each task on emulated Arm and on this machine, and passes the files between the two."""

import os

import numpy as np
import pandas as pd
import pytest
from harness import PROGRAM, Rondo, arguments
from samples import clicks, tables

ARM = ["qemu-aarch64", os.environ["TEST_ARM_RONDO"]]
HERE = [PROGRAM]
GRAPHS = {
    "nodes": "--nodes nodes.csv --edges edges.csv",
    "links": "--edges edges.csv",
    "edges": "--nodes nodes.csv --edges marked.csv --label-column none --edge-label-column late",
}


def on(program, folder, words):
    return Rondo(folder).run([*program, *arguments(words, {})])


def check_both_ways(folder, task, training, scoring):
    """Each processor begins a run, which the other resumes. Both then score both runs."""
    results = []
    for name, first, second in (("a", ARM, HERE), ("b", HERE, ARM)):
        train = f"{task} train {training} --model-output-dir {name} --resume --threads 2"
        assert ("NEON" in on(first, folder, f"{train} --max-steps 3").stderr) == (first == ARM)
        assert "in 3 steps" in on(second, folder, f"{train} --max-steps 6").stderr
        for program in (ARM, HERE):
            on(program, folder, f"{task} infer {scoring} --model-path {name} --output out.npy")
            results.append(np.load(folder / "out.npy"))
    assert np.std(results[0]) > 0.01
    for result in results[1:]:
        assert result == pytest.approx(results[0], abs=2e-3)


def test_clicks(tmp_path):
    clicks(1000).to_csv(tmp_path / "log.csv", index=False)
    clicks(200, seed=1).to_parquet(tmp_path / "new.parquet")
    training = "--train-data-path log.csv --model deepfm --hidden 32 --learning-rate 0.01"
    check_both_ways(tmp_path, "ctr", training, "--data-path new.parquet")


@pytest.mark.parametrize("task", GRAPHS)
def test_graphs(tmp_path, task):
    nodes, edges = tables(150)
    nodes.to_csv(tmp_path / "nodes.csv", index=False)
    edges.to_csv(tmp_path / "edges.csv", index=False)
    marks = pd.Series(np.arange(len(edges)) % 3 == 0)
    edges.assign(late=marks).to_csv(tmp_path / "marked.csv", index=False)
    for program, name in ((ARM, "graph.h5"), (HERE, "same.h5")):
        on(program, tmp_path, f"gnn import {GRAPHS[task]} --output {name}")
    assert (tmp_path / "graph.h5").read_bytes() == (tmp_path / "same.h5").read_bytes()
    training = "--graph graph.h5 --model sage --hidden 16 --fanouts 4,3 --batch-size 64 --no-eval"
    printed = "embeddings" if task == "links" else "probabilities"
    check_both_ways(tmp_path, "gnn", training, f"--graph graph.h5 --print {printed}")
