"""The limits of a cgroup. In a mount namespace, the program is shown files that describe one."""

import subprocess

import pytest
from harness import MPIRUN, PROGRAM, arguments, measures_memory, only_error

NAMESPACE = ["unshare", "--map-root-user", "--mount"]
MIB = 1 << 20
pytestmark = pytest.mark.skipif(
    subprocess.run([*NAMESPACE, "true"], capture_output=True).returncode != 0,
    reason="this user may not make namespaces",
)


def run_in_cgroup(rondo, version, limits, words, ranks=1, code=0, **flags):
    """The limits are files of the cgroup `job`, and the ranks are in `job/step`, as under Slurm."""
    top = rondo.folder / "cgroups"
    (top / "job/step").mkdir(parents=True, exist_ok=True)
    for name, value in limits.items():
        (top / "job" / name).write_text(f"{value}\n")
    rondo.write("cgroup", ["4:cpu,memory:/job/step\n" if version == 1 else "0::/job/step\n"])
    kind = "cgroup cgroup rw,cpu,memory" if version == 1 else "cgroup2 cgroup2 rw"
    rondo.write("mountinfo", [f"30 20 0:30 / {top} rw - {kind}\n"])
    script = 'for f in cgroup mountinfo; do mount --bind $f /proc/$$/$f || exit; done; exec "$@"'
    launcher = [*MPIRUN, "-n", str(ranks)] if ranks > 1 else []
    shown = ["sh", "-c", script, "sh", PROGRAM, *arguments(words, flags)]
    return rondo.run([*NAMESPACE, *launcher, *shown], code)


def memory_limit(version, mebibytes):
    return {"memory.limit_in_bytes" if version == 1 else "memory.max": mebibytes * MIB}


@pytest.mark.parametrize("version", [1, 2])
def test_threads_follow_a_quota_of_processor_time(rondo, version):
    old = {"cpu.cfs_quota_us": 50000, "cpu.cfs_period_us": 50000}
    limits = old if version == 1 else {"cpu.max": "50000 50000"}
    assert (
        "1 thread in all" in run_in_cgroup(rondo, version, limits, "ctr generate --rows 1").stderr
    )


@measures_memory
@pytest.mark.parametrize("version, ranks", [(1, 1), (2, 3)])
def test_a_table_must_fit_the_limit_that_the_ranks_share(rondo, jobs, version, ranks):
    limits = memory_limit(version, 400)
    flags = jobs["ctr"] | {"max_steps": 1, "ranks": ranks}
    large = flags | {"sparse_feature_dim": 5_000_000, "code": 2}
    error = only_error(run_in_cgroup(rondo, version, limits, "ctr train", **large))
    assert "a table of" in error and "limit of this job or container is 400 MiB" in error
    run_in_cgroup(rondo, version, limits, "ctr train --overwrite", **flags)


@measures_memory
def test_what_is_in_use_already_counts_against_the_limit(rondo, jobs):
    # The weights and gradients take 130 MiB, and so do Adam's moments.
    flags = jobs["ctr"] | {"max_steps": 1, "hidden": "4000,4000", "code": 2}
    error = only_error(run_in_cgroup(rondo, 2, memory_limit(2, 200), "ctr train", **flags))
    assert "the optimiser's state" in error and "200 MiB" in error


@measures_memory
def test_a_memory_budget_is_lowered_to_a_ranks_share_of_the_limit(rondo, jobs):
    flags = jobs["gnn"] | {"max_steps": 1, "memory_budget": "4GiB", "scratch_dir": ".", "ranks": 2}
    log = run_in_cgroup(rondo, 1, memory_limit(1, 1000), "gnn train", **flags).stderr
    assert "within 475 MiB a rank" in log
