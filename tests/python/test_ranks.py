"""Several ranks: those that `ranks` starts, and scripts under mpirun."""

import numpy as np
import pytest
from harness import MPIRUN, Rondo
from samples import QUICK, clicks, script, tables

import rondo

TWO = [*MPIRUN, "-n", "2"]
HEAD = "import numpy as np, rondo; from samples import *\n"


def test_local_ranks_give_the_model_of_the_command_on_as_many(tmp_path):
    clicks().to_parquet(tmp_path / "log.parquet")
    program = Rondo(tmp_path)
    program("ctr train --train-data-path log.parquet --num-passes 2 --threads 1", ranks=3)
    rondo.ctr.train(clicks(), ranks=3, **QUICK).save(tmp_path / "saved")
    assert program.frozen("saved") == program.frozen("models")
    assert "3 ranks on 1 host" in (tmp_path / "saved/train.log").read_text()


def test_local_ranks_report_errors_and_validations():
    with pytest.raises(ValueError, match="<table>.*nonsense"):
        rondo.ctr.train(clicks(), ranks=2, label_column="nonsense")
    nodes, edges = tables()
    graph = rondo.gnn.import_graph(nodes=nodes, edges=edges)
    passes = []
    rondo.gnn.train(graph, ranks=2, callback=lambda v: passes.append(v["pass"]) or v["pass"] == 4)
    assert passes == [1, 2, 3, 4]


def test_a_memory_budget_does_not_count_the_callers_memory():
    ballast = np.ones(400 << 17)  # This takes 400 MiB.
    nodes, edges = tables()
    graph = rondo.gnn.import_graph(nodes=nodes, edges=edges, memory_budget="300MiB")
    model = rondo.gnn.train(graph, memory_budget="300MiB", **QUICK)
    assert model.summary["peak_rss_mib"] < 300 < ballast.nbytes >> 20


@pytest.mark.parametrize("first", ["", "from mpi4py import MPI"])
def test_a_launched_script_trains_across_its_job(tmp_path, first):
    text = """
model = rondo.ctr.train(clicks(), **QUICK)
np.save(f"p{rondo.rank()}.npy", model.predict(clicks(50)))
try:
    rondo.ctr.train(clicks(seed=rondo.rank()))
except ValueError as error:
    assert "pass per_rank=True" in str(error)
    own = rondo.ctr.train(clicks(seed=rondo.rank()), per_rank=True, **QUICK)
    assert own.summary["examples"] == 2 * 8000
nodes, edges = tables()
graph = rondo.gnn.import_graph(nodes=nodes, edges=edges)
model = rondo.gnn.train(graph, model_output_dir="run", callback=lambda v: rondo.rank() == 1)
assert model.summary["steps"] <= 2 and own.test(clicks())["auc"] > 0.7
assert len(model.predict(graph)) == 600
try:
    rondo.gnn.train(rondo.gnn.import_graph(nodes=nodes, edges=edges[rondo.rank():]))
    raise SystemExit("two graphs were taken for one")
except ValueError as error:
    assert "another graph" in str(error)
"""
    script(tmp_path, f"{first}\n{HEAD}{text}", TWO)
    expected = rondo.ctr.train(clicks(), ranks=2, **QUICK).predict(clicks(50))
    assert all(np.array_equal(np.load(tmp_path / f"p{rank}.npy"), expected) for rank in (0, 1))
    assert "2 ranks" in (tmp_path / "run/train.log").read_text()


def test_a_rank_that_leaves_does_not_hang_the_others(tmp_path):
    text = "if rondo.rank() == 0: rondo.ctr.train(clicks())"
    assert "has ended on rank 1" in script(tmp_path, HEAD + text, TWO, code=1).stderr
