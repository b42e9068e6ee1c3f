"""Small tables for the tasks on graphs, and the graph files that they make."""

import csv

import numpy as np
from graphs import write_rows

NODES, GROUPS = 300, 6
GROUP = np.arange(NODES) % GROUPS
# Each task has the flags of its import, and those of a short run.
TASKS = {
    "links": ("--edges edges.csv", {"task": "links", "model": "sage"}),
    "weighted links": (
        "--edges edges.csv --weight-column amount",
        {"task": "links", "model": "gcn"},
    ),
    "timed links": ("--edges edges.csv --time-column at", {"task": "links", "model": "lightgcn"}),
    "relations": ("--edges edges.csv --relation-column kind", {"task": "links", "model": "none"}),
    "embeddings": ("--edges edges.csv", {"task": "links", "model": "none", "decoder": "dot"}),
    "edges": (
        "--edges edges.csv --edge-label-column inside --time-column at",
        {"model": "sage", "task": "edges"},
    ),
    "values": (
        "--edges edges.csv --label-column value --weight-column amount --edge-feature-columns kind",
        {"model": "gat"},
    ),
}


def edge_rows(count=1800, seed=0):
    """Returns edges of which most stay within a group."""
    random = np.random.default_rng(seed)
    sources = random.integers(NODES, size=count)
    shifts = np.where(random.random(count) < 0.8, 0, random.integers(1, GROUPS, count))
    targets = (sources + GROUPS * random.integers(1, NODES // GROUPS, count) + shifts) % NODES
    return [
        [
            f"n{u}",
            f"n{v}",
            round(random.uniform(0.1, 9), 2),
            1000 + at,
            "abc"[u % 3],
            int(shift == 0),
        ]
        for at, (u, v, shift) in enumerate(zip(sources, targets, shifts, strict=True))
    ]


def write_tables(folder, edges=None):
    random = np.random.default_rng(1)
    features = (np.eye(GROUPS)[GROUP] + random.normal(0, 0.4, (NODES, GROUPS))).round(2)
    values = (500 + 40 * GROUP + random.normal(0, 5, NODES)).round(1)
    nodes = [[f"n{node}", values[node], *features[node]] for node in range(NODES)]
    write_rows(folder / "nodes.csv", [["id", "value", *"uvwxyz"], *nodes])
    header = ["source", "target", "amount", "at", "kind", "inside"]
    write_rows(folder / "edges.csv", [header, *(edges or edge_rows())])


def import_task(rondo, name, output="graph.h5"):
    words = TASKS[name][0]
    unused = "" if "--label-column" in words else "--ignore-columns value"
    rondo(f"gnn import --nodes nodes.csv {words} {unused}", output=output)


def job_of(name):
    flags = TASKS[name][1] | {"batch_size": 60, "precision": "fp32", "max_steps": 10}
    width = "embedding_size" if flags["model"] in ("none", "lightgcn") else "hidden"
    flags |= {width: 8, "optimizer": "sgd", "learning_rate": 0.2}
    if width == "embedding_size":
        flags |= {"embedding_deviation": 0.3}
    if flags.get("task") == "links":
        flags |= {"negatives": 20}
    return flags if flags["model"] == "none" else flags | {"fanouts": "4,3"}


def read_csv(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def scores_of(rondo, graph="graph.h5", model="models", **flags):
    rondo("gnn test", graph=graph, model_path=model, summary="s.json", **flags)
    return rondo.summary()
