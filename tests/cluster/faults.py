"""Kills a random rank of a run again and again, a third of the times during a save.

    faults.py [--kills 100] [--seed 0] [--task ctr|gnn] [--ranks 3]

Each restart must resume from the newest checkpoint, and the run must end with the same file as one
that was never interrupted.
"""

import argparse
import os
import random
import signal
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))
from harness import SMALL, SMALL_GRAPH, Rondo, step_of, wait_for


def prepare(rondo, task):
    """The flags of a run with validation and embeddings, whose saves take long enough to be hit."""
    if task == "gnn":
        rondo("gnn generate --nodes 8000 --edges 40000 --features 0 --classes 4 --output graph.h5")
        return SMALL_GRAPH | {"graph": "graph.h5", "model": "sage"}
    for seed, (name, rows) in enumerate({"train.txt": 9000, "valid.txt": 2000}.items()):
        rondo("ctr generate --max-tokens 50", rows=rows, seed=seed, output=name)
    paths = {"train_data_path": "train.txt", "valid_data_path": "valid.txt"}
    return SMALL | paths | {"sparse_feature_dim": 50_000}


def kill_during_a_save(job, victim, folder, dice):
    def is_saving():
        assert job.process.poll() is None, job.log()
        return any(folder.glob("*.h5.partial"))

    while True:
        wait_for(is_saving, interval=0.0005)
        time.sleep(dice.uniform(0, 0.02))
        # SIGSTOP comes first, so that the victim cannot finish its save after the check.
        os.kill(victim, signal.SIGSTOP)
        if is_saving():
            return os.kill(victim, signal.SIGKILL)
        os.kill(victim, signal.SIGCONT)


def torment(folder, task, kills, seed, ranks=3):
    """Returns the steps after which the run resumed."""
    dice = random.Random(seed)
    rondo = Rondo(folder)
    flags = prepare(rondo, task) | {"ranks": ranks, "threads": 1, "resume": True}
    flags |= {"checkpoint_every": 7}

    def newest():
        return max(map(step_of, rondo.checkpoints()), default=0)

    def check_resumed(log, step):
        assert "damaged" not in log, log
        assert f"resuming after step {step} " in log or (step == 0 and "afresh" in log), log

    steps = []
    for kill in range(kills):
        steps.append(newest())
        with rondo.start(f"{task} train", max_steps=10**9, **flags) as job:
            victim = dice.choice(job.ranks(ranks))
            if kill % 3 == 0:
                job.wait_for_log("training with")
                kill_during_a_save(job, victim, folder / "models", dice)
            else:
                if dice.random() < 0.8:  # The other kills hit the start or the resume.
                    job.wait_for_log("training with")
                time.sleep(dice.uniform(0, 0.5))
                os.kill(victim, signal.SIGKILL)
            assert job.wait() not in (0, 2), job.log()
        if "training with" in job.log():
            check_resumed(job.log(), steps[-1])

    steps.append(newest())
    flags["max_steps"] = steps[-1] + 20
    check_resumed(rondo(f"{task} train", **flags).stderr, steps[-1])
    rondo(f"{task} train", model_output_dir="whole", **flags | {"checkpoint_every": None})
    assert rondo.checkpoints()[-1].read_bytes() == rondo.checkpoints("whole")[-1].read_bytes()
    assert rondo.frozen("models") == rondo.frozen("whole")
    assert not list((folder / "models").glob("*.partial"))
    return steps


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--task", choices=["ctr", "gnn"], default="ctr")
    parser.add_argument("--ranks", type=int, choices=range(2, 33), default=3, metavar="N")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        steps = torment(Path(scratch), **vars(options))
    print(f"{options.kills} kills, and resumes after {len(set(steps))} different steps.")
    print(f"After {steps[-1] + 20} steps the model equals the uninterrupted run's, bit for bit.")
