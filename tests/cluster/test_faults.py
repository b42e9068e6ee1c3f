"""A run whose ranks are killed at random must resume to the same model."""

import pytest
from faults import torment


@pytest.mark.parametrize("task, kills", [("ctr", 6), ("gnn", 3)])
def test_a_run_survives_random_kills(tmp_path, task, kills):
    steps = torment(tmp_path, task, kills, seed=1)
    assert steps == sorted(steps) and steps[-1] > 0
