"""Rondo trains click models on tables, and graph neural networks on graphs.

    model = rondo.ctr.train(table, label_column="click")
    model.predict(new_rows)

`rondo.ctr` has the functions for tables, `rondo.gnn` those for graphs, and `rondo.sklearn` two
estimators for scikit-learn. A keyword is a flag of the `rondo` command, with _ for -.
"""

from rondo import ctr, gnn
from rondo._console import RondoWarning
from rondo._job import rank
from rondo._model import Model, Report, load
from rondo._types import Validation

__all__ = ["Model", "Report", "RondoWarning", "Validation", "ctr", "gnn", "load", "rank"]
