"""Signals, the time budget, and the watchdog."""

import gzip
import os
import re
import signal
import time
from pathlib import Path

import pytest
from harness import PROGRAM, SMALL, after_shell, metadata_of, only_error, step_of, wait_for

ENDLESS = {"max_steps": 10**9, "resume": True}


def check_continues_as_if_never_stopped(rondo, task, flags, **layout):
    saved = step_of(rondo.checkpoints()[-1])
    flags = flags | layout | {"max_steps": saved + 20, "resume": True}
    assert f"resuming after step {saved} " in rondo(f"{task} train", **flags).stderr
    rondo(f"{task} train --model-output-dir whole", **flags)
    assert rondo.checkpoints()[-1].read_bytes() == rondo.checkpoints("whole")[-1].read_bytes()
    assert rondo.frozen("models") == rondo.frozen("whole")


@pytest.mark.parametrize(
    "task, ranks, how, whom",
    [
        ("ctr", 1, signal.SIGTERM, "the process"),
        ("gnn", 1, signal.SIGINT, "the process"),
        ("gnn", 2, signal.SIGUSR1, "the process"),
        ("ctr", 3, signal.SIGUSR1, "one rank"),
    ],
)
def test_a_signal_saves_the_run(rondo, jobs, task, ranks, how, whom):
    with rondo.start(
        f"{task} train", ranks=ranks, **jobs[task], **ENDLESS, summary="s.json"
    ) as job:
        job.wait_for_log("VALID")
        os.kill(job.ranks(ranks)[-1] if whom == "one rank" else job.process.pid, how)
        assert job.wait() == 75
    step = step_of(rondo.checkpoints()[-1])
    assert job.log().count(f"stopped by {how.name} after step {step},") == 1
    assert "error:" not in job.log() and rondo.summary()["steps"] == step
    check_continues_as_if_never_stopped(rondo, task, jobs[task], ranks=ranks)


def test_the_budget_stops_a_run_and_checkpoints_come_by_time(rondo, jobs):
    flags = jobs["ctr"] | ENDLESS | {"valid_data_path": None, "ranks": 2}
    log = rondo(
        "ctr train --max-seconds 3 --checkpoint-seconds 0.01 --keep-checkpoints 4", code=75, **flags
    ).stderr
    assert "stopped by --max-seconds after step" in log
    assert len(rondo.checkpoints()) == 4


@pytest.mark.parametrize("task", ["ctr", "gnn"])
def test_a_stop_cuts_validation_short_and_the_resume_makes_up_for_it(rondo, data, jobs, task):
    # A pass is one short step, so nearly all the time goes to validation.
    if task == "ctr":
        rondo("ctr generate --rows 20000 --max-tokens 8 --seed 1 --output valid.txt")
        flags = jobs[task] | {"valid_data_path": "valid.txt", "batch_size": 5000}
    else:
        flags = jobs[task] | {"batch_size": 5000}
    for _ in range(20):
        with rondo.start(f"{task} train", ranks=2, **flags, **ENDLESS) as job:
            job.wait_for_log("TRAIN")  # Validation begins right after this line.
            job.process.send_signal(signal.SIGUSR1)
            assert job.wait() == 75
        if "owes_validation" in metadata_of(rondo.checkpoints()[-1])["training"]:
            break
    step = step_of(rondo.checkpoints()[-1])
    assert f"VALID --> pass: {step} " not in job.log()
    check_continues_as_if_never_stopped(rondo, task, flags, ranks=2)
    assert (rondo.folder / "models/train.log").read_text().count(f"VALID --> pass: {step} ") == 1


def test_a_stop_abandons_an_input_that_is_still_being_unpacked(rondo, data):
    os.mkfifo(rondo.folder / "pipe")
    rows = gzip.compress((data / "train.txt").read_bytes(), 1)
    flags = SMALL | {"train_data_path": "pipe", "scratch_dir": "."}
    with rondo.start("ctr train", ranks=2, **flags) as job:
        # The rank that reads gets no signal, and its input has no end.
        with pytest.raises(BrokenPipeError), open(rondo.folder / "pipe", "wb") as pipe:
            job.wait_for_log("unpacking")
            os.kill(job.ranks(2)[1], signal.SIGUSR1)
            for _ in range(300):
                pipe.write(rows)
                time.sleep(0.05)
        assert job.wait() == 75
    assert "stopped by SIGUSR1 before the first step" in job.log()
    assert not list(rondo.folder.glob("rondo-scratch-*")) and not rondo.checkpoints()


def test_a_second_ctrl_c_ends_a_run_that_is_stuck(rondo):
    os.mkfifo(rondo.folder / "pipe")
    with rondo.start("ctr train --train-data-path pipe") as job, open(rondo.folder / "pipe", "w"):
        # Until the run is blocked in its read, it would obey the first signal.
        job.wait_for_log("unpacking")
        status = Path(f"/proc/{job.process.pid}/status")
        wait_for(lambda: "State:\tS" in status.read_text())
        wait_for(lambda: job.process.send_signal(signal.SIGINT) or job.process.poll(), interval=0.5)
        assert job.wait() == -signal.SIGINT


def test_sigterm_ends_a_command_that_has_nothing_to_save(rondo):
    with rondo.start("bench matmul --seconds 100") as job:
        job.wait_for_log("precision")
        job.process.terminate()
        assert job.wait() == -signal.SIGTERM


def test_the_watchdog_names_a_stopped_rank(rondo, jobs):
    with rondo.start("gnn train --watchdog 2", ranks=4, **jobs["gnn"], **ENDLESS) as job:
        job.wait_for_log("TRAIN")
        os.kill(job.ranks(4)[2], signal.SIGSTOP)
        assert job.wait() == 1
    (error,) = re.findall("error: .*", job.log())
    assert re.fullmatch(r"error: waited 2 s in phase \w+ .*; no answer from rank 2 on \S+", error)


def test_the_watchdog_covers_the_benchmark_and_its_blocking_calls(rondo):
    words = "bench allreduce --min-bytes 33554432 --max-bytes 33554432 --seconds 30 --watchdog 2"
    with rondo.start(words, ranks=3) as job:
        job.wait_for_log("speed-up")
        time.sleep(1)
        os.kill(job.ranks(3)[2], signal.SIGSTOP)
        assert job.wait() == 1
    (error,) = re.findall("error: .*", job.log())
    assert "no answer from rank 2 " in error or "is blocked inside MPI" in error


def test_a_busy_rank_outlasts_the_watchdog_but_not_the_timeout(rondo):
    os.mkfifo(rondo.folder / "pipe")  # Rank 0 waits for a writer that never comes.
    log = rondo("ctr train --train-data-path pipe --watchdog 2 --timeout 4", ranks=3, code=1).stderr
    (error,) = re.findall("error: .*", log)
    assert re.search(r"waited 4 s in phase index .*; still busy in phase index: rank 0 on", error)


def test_a_job_that_is_suspended_as_a_whole_goes_on(rondo, jobs):
    flags = jobs["ctr"] | ENDLESS | {"watchdog": 2, "timeout": 2}
    with rondo.start("ctr train", ranks=2, **flags) as job:
        job.wait_for_log("TRAIN")
        for how in [signal.SIGSTOP, signal.SIGCONT]:
            for rank in job.ranks(2):
                os.kill(rank, how)
            time.sleep(3)
        lines = job.log().count("TRAIN")
        wait_for(lambda: job.log().count("TRAIN") > lines, job.log)
        job.process.send_signal(signal.SIGUSR1)
        assert job.wait() == 75


def test_ranks_of_different_versions_say_so(rondo):
    version = rondo("--version").stdout.strip()
    other = version[:-4] + "new)"
    with open(PROGRAM, "rb") as program:
        (rondo.folder / "other").write_bytes(
            program.read().replace(version.encode(), other.encode())
        )
    (rondo.folder / "other").chmod(0o755)
    launcher = after_shell('if ((RANK == 1)); then shift; set -- ./other "$@"; fi', 2)
    error = only_error(rondo.run([*launcher, "ctr", "train"], code=2))
    assert "rank 1 on" in error and other in error and version in error
