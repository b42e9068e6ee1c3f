"""The partitioners, and training and inference on a graph that is partitioned over hosts."""

import re
import shutil
import sys

import h5py
import numpy as np
import pytest
from graphs import Sample, write_rows
from harness import (
    PROGRAM,
    SMALL_GRAPH,
    Rondo,
    after_shell,
    arguments,
    arrays_of,
    measures_memory,
    only_error,
    table_of,
)

METHODS = ["metis", "stream", "hash"]
FULL = {"full_batch": True, "fanouts": "all,all", "batch_size": None}
APART = {"ranks_per_host": 1}  # Each rank acts as a host of its own.


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    """Returns a folder with graphs NAME.h5, and their four-part partitions NAME-METHOD."""
    program = Rondo(tmp_path_factory.mktemp("partitions"))
    program("gnn generate --nodes 900 --edges 4000 --features 9 --classes 4 --output plain.h5")
    program("gnn generate --nodes 400 --edges 2000 --features 0 --classes 4 --output bare.h5")
    program("gnn generate --heterogeneous --output shop.h5")
    for name in ["plain", "bare", "shop"]:
        for method in METHODS:
            program(
                f"gnn partition --graph {name}.h5 --parts 4 --output {name}-{method}", method=method
            )
    return program.folder


def train(rondo, graph, **flags):
    defaults = SMALL_GRAPH | {"max_steps": 20, "overwrite": True, "threads": 1, "summary": "s.json"}
    rondo("gnn train", graph=graph, **defaults | flags)
    return rondo.summary()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("directed", [True, None])
def test_the_report_is_true_and_the_parts_hold_the_graph(rondo, method, directed):
    # The graph has twelve groups with few edges between them, some hubs and some isolated nodes.
    dice = np.random.default_rng(0)
    sources = dice.integers(2400, size=20_000)
    groups = np.where(dice.random(20_000) < 0.9, sources % 12, dice.integers(12, size=20_000))
    targets = groups + 12 * (200 * dice.random(20_000) ** 2).astype(int)
    (rondo.folder / "source").mkdir()
    np.save(rondo.folder / "source/edges", np.stack([sources, targets]))
    np.save(rondo.folder / "source/features", dice.random((2500, 3), np.float32))
    np.save(rondo.folder / "source/labels", np.arange(2500) % 2)
    rondo("gnn import source --output g.h5 --split 200,100,100", directed=directed)
    report = rondo("gnn partition --graph g.h5 --parts 3 --output p", method=method).stdout

    whole, part = (
        arrays_of(rondo.folder / "g.h5"),
        arrays_of(rondo.folder / "p/index.h5")["nodes/0/part"],
    )
    sources = whole["edges/0/sources"]
    owners = np.repeat(part, np.diff(whole["edges/0/offsets"]).astype(int))
    is_cut = part[sources] != owners
    assert f"cut: {is_cut.sum():,} of" in report
    assert f"halo: {len(set(zip(sources[is_cut], owners[is_cut], strict=True))):,} nodes" in report
    assert is_cut.mean() > 0.6 if method == "hash" else is_cut.mean() < 0.12
    loads = [np.bincount(of) for of in (part, owners, part[whole["nodes/0/split"] == 1])]
    printed = map(float, re.findall(r"\d\.\d{3}", report.splitlines()[-1]))
    assert list(printed) == pytest.approx([load.max() / load.mean() for load in loads], abs=1e-3)
    assert all(load.max() < 1.04 * load.mean() for load in loads)
    for number in range(3):
        stored = arrays_of(rondo.folder / f"p/part-{number}.h5")
        assert np.array_equal(stored["edges/0/sources"], sources[owners == number])
        assert np.array_equal(stored["nodes/0/features"], whole["nodes/0/features"][part == number])


@pytest.mark.parametrize(
    "name, model, layouts",
    [
        (
            "plain",
            {"model": "sage"},
            [
                ("metis", {"ranks": 2, "replication": 0} | APART),
                ("stream", {"ranks": 3, "cache_policy": "degree"} | APART),
                ("hash", {"ranks": 4, "cache_policy": "presample", "ranks_per_host": 2}),
                ("hash", {"ranks": 4, "replication": 0.5, "replicate_topology": True} | APART),
                ("stream", {"ranks": 3, "halo": 2, "ranks_per_host": 2}),
                ("metis", {"ranks": 2}),
            ],
        ),
        (
            "plain",
            {"model": "gat", "sampler": "labor", "attention_dropout": 0.2},
            [("stream", {"ranks": 4, "halo": 1} | APART)],
        ),
        (
            "bare",
            {"model": "gcn", "block_degrees": True, "batch_size": 3},
            [("hash", {"ranks": 3} | APART)],
        ),
        (
            "shop",
            {"model": "rgcn"},
            [
                ("metis", {"ranks": 4, "cache_policy": "oracle", "ranks_per_host": 2}),
                ("stream", {"ranks": 3} | APART),
            ],
        ),
        (
            "plain",
            FULL | {"model": "sage"},
            [
                ("metis", {"ranks": 2} | APART),
                ("hash", {"ranks": 4, "ranks_per_host": 2}),
                (None, {"ranks": 3}),
            ],
        ),
        (
            "plain",
            FULL | {"model": "gat", "attention_dropout": 0.2},
            [("stream", {"ranks": 3} | APART)],
        ),
        ("bare", FULL | {"model": "gcn", "input_dropout": 0.2}, [("stream", {"ranks": 4} | APART)]),
        ("shop", FULL | {"model": "rgcn", "residual": True}, [("metis", {"ranks": 3} | APART)]),
    ],
)
def test_no_exact_mode_changes_the_model(rondo, graphs, name, model, layouts):
    # The reference for a full batch is an ordinary one that is large enough.
    plain = {"full_batch": None, "batch_size": 10_000} if "full_batch" in model else {}
    expected = train(rondo, graphs / f"{name}.h5", **model | plain)
    for method, layout in layouts:
        summary = train(
            rondo, graphs / (f"{name}-{method}" if method else f"{name}.h5"), **model, **layout
        )
        assert summary["loss"] == pytest.approx(expected["loss"], abs=1e-4), layout
        assert summary["validation_accuracy"] == pytest.approx(
            expected["validation_accuracy"], abs=0.01
        )


def test_caches_and_halos_save_the_bytes_that_they_should(rondo, graphs):
    def moved(**flags):
        return train(rondo, graphs / "plain-metis", ranks=4, no_eval=True, **APART | flags)[
            "remote_feature_bytes"
        ]

    bare = moved(replication=0)
    oracle, inclusion = (moved(replication=0.3, cache_policy=name) for name in ["oracle", "vip"])
    assert 0 < oracle <= inclusion < 0.8 * bare
    assert moved(replication=0, halo=2) == moved(replication=3) == 0

    # Two ranks on a host pool their misses, so they fetch no more than a single rank does.
    two_hosts = {"no_eval": True, "replication": 0}
    pooled = train(rondo, graphs / "plain-hash", ranks=4, ranks_per_host=2, **two_hosts)
    single = train(rondo, graphs / "plain-hash", ranks=2, **two_hosts, **APART)
    assert pooled["remote_feature_bytes"] == single["remote_feature_bytes"] > 0

    flags = SMALL_GRAPH | {"graph": graphs / "plain-metis", "replication": 0.3}
    rows = rondo("gnn train --dry-run --model-output-dir new", **flags).stdout.splitlines()[2:-1]
    assert len(rows) == 4 and not (rondo.folder / "new").exists()
    assert 20 * sum(int(row.split()[-1]) for row in rows) == pytest.approx(inclusion, rel=0.25)


def test_approximate_modes_learn_and_move_less(rondo, graphs):
    flags = {"ranks": 2, "max_steps": 40, "learning_rate": 0.02} | APART
    graph = graphs / "plain-metis"
    exact = train(rondo, graph, **flags | FULL)
    delayed = train(rondo, graph, exchange="delayed", delay=4, **flags | FULL)
    apart = train(rondo, graph, exchange="none", **flags | FULL)
    assert (
        exact["remote_feature_bytes"] / 5
        > delayed["remote_feature_bytes"]
        > apart["remote_feature_bytes"]
        == 0
    )
    limited = train(rondo, graph, sampler="expansion-aware", **flags)
    assert limited["sent_bytes"] > 0
    for summary in [delayed, apart, limited]:
        assert summary["loss"] != exact["loss"]
        assert summary["validation_accuracy"] > exact["validation_accuracy"] - 0.08


@pytest.mark.parametrize(
    "mode",
    [{"precision": "bf16"}, FULL, FULL | {"exchange": "delayed", "delay": 3, "precision": "bf16"}],
)
def test_a_resume_is_exact_and_may_change_the_layout(rondo, graphs, mode):
    flags = mode | APART | {"ranks": 2, "resume": True, "overwrite": None}
    train(rondo, graphs / "plain-metis", max_steps=15, model_output_dir="whole", **flags)
    for steps in [7, 15]:
        train(rondo, graphs / "plain-metis", max_steps=steps, **flags)
    assert rondo.checkpoints()[-1].read_bytes() == rondo.checkpoints("whole")[-1].read_bytes()
    assert train(rondo, graphs / "plain-hash", max_steps=17, **flags | {"ranks": 3})["steps"] == 2
    assert train(rondo, graphs / "plain.h5", max_steps=18, **flags | {"ranks": 1})["steps"] == 1


def test_inference_over_a_partition_prints_the_same(rondo):
    nodes, edges = Sample().tables("n{}".format, ["cat", "dog", "red fox"].__getitem__)
    write_rows(rondo.folder / "nodes.csv", nodes)
    write_rows(rondo.folder / "edges.csv", edges)
    rondo("gnn import --edges edges.csv --nodes nodes.csv --directed --output g.h5")
    rondo("gnn partition --graph g.h5 --parts 5 --output p")
    train(rondo, "g.h5", model="gat", fanouts="3,3,3")
    words = "gnn infer --model-path models --print embeddings"
    for listed in [None, rondo.write("some.txt", ["n7\n", "n2\n", "n30\n"])]:
        ids, expected = table_of(rondo(words, graph="g.h5", nodes=listed).stdout)
        found = table_of(rondo(words, graph="p", nodes=listed, ranks=3, ranks_per_host=2).stdout)
        assert found[0] == ids and found[1] == pytest.approx(expected, abs=1e-5)
    tests = [
        rondo("gnn test --model-path models", graph=graph, ranks=2, **APART).stdout
        for graph in ["g.h5", "p"]
    ]
    assert tests[0] == tests[1]


def test_a_host_needs_only_its_own_files(rondo, graphs):
    for rank in range(2):
        (rondo.folder / f"{rank}/p").mkdir(parents=True)
        for name in ["index", f"part-{2 * rank}", f"part-{2 * rank + 1}"]:
            shutil.copy(graphs / f"plain-stream/{name}.h5", rondo.folder / f"{rank}/p")
    words = arguments("gnn train --graph p --max-steps 3", SMALL_GRAPH | APART)
    assert "4 parts on 2 hosts" in rondo.run([*after_shell("cd $RANK", 2), *words]).stderr


def test_bad_partitions_are_refused_by_name(rondo, graphs):
    def error(graph="p", ranks=2):
        return only_error(rondo("gnn train", graph=graph, ranks=ranks, code=2, **APART))

    shutil.copytree(graphs / "plain-metis", rondo.folder / "p")
    part = rondo.folder / "p/part-3.h5"
    assert "p: has 4 parts, too few for 5 ranks" in error(ranks=5)
    assert "name its folder" in error("p/part-0.h5", 1)
    with h5py.File(part, "r+") as file:
        file["edges/0/sources"][5] += 1
    assert "p/part-3.h5: the file is damaged" in error()
    shutil.copy(graphs / "plain-hash/part-3.h5", part)
    assert "p/part-3.h5: is not from the same partition" in error()
    shutil.copy(graphs / "plain-metis/part-1.h5", part)
    assert "p/part-3.h5: holds part 1, not part 3" in error(ranks=1)
    part.unlink()
    assert "p/part-3.h5: cannot open" in error()
    (rondo.folder / "p/index.h5").unlink()
    assert "no index.h5" in error(ranks=1)
    assert not (rondo.folder / "models").exists()


def test_partitioning_replaces_nothing_unasked(rondo, graphs):
    words = f"gnn partition --graph {graphs}/bare.h5 --output p"
    rondo(words, parts=400, method="metis")
    assert "pass --overwrite" in only_error(rondo(words, parts=2, code=2))
    assert "too few for 401 parts" in only_error(rondo(words, parts=401, overwrite=True, code=2))
    rondo(words, parts=1, overwrite=True)
    assert sorted(path.name for path in (rondo.folder / "p").iterdir()) == ["index.h5", "part-0.h5"]
    shutil.copy(graphs / "bare.h5", rondo.folder / "p/index.h5")
    assert "not a file of a partition" in only_error(rondo(words, parts=2, overwrite=True, code=2))
    (rondo.folder / "p/index.h5").unlink()
    (rondo.folder / "p/part-7.h5").write_text("mine")
    assert "part-7.h5: exists" in only_error(rondo(words, parts=2, overwrite=True, code=2))


@pytest.mark.parametrize(
    "words, cause",
    [
        ("plain.h5 --replication 0.2", "not partitioned"),
        ("plain-hash --full-batch --batch-size 9", "--batch-size has no effect"),
        ("plain-hash --full-batch --fanouts 5,5", "takes all neighbours"),
        ("plain-hash --exchange none", "without --full-batch"),
        ("plain-hash --model sage --halo 4", "further than"),
    ],
)
def test_flags_that_do_not_apply_are_errors(rondo, graphs, words, cause):
    assert cause in only_error(rondo(f"gnn train --graph {graphs}/{words}", code=2))


@measures_memory
def test_many_parts_take_little_memory_and_few_descriptors(rondo, graphs):
    measured = (
        "import resource, subprocess, sys;"
        "resource.setrlimit(resource.RLIMIT_NOFILE, (400, 400));"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    flags = {"graph": graphs / "plain.h5", "parts": 700, "method": "hash", "output": "parts"}
    command = [sys.executable, "-c", measured, PROGRAM, *arguments("gnn partition", flags)]
    assert int(rondo.run(command).stdout) < 200 * 1024

    parts = arrays_of(rondo.folder / "parts/index.h5")["nodes/0/part"]
    features = arrays_of(graphs / "plain.h5")["nodes/0/features"]
    for part in [0, 127, 128, 300, 699]:
        stored = arrays_of(rondo.folder / f"parts/part-{part}.h5")["nodes/0/features"]
        assert np.array_equal(stored, features[parts == part])
