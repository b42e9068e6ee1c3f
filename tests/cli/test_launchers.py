"""Signals and failed writes under run_local.sh and run_hosts.sh."""

import contextlib
import os
import signal
from pathlib import Path

import pytest
from harness import PROGRAM, ROOT, arguments, step_of, wait_for, with_two_numa_nodes

LOCAL = [ROOT / "mpi_scripts/run_local.sh", "-n", "2"]
HOSTS = ["env", "OMPI_MCA_btl=^tcp", ROOT / "mpi_scripts/run_hosts.sh", "-H", "localhost:2"]
ENV = {"RONDO_PROGRAM": PROGRAM}
both_scripts = pytest.mark.parametrize("script", [LOCAL, HOSTS], ids=["local", "hosts"])


def processes_in(folder):
    """The processes that work in a folder, other than this one."""
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with contextlib.suppress(OSError):
            if link.readlink() == folder:
                found.append(int(link.parent.name))
    return [pid for pid in found if pid != os.getpid()]


@contextlib.contextmanager
def started(rondo, command, program=PROGRAM):
    """Starts a script in a process group of its own, and checks that it leaves no process."""
    command = ["setsid", "env", "--default-signal=INT", *command]
    with rondo.start_command(command, {"RONDO_PROGRAM": str(program)}) as job:
        yield job
        wait_for(lambda: not processes_in(rondo.folder), job.log)


def press_ctrl_c(job):
    os.killpg(job.process.pid, signal.SIGINT)


def stand_in(rondo, trap):
    """A program that says that it has started, and runs `trap` on SIGUSR1."""
    lines = ["#!/bin/bash", f"trap {trap} USR1", "echo started >&2", "while :; do sleep 0.1; done"]
    program = rondo.folder / rondo.write("program", "\n".join(lines))
    program.chmod(0o755)
    return program


@both_scripts
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_process_group_saves_the_run(rondo, jobs, script, number):
    flags = jobs["ctr"] | {"max_steps": 10**9, "summary": "s.json"}
    with started(rondo, [*script, *arguments("ctr train", flags)]) as job:
        job.wait_for_log("TRAIN")
        os.killpg(job.process.pid, number)
        assert job.wait() == 75, job.log()
    assert step_of(rondo.checkpoints()[-1]) == rondo.summary()["steps"]


def test_a_second_ctrl_c_ends_a_slow_save(rondo):
    with started(rondo, [*LOCAL, "ctr", "train"], stand_in(rondo, "'echo saving >&2'")) as job:
        wait_for(lambda: job.log().count("started") == 2)
        press_ctrl_c(job)
        job.wait_for_log("saving\n")
        press_ctrl_c(job)
        assert job.wait() == -signal.SIGINT


def test_a_request_that_the_ranks_miss_is_repeated(rondo):
    program = stand_in(rondo, """'trap "exit 75" USR1'""")
    with started(rondo, [*LOCAL, "ctr", "train"], program) as job:
        wait_for(lambda: job.log().count("started") == 2)
        job.process.send_signal(signal.SIGUSR1)
        assert job.wait() == 75


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_any_other_command(rondo, number):
    with started(rondo, [*LOCAL, "bench", "allreduce", "--seconds", "100"]) as job:
        job.wait_for_log("2 ranks")
        os.killpg(job.process.pid, number)
        assert job.wait() == -number


@both_scripts
@pytest.mark.parametrize("rows", ["1", "100000000"])
def test_a_failed_write_to_standard_output_is_an_error(rondo, script, rows):
    command = ["sh", "-c", '"$@" >/dev/full', "sh", *script, "ctr", "generate", "--rows", rows]
    assert "No space left" in rondo.run(command, code=1, env=ENV).stderr


@both_scripts
def test_input_output_and_exit_code_pass_through(rondo, script):
    lines = ["#!/bin/sh\n", '[ "$OMPI_COMM_WORLD_RANK" != 0 ] || { cat; exit "$1"; }\n']
    (rondo.folder / rondo.write("program", lines)).chmod(0o755)
    text = "a line\n" * 50000
    env = {"RONDO_PROGRAM": "./program"}
    assert rondo.run([*script, "0"], env=env, input=text).stdout == text
    rondo.run([*script, "2"], code=2, env=env)


@pytest.mark.parametrize(
    ("words", "variables", "ranks"),
    [
        ("ctr test --device cuda", {"CUDA_VISIBLE_DEVICES": "5"}, 1),
        ("ctr test --device=cuda", {"CUDA_VISIBLE_DEVICES": ""}, 1),
        ("ctr test", {"CUDA_VISIBLE_DEVICES": "0,2,3", "RONDO_DEVICE": "cuda"}, 3),
        ("ctr test --device cpu", {"CUDA_VISIBLE_DEVICES": "0", "RONDO_DEVICE": "cuda"}, 2),
        ("-n 2 ctr test --device cuda", {"CUDA_VISIBLE_DEVICES": "0"}, 2),
    ],
)
def test_each_visible_gpu_gets_one_rank_by_default(rondo, words, variables, ranks):
    script = '#!/bin/sh\necho "$CUDA_VISIBLE_DEVICES"\n'
    (rondo.folder / rondo.write("program", script)).chmod(0o755)
    env = variables | {"RONDO_PROGRAM": "./program"}
    seen = rondo.run([LOCAL[0], *words.split()], env=env).stdout.splitlines()
    assert seen == ranks * [variables["CUDA_VISIBLE_DEVICES"]]


def test_each_numa_node_gets_a_rank_by_default(rondo):
    script = "#!/bin/sh\necho $OMPI_COMM_WORLD_RANK $(taskset -cp $$ | cut -d: -f2)\n"
    (rondo.folder / rondo.write("program", script)).chmod(0o755)
    first, second = sorted(os.sched_getaffinity(0))[:2]
    command = ["taskset", "-c", f"{first},{second}", *HOSTS[:-1], "localhost", "ctr", "test"]
    env = {"RONDO_PROGRAM": "./program"} | with_two_numa_nodes(rondo.folder)
    assert sorted(rondo.run(command, env=env).stdout.splitlines()) == [f"0 {second}", f"1 {first}"]
