"""Training, inference and import under --memory-budget, with edges and features on disk."""

import os
import re
import shutil
import signal
import subprocess

import numpy as np
import pytest
from harness import (
    PROGRAM,
    SMALL_GRAPH,
    Rondo,
    after_shell,
    arguments,
    measures_memory,
    only_error,
    table_of,
    wait_for,
)

# The flags for large.h5, which is big enough that the smallest budget puts it on disk.
LARGE = {"fanouts": "4,3", "hidden": 64, "batch_size": 256, "max_steps": 12, "threads": 1}
ROOMY = {"memory_budget": "1GiB"}


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    program = Rondo(tmp_path_factory.mktemp("disk"))
    shape = {"nodes": 150_000, "edges": 2_000_000, "features": 100, "classes": 4}
    program("gnn generate --split 20000,300,3000 --output large.h5", **shape)
    program("gnn generate --nodes 900 --edges 4000 --features 9 --classes 4 --output plain.h5")
    program("gnn generate --heterogeneous --output shop.h5")
    for name in ["large", "plain", "shop"]:
        program(f"gnn partition --graph {name}.h5 --parts 3 --method hash --output {name}-parts")
    return program.folder


def least_budget(rondo, words, **flags):
    """Returns the smallest budget, in MiB, that the command accepts."""
    error = only_error(rondo(words, code=2, **flags | {"memory_budget": "1MiB"}))
    return int(re.search(r"the smallest that works is (\d+)MiB", error)[1])


def train(rondo, **flags):
    """Trains, and returns the log, the summary and the bytes of the frozen model."""
    log = rondo("gnn train --overwrite --summary s.json", **flags).stderr
    rondo("gnn freeze", model_input_dir=rondo.checkpoints()[-1], model_output_dir="frozen")
    return log, rondo.summary(), (rondo.folder / "frozen/model.h5").read_bytes()


@pytest.mark.parametrize(
    "graph, flags",
    [
        ("large.h5", {"precision": "fp32"}),
        ("large.h5", {"precision": "bf16", "sampler": "labor", "ranks": 2, "disk_mode": "packed"}),
        (
            "large-parts",
            {"precision": "fp32", "ranks": 3, "ranks_per_host": 2, "disk_mode": "scattered"},
        ),
    ],
)
@measures_memory
def test_the_least_budget_is_respected_and_changes_no_bit(rondo, graphs, graph, flags):
    flags = LARGE | flags | {"graph": graphs / graph}
    _, plain, model = train(rondo, **flags | {"disk_mode": None})
    least = least_budget(rondo, "gnn train --overwrite", **flags)
    rondo("gnn train --overwrite", code=2, memory_budget=f"{least - 10}MiB", **flags)
    log, spilled, same = train(rondo, memory_budget=f"{least}MiB", **flags)
    assert same == model
    assert spilled["loss"] == plain["loss"]
    assert spilled["validation_accuracy"] == plain["validation_accuracy"]
    assert spilled["peak_rss_mib"] <= least
    assert spilled["disk_read_bytes"] > plain["disk_read_bytes"] == 0
    assert "edges: on disk" in log
    assert "features: on disk" in log
    assert re.search(r"TRAIN .* hit_rate: 0\.\d+ read: \d+ MiB stalled: [\d.]+ s", log)


@pytest.mark.parametrize(
    "graph, flags",
    [
        ("plain.h5", {"model": "gcn", "block_degrees": True, "batch_size": 7}),
        ("plain.h5", {"model": "gat", "reuse_samples": True, "ranks": 2}),
        ("shop.h5", {"precision": "bf16"}),
        ("shop-parts", {"ranks": 3, "ranks_per_host": 1, "reuse_samples": True}),
    ],
)
def test_every_mode_gives_the_same_bits(rondo, graphs, graph, flags):
    flags = SMALL_GRAPH | {"graph": graphs / graph, "num_passes": 2, "threads": 1} | flags
    model = train(rondo, **flags)[2]
    for mode in [
        {"disk_mode": "packed", "io_engine": "threads"},
        {"disk_mode": "packed", "disk_budget": "8KiB"},
        {"disk_mode": "scattered"},
        {"disk_mode": "synchronous"},
    ]:
        _, summary, same = train(rondo, **flags | ROOMY | mode)
        assert same == model
        assert summary["buffer_misses"] > 0


def test_a_graph_that_fits_stays_in_memory(rondo, graphs):
    log, summary, _ = train(rondo, graph=graphs / "plain.h5", num_passes=1, **ROOMY)
    assert "edges: in memory" in log
    assert "features: in memory" in log
    assert summary["disk_read_bytes"] == 0


def test_reused_samples_are_packed_once_and_fresh_ones_every_pass(rondo, graphs):
    flags = SMALL_GRAPH | ROOMY | {"graph": graphs / "plain.h5", "disk_mode": "packed"}
    _, once, first = train(rondo, num_passes=1, reuse_samples=True, **flags)
    log, thrice, reused = train(rondo, num_passes=3, reuse_samples=True, **flags)
    _, fresh, model = train(rondo, num_passes=3, **flags)
    assert "approximation" in log
    assert 0 < once["disk_packed_bytes"] == thrice["disk_packed_bytes"] < fresh["disk_packed_bytes"]
    assert reused != model
    assert first == train(rondo, num_passes=1, **flags)[2]


def test_a_run_resumes_inside_a_window_under_another_budget(rondo, graphs):
    flags = SMALL_GRAPH | {"graph": graphs / "plain.h5", "no_eval": True}
    model = train(rondo, max_steps=30, **flags)[2]
    train(rondo, max_steps=7, **flags)
    rondo("gnn train --resume --max-steps 30 --disk-mode packed", **flags | ROOMY)
    assert rondo.frozen("models") == model


@pytest.mark.parametrize(
    "graph, layout",
    [
        ("large.h5", {}),
        ("large.h5", {"ranks": 2, "ranks_per_host": 1}),
        ("large-parts", {"ranks": 3, "ranks_per_host": 2}),
    ],
)
@measures_memory
def test_inference_spills_its_layers(rondo, graphs, graph, layout):
    # The last layer multiplies first, so it takes three layers for a wide one to be stored.
    train(
        rondo,
        graph=graphs / "large.h5",
        no_eval=True,
        **LARGE | {"fanouts": "4,3,2", "precision": "fp32"},
    )
    flags = {"graph": graphs / graph, "model_path": "models", "threads": 1} | layout
    rondo("gnn test --summary s.json", **flags)
    plain = rondo.summary()
    least = least_budget(rondo, "gnn test", **flags)
    log = rondo("gnn test --summary s.json", memory_budget=f"{least + 8}M", **flags).stderr
    assert re.search(r"a layer goes to disk if it takes over \d MiB", log)
    assert rondo.summary()["peak_rss_mib"] <= least + 8
    assert rondo.summary()["loss"] == pytest.approx(plain["loss"], rel=1e-6)

    flags["nodes"] = rondo.write("nodes.txt", [f"{node}\n" for node in range(900, 0, -3)])
    words = "gnn infer --print embeddings"
    least = least_budget(rondo, words, **flags)
    ids, rows = table_of(rondo(words, memory_budget=f"{least}MiB", **flags).stdout)
    plain_ids, plain_rows = table_of(rondo(words, **flags).stdout)
    assert ids == plain_ids
    assert np.allclose(rows, plain_rows, atol=1e-5)


@measures_memory
def test_import_within_the_least_budget_writes_the_same_file(rondo):
    (rondo.folder / "source").mkdir()
    np.save(
        rondo.folder / "source/edges",
        np.random.default_rng(0).integers(50_000, size=(2, 4_000_000)),
    )
    words = "gnn import source --undirected"
    rondo(words, output="plain.h5")
    least = least_budget(rondo, words, output="g.h5")
    assert sorted(os.listdir(rondo.folder)) == ["plain.h5", "source"]
    log = rondo(words, output="g.h5", memory_budget=f"{least} MiB").stderr
    assert int(re.search(r"([\d,]+) edges are sorted", log)[1].replace(",", "")) < 2_000_000
    assert (rondo.folder / "g.h5").read_bytes() == (rondo.folder / "plain.h5").read_bytes()


def scratch_files_of(pid, folder):
    links = (f"/proc/{pid}/fd/{name}" for name in os.listdir(f"/proc/{pid}/fd"))
    return [link for link in links if os.path.realpath(link).startswith(f"{folder}/")]


@pytest.mark.parametrize("fault", ["kill", "truncate"])
def test_a_crash_or_a_short_file_leaves_no_scratch_and_whole_checkpoints(rondo, graphs, fault):
    scratch = rondo.folder / "scratch"
    scratch.mkdir()
    flags = SMALL_GRAPH | ROOMY | {"graph": graphs / "plain.h5", "scratch_dir": scratch}
    with rondo.start("gnn train --num-passes 1e6 --disk-mode scattered", **flags) as job:
        wait_for(rondo.checkpoints, job.log)
        job.process.send_signal(signal.SIGSTOP)
        files = scratch_files_of(job.process.pid, scratch)
        features = [link for link in files if os.stat(link).st_size == 8 * 4096]
        assert features
        if fault == "truncate":
            os.truncate(features[0], 4096)
        job.process.send_signal(signal.SIGKILL if fault == "kill" else signal.SIGCONT)
        assert job.wait() == (-signal.SIGKILL if fault == "kill" else 1)
        assert fault == "kill" or "ends too soon" in job.log()
    assert [path.stat().st_size for path in scratch.iterdir()] in ([], [0])
    rondo(f"inspect {rondo.checkpoints()[-1]}")


def test_a_full_scratch_disk_is_one_error_and_loses_nothing(rondo, graphs):
    # The graph file has the features in fp32, so in bf16 the run cannot do without a copy.
    flags = LARGE | {"graph": graphs / "large.h5", "no_eval": True, "precision": "bf16"}
    model = train(rondo, **flags)[2]
    flags |= ROOMY | {"max_steps": 20, "disk_mode": "packed", "scratch_dir": "."}
    command = [*after_shell("ulimit -f 24000", 2), *arguments("gnn train --resume", flags)]
    assert "cannot make a scratch file" in only_error(rondo.run(command, code=1))
    assert rondo.frozen("models") == model
    assert not list(rondo.folder.glob("rondo-scratch-*"))


@pytest.mark.parametrize("more", [{}, {"reuse_samples": True}, {"disk_budget": "1GiB"}])
def test_packs_that_the_disk_refuses_do_not_end_a_run(rondo, graphs, more):
    flags = SMALL_GRAPH | {"graph": graphs / "large.h5", "batch_size": 1000, "fanouts": "8,8"}
    flags |= {"max_steps": 20, "threads": 1, "reuse_samples": more.get("reuse_samples")}
    model = train(rondo, ranks=2, **flags)[2]
    # The limit on a file's size allows the features' 60 MB, but not a window's packs.
    flags |= more | {
        "disk_mode": "packed",
        "scratch_dir": ".",
        "summary": "s.json",
        "no_eval": True,
    }
    least = least_budget(rondo, "gnn train --overwrite", ranks=2, **flags)
    words = f"gnn train --overwrite --memory-budget {least}MiB"
    log = rondo.run([*after_shell("ulimit -f 60000", 2), *arguments(words, flags)]).stderr
    assert log.count("fewer rows are packed") == 1
    assert rondo.summary()["disk_packed_bytes"] > 0
    assert rondo.frozen("models") == model


@pytest.mark.parametrize("mode", ["packed", "scattered"])
def test_features_without_room_for_a_copy_are_read_from_the_graph_file(rondo, graphs, mode):
    flags = LARGE | {"graph": graphs / "large.h5", "precision": "fp32"}
    model = train(rondo, ranks=2, **flags)[2]
    flags |= ROOMY | {"disk_mode": mode}
    command = [*after_shell("ulimit -f 50000", 2), *arguments("gnn train --overwrite", flags)]
    assert "read from the graph file" in rondo.run(command).stderr
    assert rondo.frozen("models") == model


def test_a_graph_file_that_is_read_in_place_must_not_change(rondo, graphs):
    graph = shutil.copy(graphs / "large.h5", rondo.folder)
    flags = LARGE | ROOMY | {"graph": graph, "precision": "fp32", "max_steps": None}
    words = "gnn train --num-passes 1e6 --no-eval --disk-mode scattered"
    command = [*after_shell("ulimit -f 50000", 1), *arguments(words, flags)]
    with rondo.start_command(command) as job:
        job.wait_for_log("TRAIN")
        with open(graph, "r+b") as file:
            file.write(bytes(8))
        assert job.wait() == 1
        assert "large.h5: the file was changed while it was in use" in job.log()


@pytest.mark.parametrize(
    "graph, flags",
    [
        ("wide.h5", {"precision": "fp32", "threads": 2}),
        ("wide.h5", {"precision": "bf16", "threads": 2, "hidden": 128}),
        ("parts", {"precision": "fp32", "threads": 1, "ranks": 2, "ranks_per_host": 1}),
    ],
)
@measures_memory
def test_the_least_budget_for_wide_features_is_near_what_a_run_takes(rondo, graph, flags):
    rondo("gnn generate --nodes 9000 --edges 30000 --features 3000 --classes 3 --output wide.h5")
    rondo("gnn partition --graph wide.h5 --parts 2 --output parts")
    flags = {
        "graph": graph,
        "model": "sage",
        "fanouts": "3,3",
        "hidden": 16,
        "batch_size": 200,
        "max_steps": 6,
    } | flags
    least = least_budget(rondo, "gnn train", **flags)
    peak = train(rondo, memory_budget=f"{least}MiB", **flags)[1]["peak_rss_mib"]
    assert peak <= least <= peak + 200

    flags = {name: flags.get(name) for name in ["graph", "threads", "ranks_per_host"]} | {
        "ranks": flags.get("ranks", 1)
    }
    least = least_budget(rondo, "gnn test --model-path models", **flags)
    rondo(f"gnn test --model-path models --summary s.json --memory-budget {least}MiB", **flags)
    assert rondo.summary()["peak_rss_mib"] <= least <= rondo.summary()["peak_rss_mib"] + 200


def test_a_file_system_without_direct_reads(rondo, graphs):
    (rondo.folder / "ram").mkdir()
    private = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        'mount -t ramfs none ram && exec "$@"',
        "sh",
    ]
    if subprocess.run([*private, "true"], cwd=rondo.folder, check=False).returncode != 0:
        pytest.skip("cannot mount in a namespace")
    flags = SMALL_GRAPH | {"graph": graphs / "plain.h5", "num_passes": 1}
    model = train(rondo, **flags)[2]
    words = "gnn train --overwrite --scratch-dir ram --disk-budget 1M --disk-mode packed"
    log = rondo.run([*private, PROGRAM, *arguments(words, flags | ROOMY)]).stderr
    assert "has no direct I/O" in log
    assert rondo.frozen("models") == model


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--memory-budget 2GiBs", "is not a size"),
        ("--memory-budget=-1G", "is not a size"),
        ("--memory-budget nan", "is not a size"),
        ("--memory-budget 2", "the smallest that works"),
        ("--disk-mode packed", "without --memory-budget"),
        ("--memory-budget 1G --full-batch", "does not go with"),
    ],
)
def test_bad_flags(rondo, graphs, flags, cause):
    assert cause in only_error(rondo(f"gnn train {flags}", graph=graphs / "plain.h5", code=2))
