"""Runs over UCX, which InfiniBand clusters use, with its TCP and shared-memory transports."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import MPIRUN, PROGRAM, command_line, needs, preloading


@pytest.fixture(scope="module")
def spy(tmp_path_factory):
    info = Path(shutil.which(MPIRUN[0])).with_name("ompi_info")
    needs("ucx", "pml: ucx" in subprocess.getoutput(str(info)), "use an Open MPI built with UCX")
    return preloading("ucx_spy", tmp_path_factory.mktemp("spy"))


@pytest.fixture(params=["tcp,self", "posix,self"])
def ucx(request, spy):
    """The variables that make Open MPI use UCX or fail, although there is no InfiniBand card."""
    return {
        "OMPI_MCA_pml": "ucx",
        "OMPI_MCA_osc": "^ucx",
        "OMPI_MCA_btl": "self",
        "OMPI_MCA_opal_common_ucx_tls": "any",
        "OMPI_MCA_opal_common_ucx_devices": "any",
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "UCX_TLS": request.param,
        "UCX_NET_DEVICES": "lo",
    } | spy


def check_workers(log, ranks):
    """Checks that each rank has used UCX, and has told it that several threads will call."""
    assert re.findall(r"UCX worker: (\w+)", log) == ["multi"] * ranks


def test_collectives_and_reductions(rondo, ucx):
    program = os.environ.get("TEST_MPI_TESTS", Path(PROGRAM).parent / "tests/mpi_tests")
    result = rondo.run([*MPIRUN, "-n", "3", program, "[comm]", "--order", "decl"], env=ucx)
    check_workers(result.stderr, 3)


@pytest.mark.parametrize("task", ["ctr", "gnn"])
def test_training_gives_the_same_model_as_without_ucx(rondo, jobs, ucx, task):
    flags = jobs[task] | {"ranks": 3, "ranks_per_host": 1, "threads": 1, "max_steps": 30}
    check_workers(rondo(f"{task} train", env=ucx, **flags).stderr, 3)
    rondo(f"{task} train --model-output-dir usual", **flags)
    assert rondo.checkpoints()[-1].read_bytes() == rondo.checkpoints("usual")[-1].read_bytes()


def test_the_watchdog_names_a_stopped_rank(rondo, jobs, ucx):
    flags = jobs["ctr"] | {"max_steps": 10**9, "watchdog": 4, "ranks_per_host": 1}
    with rondo.start_command(command_line("ctr train", 3, flags), ucx) as job:
        job.wait_for_log("TRAIN")
        os.kill(job.ranks(3)[1], signal.SIGSTOP)
        assert job.wait() == 1
    check_workers(job.log(), 3)
    (error,) = re.findall("error: waited .*", job.log())
    assert "no answer from rank 1 on" in error
