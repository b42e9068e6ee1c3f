"""The batch scripts under a real Slurm: pre-emption, time limits, requeueing and srun."""

import contextlib
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import PROGRAM, ROOT, SMALL, Job, arguments, step_of, wait_for, with_two_numa_nodes
from hosts import Hosts, obstacle
from hubs import split_rows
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
    wait_for(lambda: not cluster.run("squeue", "-h"), interval=0.2)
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


GENERATE = [PROGRAM, "ctr", "generate", "--rows", "1", "--threads", "1"]


def srun(slurm, rondo, options, code=0):
    command = slurm.hosts.on("n1", "srun", *options.split(), *GENERATE)
    return rondo.run(command, code, slurm.environment)


def test_srun_needs_pmix_for_several_tasks_and_not_for_one(slurm, rondo):
    assert "2 ranks on 2 hosts" in srun(slurm, rondo, "-N2 --mpi=pmix").stderr
    for plugin in ["none", "pmi2", "pmix"]:
        assert "1 rank on 1 host" in srun(slurm, rondo, f"-n1 --mpi={plugin}").stderr
    refused = srun(slurm, rondo, "-N2 --mpi=none", code=2)
    assert "srun --mpi=pmix" in refused.stderr and not refused.stdout


@pytest.mark.skipif(bool(os.environ.get("TEST_SANITIZER")), reason="this build has no package")
def test_a_python_script_under_srun_trains_twice_across_the_hosts(slurm, rondo, data):
    script = f"""
import sys; sys.path.append({str(Path(PROGRAM).parent / "package")!r})
import rondo
for seed in (1, 2):
    model = rondo.ctr.train({str(data / "train.txt")!r}, seed=seed, **{SMALL}, max_steps=5)
    print("rank", rondo.rank(), len(model.predict({str(data / "test.txt")!r})))
"""
    command = ["srun", "-N2", "--mpi=pmix", sys.executable, "-B", "-c", script]
    result = rondo.run(slurm.hosts.on("n1", *command), env=slurm.environment)
    assert result.stderr.count("2 ranks on 2 hosts") == 2
    assert sorted(result.stdout.splitlines()) == ["rank 0 1001"] * 2 + ["rank 1 1001"] * 2


def on_terminal(slurm, rondo, command, typed=""):
    """Runs a command on a new terminal, types a line, and returns all that the terminal shows."""
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    command = slurm.hosts.on("n1", "timeout", "--foreground", "80", *command)
    shown = b""
    with subprocess.Popen(command, cwd=rondo.folder, env=slurm.environment, **streams):
        os.close(theirs)
        # Reading fails once no process has the terminal open.
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
                if typed and b"bash-" in shown:
                    os.write(ours, typed.encode() + b"\n")
                    typed = ""
    os.close(ours)
    return shown.decode()


@pytest.mark.parametrize("plugin", ["none", "pmix"])
def test_commands_in_an_interactive_shell_and_in_its_batch_jobs_run_alone(slurm, rondo, plugin):
    line = shlex.join(GENERATE)
    steps = [
        f"{line} 2>typed.log",
        f"row=$({line} 2>substituted.log)",
        f"srun --overlap -n2 --mpi=pmix {line} 2>nested.log",
        f"sbatch -n2 -o batch.log --wrap {shlex.quote(line)}",
    ]
    shell = ["srun", "--pty", "-n2", f"--mpi={plugin}", "bash", "--norc"]
    shown = on_terminal(slurm, rondo, shell, "; ".join([*steps, "exit"]))
    slurm.wait_for_state(re.search(r"Submitted batch job (\d+)", shown)[1], "COMPLETED", "FAILED")
    for name in ["typed", "substituted", "batch"]:
        assert "1 rank on 1 host" in (rondo.folder / f"{name}.log").read_text()
    assert "2 ranks on" in (rondo.folder / "nested.log").read_text()


def test_a_script_that_srun_starts_on_a_terminal_is_still_a_rank(slurm, rondo):
    command = ["srun", "--pty", "-n2", "--mpi=pmix", "bash", "-c", f"{shlex.join(GENERATE)}; true"]
    assert "2 ranks on" in on_terminal(slurm, rondo, command)


def submit_with_stand_in(slurm, rondo, script, *options, **variables):
    """Submits ctr_train.sbatch with some lines of shell in place of the program."""
    program = rondo.folder / rondo.write("program", ["#!/bin/bash\n", script])
    program.chmod(0o755)
    batch = ROOT / "mpi_scripts/ctr_train.sbatch"
    variables["RONDO_PROGRAM"] = str(program)
    return slurm.submit(*options, "--output=job.log", batch, cwd=rondo.folder, env=variables)


@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
def test_each_numa_node_gets_a_rank_by_default(slurm, rondo, launcher):
    variables = with_two_numa_nodes(rondo.folder) | {"RONDO_LAUNCHER": launcher}
    submit_with_stand_in(slurm, rondo, "hostname >>hosts", "-N2", "--exclusive", **variables)
    wait_for(lambda: not slurm.run("squeue", "-h"), interval=0.2)
    hosts = (rondo.folder / "hosts").read_text().split()
    assert sorted(hosts) == ["n1", "n1", "n2", "n2"], (rondo.folder / "job.log").read_text()


def test_a_task_of_an_array_requeues_itself_alone(slurm, rondo):
    # Task 0 finishes and task 1 keeps running. Task 2 has the array's number, and fails once.
    script = """
        task=$SLURM_ARRAY_TASK_ID
        echo "$RONDO_MAX_SECONDS" >>"starts-$task"
        if ((task == 1)); then exec sleep 80; fi
        if ((task == 2 && ${SLURM_RESTART_COUNT:-0} == 0)); then
          until [[ -e fail ]]; do sleep 0.1; done
          exit 1
        fi
        if ((task == 2)); then ls slurm-*.failures >failures; fi
    """
    array = submit_with_stand_in(slurm, rondo, script, "--array=0-2", "-t", "10")
    slurm.wait_for_state(f"{array}_0", "COMPLETED")
    wait_for((rondo.folder / "starts-1").exists)
    rondo.write("fail", [])
    slurm.wait_for_state(f"{array}_2", "COMPLETED")
    starts = [(rondo.folder / f"starts-{task}").read_text().split() for task in range(3)]
    assert list(map(len, starts)) == [1, 1, 2] and slurm.state(f"{array}_1") == "RUNNING"
    assert all(420 < int(budget) <= 480 for budgets in starts for budget in budgets)
    assert (rondo.folder / "failures").read_text() == f"slurm-{array}_2.failures\n"


@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
def test_a_scripts_variables_and_flags_reach_the_ranks_without_export(slurm, rondo, jobs, launcher):
    flags = jobs["ctr"] | {"threads": 1, "resume": True}
    words = shlex.join(arguments("ctr train --max_seconds=500", flags))
    variables = f"RONDO_PROGRAM={PROGRAM} RONDO_LAUNCHER={launcher} RONDO_MAX_STEPS=7"
    lines = ["#!/bin/bash", f"export {variables} SLURM_CONF={slurm.environment['SLURM_CONF']}"]
    rondo.write("job.sh", "\n".join([*lines, f"exec {ROOT}/mpi_scripts/run_slurm.sh {words}\n"]))
    options = ["--export=NONE", "-N2", "-c2", "-t", "20", "--output=job.log"]
    job = slurm.submit(*options, "job.sh", cwd=rondo.folder)
    slurm.wait_for_state(job, "COMPLETED", "FAILED")
    log = (rondo.folder / "job.log").read_text()
    assert slurm.state(job) == "COMPLETED" and "2 ranks on 2 hosts, 2 threads in all" in log, log
    assert step_of(rondo.checkpoints()[-1]) == 7
    assert "max-seconds = 500\n" in (rondo.folder / "models/settings.toml").read_text()


@pytest.mark.parametrize("limit", ["reached", "shortened"])
def test_a_save_that_outlasts_the_time_limit_is_requeued(slurm, rondo, limit):
    script = """
        if ((${SLURM_RESTART_COUNT:-0} > 0)); then exit 0; fi
        trap '' USR1
        trap 'sleep 2; touch saved; exit 75' TERM
        touch started
        while true; do sleep 0.1; done
    """
    job = submit_with_stand_in(slurm, rondo, script, "-t", "1" if limit == "reached" else "10")
    wait_for((rondo.folder / "started").exists)
    if limit == "shortened":
        slurm.run("scontrol", "update", f"JobId={job}", "EndTime=now+2")
    wait_for((rondo.folder / "saved").exists)
    slurm.wait_for_state(job, "COMPLETED", "TIMEOUT")
    log = (rondo.folder / "job.log").read_text()
    assert slurm.state(job) == "COMPLETED" and log.count("Requeueing") == 1, log


def test_a_signal_that_comes_before_the_ranks_can_take_it_is_repeated(slurm, rondo):
    script = """
        trap 'trap "exit 75" USR1' USR1
        touch started
        while true; do sleep 0.1; done
    """
    job = submit_with_stand_in(slurm, rondo, script)
    wait_for((rondo.folder / "started").exists)
    slurm.run("scancel", "--batch", "--signal=USR1", job)
    wait_for(lambda: "Requeueing: the run is not" in (rondo.folder / "job.log").read_text())


def gpus_of_ranks(slurm, rondo, options, **variables):
    """Runs a job, and returns each rank's host, device and visible GPUs, and the job's log."""
    script = 'echo "$(uname -n) ${RONDO_DEVICE-none} ${CUDA_VISIBLE_DEVICES-none}" >>ranks'
    job = submit_with_stand_in(slurm, rondo, script, "-N2", *options.split(), **variables)
    slurm.wait_for_state(job, "COMPLETED", "FAILED")
    ranks = rondo.folder / "ranks"
    lines = sorted(ranks.read_text().splitlines()) if ranks.exists() else []
    return lines, (rondo.folder / "job.log").read_text()


TWO_CARDS_A_NODE = 2 * ["n1 cuda 0,1"] + 2 * ["n2 cuda 0,1"]


@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
@pytest.mark.parametrize("options", ["--ntasks-per-node=2 -c2 --gpus-per-task=1", "--gres=gpu:2"])
def test_each_gpu_gets_a_rank_that_sees_all_gpus_of_its_node(slurm, rondo, options, launcher):
    ranks, log = gpus_of_ranks(slurm, rondo, options, RONDO_LAUNCHER=launcher)
    assert ranks == TWO_CARDS_A_NODE, log
    assert ("fewer CPUs than GPUs" in log) == ("--gres" in options)


def test_gpus_that_a_job_did_not_ask_for_are_not_used(slurm, rondo):
    ranks, log = gpus_of_ranks(slurm, rondo, "--exclusive")
    assert [rank.split()[:2] for rank in ranks] == [["n1", "none"], ["n2", "none"]], log


def test_a_job_keeps_its_own_device_and_hears_of_idle_gpus(slurm, rondo):
    ranks, log = gpus_of_ranks(slurm, rondo, "-n2 --gpus-per-task=2", RONDO_DEVICE="cpu")
    assert ranks == ["n1 cpu 0,1", "n2 cpu 0,1"] and "2 of the job's 4 stay idle" in log, log


def test_unequal_numbers_of_gpus_need_a_number_of_tasks(slurm, rondo):
    ranks, log = gpus_of_ranks(slurm, rondo, "--gpus=3")
    assert not ranks and "--ntasks 3 --gpus-per-task 1" in log, log


def test_two_jobs_meet_at_a_hub_and_one_rejoins_after_preemption(slurm, rondo, data):
    split_rows(rondo, data / "train.txt")
    rondo("site key --output site.key")
    flags = SMALL | {"hub": "n1:7500", "key": "site.key", "train_data_path": "{site}.txt"}
    flags |= {"max_steps": 10**9}

    def submit(site, node):
        words = arguments(f"--site {site} --model-output-dir {site}", flags)
        script = ROOT / "mpi_scripts/ctr_train.sbatch"
        allocation = ["-w", node, "-n2", "-c1", f"--output={site}.log"]
        env = {"OMPI_MCA_mpi_yield_when_idle": "1"}
        return slurm.submit(*allocation, script, *words, cwd=rondo.folder, env=env)

    def wait_for_log(site, text):
        path = rondo.folder / f"{site}.log"
        wait_for(lambda: path.exists() and text in path.read_text(), path.read_text)

    submit("oslo", "n2")
    wait_for_log("oslo", "cannot reach the hub")
    hub = [PROGRAM, *arguments("site hub --listen n1:7500 --key site.key --sites 2", {})]
    with rondo.start_command(slurm.hosts.on("n1", *hub)):
        submit("lima", "n1")
        wait_for_log("oslo", "choosing")
        slurm.submit("-p", "urgent", "-w", "n2", "--exclusive", "--output=/dev/null", "--wrap=true")
        wait_for_log("lima", "site oslo is absent")
        wait_for_log("oslo", "catching up")
        wait_for_log("lima", "site oslo is back")
