"""What --device cuda cannot do is one clear error before any work, and never a run on the CPU."""

import os
import shutil
from pathlib import Path

import pytest
from devices import has_nccl, simulated_only
from harness import PROGRAM, after_shell, arguments, only_error


def refusal(rondo, task, flags, code=2, **more):
    """Returns the error of a run, which must have left no checkpoint."""
    result = rondo(f"{task} train", code=code, **flags | {"device": "cuda"} | more)
    assert "TRAIN -->" not in result.stderr and not rondo.checkpoints()
    return only_error(result)


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_real_back_end_says_that_there_is_no_gpu(rondo, jobs, ranks):
    paths = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    real = [str(Path(PROGRAM).parent / "modules"), *(p for p in paths if "host_launcher" not in p)]
    env = {"LD_LIBRARY_PATH": ":".join(real), "CUDA_VISIBLE_DEVICES": ""}
    error = refusal(rondo, "ctr", jobs["ctr"], ranks=ranks, env=env)
    assert "no NVIDIA driver" in error or "no GPU is visible" in error


@simulated_only
def test_a_missing_back_end_is_named(rondo, jobs):
    (rondo.folder / "librondo_cuda.so").write_text("")
    error = refusal(rondo, "ctr", jobs["ctr"], env={"LD_LIBRARY_PATH": str(rondo.folder)})
    assert "cannot load the CUDA back end" in error and "scripts/build.sh cuda" in error


@simulated_only
def test_a_back_end_from_other_sources_is_refused(rondo, jobs):
    digest = rondo("--version").stdout.split("sources ")[1][:12].encode()
    library = Path(PROGRAM).parent / "tests/host_launcher/librondo_cuda.so"
    copy = Path(shutil.copy(library, rondo.folder))
    copy.write_bytes(copy.read_bytes().replace(digest, b"0" * 12))
    error = refusal(rondo, "ctr", jobs["ctr"], env={"LD_LIBRARY_PATH": str(rondo.folder)})
    assert "(sources 000000000000), and this is" in error


@simulated_only
@pytest.mark.parametrize(
    "variable, value, said",
    [
        ("GPUS", 0, "this machine has no GPU"),
        ("DRIVER", 11040, "the NVIDIA driver supports CUDA 11.4"),
        ("CAPABILITY", 7, "has compute capability 7.0"),
    ],
)
def test_every_command_refuses_an_unusable_gpu_before_it_reads(rondo, variable, value, said):
    if variable == "GPUS" and "CUDA_VISIBLE_DEVICES" in os.environ:
        said = "no GPU is visible"
    commands = ["ctr train --train-data-path", "gnn train --graph"]
    for name in ["test", "infer"]:
        commands += [f"ctr {name} --model-path m --data-path", f"gnn {name} --model-path m --graph"]
    for command in commands:
        env = {f"HOST_LAUNCHER_{variable}": str(value)}
        error = only_error(rondo(f"{command} missing --device cuda", code=2, env=env))
        assert "--device cuda: " in error and said in error


@simulated_only
@pytest.mark.parametrize(
    "flags, said",
    [
        ({"sparse_feature_dim": 1_000_000}, "a table of 1000000 × 10 would take"),
        ({"batch_size": 3000, "hidden": "2000"}, "a batch of 3,000 rows would take"),
        ({"hidden": "2000,2000"}, "weights does not fit in the 3"),
    ],
)
def test_what_does_not_fit_on_the_gpu_is_refused(rondo, jobs, flags, said):
    env = {"HOST_LAUNCHER_BYTES": str(32 << 20)}
    assert said in refusal(rondo, "ctr", jobs["ctr"] | flags, ranks=2, env=env)


@pytest.mark.parametrize(
    "task, flags, said",
    [
        ("ctr", {"sites": 2, "ranks": 2}, "does not train at several sites"),
        ("gnn", {"full_batch": True, "fanouts": None, "batch_size": None}, "not with --full-batch"),
        ("gnn", {"dry_run": True}, "--dry-run forecasts a run on the CPU"),
        ("gnn", {"device": "cpu", "features": "pinned"}, "no effect without --device cuda"),
        ("gnn", {"features": "pinned"}, "no effect without features"),
    ],
)
def test_what_the_back_end_lacks_is_refused(rondo, jobs, task, flags, said):
    assert said in refusal(rondo, task, jobs[task], **flags)


def test_features_on_disk_cannot_be_pinned(rondo):
    rondo("gnn generate --nodes 400 --edges 2000 --features 9 --output plain.h5")
    flags = {"graph": "plain.h5", "memory_budget": "2GiB", "disk_mode": "packed"}
    assert "but they are on disk" in refusal(rondo, "gnn", flags, features="pinned")


@simulated_only
def test_a_gpu_that_never_finishes_ends_the_job(rondo, jobs):
    flags = jobs["ctr"] | {"device": "cuda", "timeout": 0.5}
    result = rondo.run(
        [PROGRAM, *arguments("ctr train", flags)], 1, {"HOST_LAUNCHER_PLANT": "hang"}
    )
    assert "GPU 0 has not finished its work" in only_error(result)


@simulated_only
@has_nccl
def test_gpus_that_cannot_connect_end_the_job(rondo, jobs):
    env = {"HOST_LAUNCHER_GPUS": "2", "HOST_LAUNCHER_PLANT": "no_route"}
    error = refusal(rondo, "ctr", jobs["ctr"], code=1, ranks=2, timeout=2, env=env)
    assert "NCCL has not connected the ranks" in error


@simulated_only
@has_nccl
def test_a_rank_that_fails_within_a_step_ends_the_job(rondo, jobs):
    launcher = after_shell("if ((RANK == 1)); then export HOST_LAUNCHER_PLANT=late_shortage; fi", 2)
    command = arguments("ctr train --device cuda --threads 1", jobs["ctr"])
    result = rondo.run([*launcher, *command], 1, {"HOST_LAUNCHER_GPUS": "2"})
    assert "training with" in result.stderr and "out of memory" in only_error(result)


@simulated_only
@pytest.mark.parametrize(
    "flags",
    [
        {"model": "lr", "hidden": None, "sparse_feature_dim": 300_000, "table_update": "whole"},
        {"model": "dcnv2", "cross_layers": 4, "embedding_size": 4, "batch_size": 600},
        {"model": "dlrm", "batch_size": 300, "average_weights": True, "precision": "bf16"},
    ],
)
def test_a_click_run_that_is_let_in_does_not_run_out_of_memory(rondo, jobs, flags):
    """It closes in on the smallest GPU that the checks accept."""
    refused, accepted = 1 << 20, 65 << 20
    command = [PROGRAM, *arguments("ctr train --device cuda --overwrite", jobs["ctr"] | flags)]
    while accepted - refused > 1 << 18:
        size = (refused + accepted) // 2
        with rondo.start_command(
            [*command, "--max-steps=3"], {"HOST_LAUNCHER_BYTES": str(size)}
        ) as job:
            assert job.wait() in [0, 2], job.log()
            refused, accepted = (size, accepted) if job.wait() else (refused, size)
    assert 1 << 20 < refused < accepted < 65 << 20


def test_the_log_says_that_no_gpu_has_run_the_back_end(rondo, jobs):
    log = rondo("ctr train", **jobs["ctr"] | {"device": "cuda", "max_steps": 1}).stderr
    assert "warning: the CUDA back end has not yet run on a GPU" in log
