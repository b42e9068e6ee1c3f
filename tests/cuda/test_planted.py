"""The comparison of short runs notices faults that are planted in the back end's calls."""

import os

import pytest
from devices import compare_runs, simulated_only
from harness import SMALL_GRAPH

pytestmark = simulated_only


@pytest.fixture
def job(rondo):
    rondo("gnn generate --nodes 600 --edges 3000 --features 9 --classes 4 --output plain.h5")
    return SMALL_GRAPH | {"graph": "plain.h5", "model": "sage", "max_steps": 36, "batch_size": 20}


# A fault either changes the losses, or ends the run, whose error output the assertion then shows.
@pytest.mark.parametrize(
    "fault, features, said",
    [
        (
            "no_wait_for_batch",
            "device",
            "the losses differ|is not finite|a kernel left",
        ),
        (
            "no_wait_for_step",
            "device",
            "the losses differ|is not finite|a kernel left",
        ),
        ("no_host_wait", "device", "the losses differ|is not finite"),
        ("host_read", "device", "the host touched the GPU's memory"),
        ("unpinned", "pinned", "a kernel was given host memory that is not pinned"),
    ],
)
def test_a_planted_fault_is_caught(rondo, job, fault, features, said):
    if fault == "unpinned" and os.environ.get("TEST_COMPILER", "GNU") != "GNU":
        pytest.skip("only g++ lets the host launcher inspect a kernel's arguments")
    flags = job | {"overwrite": True}
    compare_runs(rondo, "gnn", flags, {"features": features})
    with pytest.raises(AssertionError, match=said):
        compare_runs(
            rondo, "gnn", flags, {"features": features, "env": {"HOST_LAUNCHER_PLANT": fault}}
        )
