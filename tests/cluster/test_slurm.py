import os
import re
import signal

import pytest
from harness import ROOT, Job, arguments, step_of, wait_for
from hosts import Hosts, obstacle
from slurm import Slurm, missing_programs

OBSTACLE = obstacle() or " and ".join(f"it needs {name}" for name in missing_programs())
pytestmark = pytest.mark.skipif(bool(OBSTACLE), reason=f"no test on Slurm: {OBSTACLE}")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Hosts(tmp_path_factory.mktemp("slurm"), 2) as hosts:
        yield Slurm(hosts)


@pytest.fixture
def slurm(cluster):
    yield cluster
    cluster.run("scancel", "--user=root")
    cluster.run("scontrol", "update", "PartitionName=low", "State=UP")


class Run:
    """A batch job that trains without end, until `finish` gives it one for its next start."""

    def __init__(self, slurm, rondo, task, flags, allocation, **variables):
        self.slurm, self.rondo, self.task, self.flags = slurm, rondo, task, flags
        rondo.write("length.toml", ["max-steps = 1000000000"])
        script = ROOT / f"mpi_scripts/{task}_train.sbatch"
        self.id = slurm.submit(
            *allocation.split(),
            "--output=job.log",
            script,
            *arguments("--config length.toml", flags),
            cwd=rondo.folder,
            env=variables | {"OMPI_MCA_mpi_yield_when_idle": "1"},
        )
        self.wait_for_log("TRAIN")

    def log(self):
        path = self.rondo.folder / "job.log"
        return path.read_text() if path.exists() else ""

    def wait_for_log(self, text):
        wait_for(lambda: text in self.log(), self.log)

    def hold_restarts(self, state="DOWN"):
        self.slurm.run("scontrol", "update", "PartitionName=low", f"State={state}")

    def finish(self, **layout):
        """Checks that the job comes back, and ends with the model of a run that never stopped."""
        self.slurm.wait_for_state(self.id, "PENDING")
        saved = step_of(self.rondo.checkpoints()[-1])
        self.rondo.write("length.toml", [f"max-steps = {saved + 25}"])
        self.hold_restarts("UP")
        self.slurm.wait_for_state(self.id, "COMPLETED", "FAILED")
        assert self.slurm.state(self.id) == "COMPLETED", self.log()
        assert "restart 1" in self.log() and f"resuming after step {saved} " in self.log()

        flags = self.flags | {"max_steps": saved + 25, "checkpoint_every": None}
        self.rondo(f"{self.task} train --model-output-dir whole", **flags, **layout)
        whole = self.rondo.checkpoints("whole")[-1]
        assert self.rondo.checkpoints()[-1].read_bytes() == whole.read_bytes()
        assert self.rondo.frozen("models") == self.rondo.frozen("whole")


def test_a_preempted_job_is_requeued_and_loses_nothing(slurm, rondo, jobs):
    run = Run(slurm, rondo, "ctr", jobs["ctr"], "-N2 --ntasks-per-node=2 -c1")
    assert "4 ranks on 2 hosts, 4 threads in all" in run.log()
    run.hold_restarts()
    slurm.submit("-p", "urgent", "-N2", "--exclusive", "--output=/dev/null", "--wrap=true")
    run.wait_for_log("stopped by SIGTERM after step")
    assert "PREEMPTION" in run.log()
    run.finish(ranks=4, ranks_per_host=2, threads=1)


def test_mpirun_saves_on_the_warning_signal_and_requeues(slurm, rondo, jobs):
    run = Run(slurm, rondo, "gnn", jobs["gnn"], "-N2 -n3", RONDO_LAUNCHER="mpirun")
    assert "3 ranks on 2 hosts, 3 threads in all" in run.log()
    run.hold_restarts()
    slurm.run("scancel", "--batch", "--signal=USR1", run.id)
    run.wait_for_log("stopped by SIGUSR1 after step")
    run.finish(ranks=3, ranks_per_host=2, threads=1)


def test_a_lost_rank_is_retried_and_a_cancelled_job_is_not(slurm, rondo, jobs):
    flags = jobs["ctr"] | {"checkpoint_every": 20, "watchdog": 3}
    run = Run(slurm, rondo, "ctr", flags, "-N2 -t 1-02:00:00", RONDO_SAVE_SECONDS="600")
    budget = re.search(r"max-seconds = (\d+)", (rondo.folder / "models/settings.toml").read_text())
    assert 0 <= 26 * 3600 - 600 - int(budget[1]) < 60
    wait_for(rondo.checkpoints)
    (victim,) = filter(Job.is_rank, slurm.hosts.processes("n2"))
    os.kill(victim, signal.SIGSTOP)
    run.wait_for_log("no answer from rank 1 on n2")
    run.wait_for_log("resuming after step")

    slurm.run("scancel", run.id)
    slurm.wait_for_state(run.id, "CANCELLED")
    assert run.log().count("Requeueing") == 1


def test_a_job_requeues_itself_before_its_time_limit(slurm, rondo, jobs):
    run = Run(slurm, rondo, "gnn", jobs["gnn"] | {"max_seconds": 4}, "-N2 -t 10")
    run.hold_restarts()
    run.wait_for_log("Requeueing: the run is not finished")
    assert "stopped by --max-seconds after step" in run.log()
    slurm.wait_for_state(run.id, "PENDING")


def test_shards_are_placed_inside_an_allocation(slurm, rondo, data):
    rondo("ctr preprocess --output-dir clicks --shards 2", data_path=data / "train.txt")
    script = ROOT / "mpi_scripts/place_shards.sh"
    target = slurm.hosts.local / "train-{host}.txt"
    slurm.run("salloc", "-N2", script, "clicks", target, cwd=rondo.folder)
    for shard, host in enumerate(slurm.hosts.names):
        (placed,) = slurm.hosts.disk(host).iterdir()
        assert placed.name == f"train-{host}.txt"
        assert placed.read_bytes() == (rondo.folder / f"clicks/train-{shard}.txt").read_bytes()
