"""Frozen graph models, loaded into DGL by examples/dgl_model.py."""

import os

import numpy as np
import pytest
from graphs import Sample, write_rows
from harness import ROOT, SMALL_GRAPH, needs

PYTHON = os.environ.get("TEST_DGL_PYTHON")
EXTRAS = "--fanouts 4,3,2 --layer-norm --residual --normalize-features"


def write_tables(rondo):
    """Writes a directed graph with text ids, self-loops and an isolated node."""
    for name, rows in zip(["nodes", "edges"], Sample().tables("p{}".format), strict=True):
        write_rows(rondo.folder / f"{name}.csv", rows)
    rondo("gnn import --nodes nodes.csv --edges edges.csv --directed --output graph.h5")


def write_featureless(rondo):
    rondo("gnn generate --nodes 200 --edges 900 --features 0 --classes 4 --output graph.h5")


def write_shop(rondo):
    rondo("gnn generate --heterogeneous --output graph.h5")


def write_tagged(rondo):
    """One type has no features, and no relation ends at it."""
    source = Sample().write_ogb_typed_text(rondo.folder / "source")
    rondo(f"gnn import {source} --directed --output graph.h5")


def cells_of(text):
    return np.array([line.split("\t") for line in text.splitlines()])


@pytest.mark.parametrize(
    "write_graph, flags",
    [
        (write_tables, f"--model gcn {EXTRAS}"),
        (write_featureless, "--model gcn --fanouts 4,3 --norm left --no-self-loops"),
        (write_tables, f"--model sage {EXTRAS} --project-inputs"),
        (write_tables, f"--model gat {EXTRAS}"),
        (write_shop, "--model rgcn --fanouts 4,3 --norm both --no-self-loops"),
        (write_shop, "--model sage --fanouts 4,3"),
        (write_shop, "--model gcn --fanouts 4,3"),
        (write_shop, f"--model gat {EXTRAS}"),
        (write_tagged, f"--model rgcn {EXTRAS} --project-inputs"),
    ],
)
def test_dgl_predicts_what_rondo_does(rondo, write_graph, flags):
    needs("dgl", PYTHON, "set TEST_DGL_PYTHON to a python that has DGL and h5py")
    write_graph(rondo)
    settings = SMALL_GRAPH | {"fanouts": None, "max_steps": 12, "learning_rate": 0.02}
    rondo(f"gnn train --graph graph.h5 --no-eval {flags}", **settings)
    rondo("gnn freeze")
    ours = rondo("gnn infer --model-path infer_model --graph graph.h5 --print probabilities")
    script = [PYTHON, "-B", ROOT / "examples/dgl_model.py", "infer_model/model.h5", "graph.h5"]
    theirs = rondo.run(script, env={"DGLBACKEND": "pytorch"})

    expected, found = cells_of(ours.stdout), cells_of(theirs.stdout)
    assert list(found[0]) == list(expected[0])
    assert list(found[:, 0]) == list(expected[:, 0])
    probabilities = expected[1:, 1:].astype(float)
    assert probabilities.std(axis=0).min() > 0.01
    np.testing.assert_allclose(found[1:, 1:].astype(float), probabilities, atol=1e-5)
