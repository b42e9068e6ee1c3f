"""How the program detects its launcher, with faked variables. tests/cluster uses a real Slurm."""

import os

import pytest
from harness import MPIRUN, PROGRAM, after_shell, arguments, only_error, wait_for

GENERATE = "ctr generate --rows 1"
BROKEN_MPI = {"OMPI_MCA_pml": "none-such"}  # With this, MPI_Init aborts.
STEP = {"SLURM_JOB_ID": "9", "SLURM_STEP_ID": "0", "SLURM_NODELIST": "n1", "SLURM_PROCID": "0"}


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"SLURM_JOB_ID": "9", "SLURM_NTASKS": "8", "SLURM_PROCID": "0"},
        STEP | {"SLURM_NTASKS": "8", "SLURM_STEP_NUM_TASKS": "1"},
        STEP | {"SLURM_STEP_NUM_TASKS": "1", "PMIX_RANK": "0"},
        {"PMI_RANK": "0", "PMI_SIZE": "1"},
    ],
)
def test_one_process_does_not_start_mpi(rondo, variables):
    assert "1 rank on 1 host" in rondo(GENERATE, env=BROKEN_MPI | variables).stderr


def test_the_only_rank_of_mpirun_does_not_start_mpi_and_ends_with_it(rondo, jobs):
    words = arguments("ctr train", jobs["ctr"] | {"max_steps": 10**9})
    with rondo.start_command([*MPIRUN, "-n", "1", PROGRAM, *words], BROKEN_MPI) as job:
        job.wait_for_log("TRAIN")
        (rank,) = job.ranks(1)
        job.process.kill()
        wait_for(lambda: not os.path.exists(f"/proc/{rank}/exe"))


def test_tasks_that_srun_has_not_connected_are_refused(rondo):
    variables = STEP | {"SLURM_STEP_NUM_TASKS": "4"}
    # In a new session there is no terminal, whichever way the tests were started.
    result = rondo.run([PROGRAM, *GENERATE.split()], 2, variables, start_new_session=True)
    assert "4 tasks without PMIx" in only_error(result) and "srun --mpi=pmix" in result.stderr
    assert not result.stdout


def test_mpi_must_connect_as_many_ranks_as_the_launcher_started(rondo):
    launcher = after_shell("export OMPI_COMM_WORLD_SIZE=3", 2)
    result = rondo.run([*launcher, *GENERATE.split()], code=2)
    assert "started 3 processes, but MPI has connected 2" in result.stderr and not result.stdout
