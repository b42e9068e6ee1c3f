import numpy as np
import pytest
from graphs import SPLITS, Sample, write_rows
from harness import arrays_of, metadata_of, only_error

SAMPLE = Sample()


def imported(rondo, source="", **flags):
    """Keeps the edges as they are listed, unless `directed` is None."""
    report = rondo(f"gnn import {source} --output g.h5", **{"directed": True} | flags).stdout
    return arrays_of(rondo.folder / "g.h5"), report


def edges_of(arrays, relation=0):
    counts = np.diff(arrays[f"edges/{relation}/offsets"]).astype(int)
    targets = np.repeat(np.arange(len(counts)), counts)
    return sorted(zip(arrays[f"edges/{relation}/sources"].tolist(), targets.tolist(), strict=True))


def assert_is_the_sample(arrays):
    assert edges_of(arrays) == list(map(tuple, SAMPLE.edges))
    assert np.array_equal(arrays["nodes/0/features"], SAMPLE.features.astype(np.float32))
    assert arrays["nodes/0/labels"].tolist() == [*SAMPLE.labels[:-1], 2**32 - 1]
    assert arrays["nodes/0/split"].tolist() == [1] * 30 + [2] * 15 + [3] * 14 + [0]


def tables(rondo, nodes, edges, separator=","):
    write_rows(rondo.folder / "nodes.csv", nodes, separator)
    write_rows(rondo.folder / "edges.csv", edges, separator)
    return {"nodes": "nodes.csv", "edges": "edges.csv"}


def refusal(rondo, source="", **flags):
    error = only_error(rondo(f"gnn import {source} --output g.h5", code=2, **flags))
    assert not list(rondo.folder.glob("g.h5*")) and not list(rondo.folder.glob("rondo-scratch*"))
    return error


@pytest.mark.parametrize(
    "layout", ["numpy", "ogb_text", "ogb_binary", "ogb_typed_text", "ogb_typed_binary", "dgl"]
)
def test_each_layout_gives_the_same_graph(rondo, layout):
    arrays, report = imported(rondo, getattr(SAMPLE, f"write_{layout}")(rondo.folder / "source"))
    assert_is_the_sample(arrays)
    assert "4 features, 3 classes; 30 train, 15 valid, 14 test" in report


def test_numpy_arrays_in_any_order_and_type(rondo):
    masks = {name: np.isin(np.arange(60), SAMPLE.splits[name]) for name in SPLITS}
    labels = np.nan_to_num(SAMPLE.labels, nan=-1).astype(">i2")
    one_hot = np.where(labels[:, None] < 0, np.nan, np.eye(3)[labels]).astype(np.float16)
    for changes in [
        {"edges": SAMPLE.edges.astype(np.uint8), "labels": labels, **masks},
        {"edges": SAMPLE.edges.T, "features": np.asfortranarray(SAMPLE.features)},
        {"edges": np.asfortranarray(SAMPLE.edges), "labels": one_hot},
    ]:
        assert_is_the_sample(imported(rondo, SAMPLE.write_numpy(rondo.folder / "s", **changes))[0])


@pytest.mark.parametrize(
    "form", ["plain", "semicolons", "spaces", "title", "crlf", "no header", "by name", "floats"]
)
def test_tables_as_people_save_them(rondo, form):
    nodes, edges = SAMPLE.tables()
    separator, flags = ",", {}
    if form == "semicolons":
        nodes, separator = [[str(cell).replace(".", ",") for cell in row] for row in nodes], ";"
    elif form == "spaces":
        separator = " , "
    elif form == "title":
        nodes = [["My nodes", *[""] * 6], [], [cell.upper() for cell in nodes[0]], *nodes[1:]]
        edges = [["# a comment"], ["My edges"], *edges]
    elif form == "crlf":
        nodes, edges = ([[*row[:-1], f"{row[-1]}\r"] for row in rows] for rows in (nodes, edges))
    elif form == "no header":
        nodes, edges, flags = nodes[1:], edges[1:], {"label_column": 2, "split_column": 3}
    elif form == "by name":
        edges = [["weight", "Target", "Source"], *([0.5, v, u] for u, v in edges[1:])]
    elif form == "floats":
        nodes = SAMPLE.tables(label_of=float)[0]
        edges = SAMPLE.tables(id_of=float)[1]
    assert_is_the_sample(imported(rondo, **tables(rondo, nodes, edges, separator), **flags)[0])


def test_the_report_counts_what_is_odd(rondo):
    nodes = [["id", "label"], *([name, name in "ab"] for name in "abcde")]
    edges = ["ab", "ab", "ba", "cc", "cd", "ax"]
    flags = tables(rondo, nodes, map(list, edges))
    arrays, report = imported(rondo, directed=None, **flags)
    assert edges_of(arrays) == [(0, 1), (0, 1), (1, 0), (1, 0), (2, 2), (2, 3), (3, 2)]
    merged, _ = imported(rondo, directed=None, weight_column="none", **flags)
    assert edges_of(merged) == [(0, 1), (1, 0), (2, 2), (2, 3), (3, 2)]
    for words in ["5 nodes, 1 isolated", "1 pair in", "1 self-loop", "1 duplicate", "1 dangling"]:
        assert words in report
    assert edges_of(imported(rondo, directed=None, undirected=True, **flags)[0]) == edges_of(arrays)
    assert edges_of(imported(rondo, keep_duplicates=True, **flags)[0]).count((0, 1)) == 2


def test_an_edge_list_alone_and_a_linqs_folder(rondo):
    rondo.write("list.txt", ["# Nodes: 3\r\n", "70\t9\r\n", "9 500\r\n", "500\t70\r\n"])
    arrays, _ = imported(rondo, "list.txt")
    assert bytes(arrays["nodes/0/id_text"]) == b"709500"
    assert edges_of(arrays) == [(0, 1), (1, 2), (2, 0)]
    arrays, report = imported(rondo, SAMPLE.write_linqs(rondo.folder / "s", "x"), split="9,8,7")
    assert edges_of(arrays) == list(map(tuple, SAMPLE.edges)) and "9 train, 8 valid" in report


def test_several_labels_in_a_cell_or_in_columns(rondo):
    nodes = [["id", "label", "p", "q"], ["a", "q|p", 1, 1], ["b", "q", 0, 1], ["c", "", "", ""]]
    flags = tables(rondo, nodes, [["a", "b"]])
    for more in [
        {"label_separator": "|", "ignore_columns": "p,q"},
        {"label_column": "p,q", "ignore_columns": "label"},
    ]:
        arrays, _ = imported(rondo, **flags, **more)
        assert arrays["nodes/0/labels"].tolist() == [[1, 1], [0, 1], [255, 255]]
        assert metadata_of(rondo.folder / "g.h5")["graph"]["types"][0]["classes"] == ["p", "q"]


def test_rows_that_look_like_comments_or_blanks_are_rows(rondo):
    nodes = [["id", "label"], ["##ing", "a"], ["# 1", "b"], ["# a remark"], ["c", "a"]]
    edges = [["8", "9"], ["##ing", "c"], ["# 1", "c"]]
    arrays, report = imported(rondo, **tables(rondo, nodes, edges))
    assert edges_of(arrays) == [(0, 2), (1, 2)] and "1 dangling" in report

    source = SAMPLE.write_ogb_text(rondo.folder / "s")
    write_rows(source / "raw/node-label.csv.gz", [*SAMPLE.labels[:-1], '""'])
    assert_is_the_sample(imported(rondo, source)[0])


def test_labels_do_not_leak_and_lists_replace_the_split(rondo):
    nodes, edges = SAMPLE.tables(label_of=lambda c: f"\"['x', '{c}']\"")
    np.savetxt(rondo.folder / "reals.txt", SAMPLE.edges)
    flags = tables(rondo, nodes, edges) | {"edges": "reals.txt"}
    arrays, report = imported(
        rondo, label_separator=",", train_nodes=rondo.write("t", ["5\n"]), **flags
    )
    assert arrays["nodes/0/labels"][1].tolist() == [0, 1, 0, 1] and "1 train, 0 valid" in report
    assert edges_of(arrays) == list(map(tuple, SAMPLE.edges))
    assert (
        "4 features"
        in imported(rondo, label_column="none", train_nodes=rondo.write("t", []), **flags)[1]
    )
    (rondo.folder / "g.h5").unlink()
    assert "is the id" in refusal(rondo, label_column="id", **flags)


def with_value(array, place, value):
    changed = array.astype(float)
    changed[place] = value
    return changed


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"edges": with_value(SAMPLE.edges, (7, 1), 60)}, "edges.npy: row 7: id 60 is out of"),
        ({"edges": with_value(SAMPLE.edges.T, (0, 7), -1)}, "edges.npy: column 7: id -1 is out"),
        ({"features": with_value(SAMPLE.features, (5, 2), np.inf)}, "row 5: feature 2 of node 5"),
        ({"features": np.array([[1], [2, 3]], object)}, "features.npy: is a pickle"),
        ({"labels": SAMPLE.labels[:50]}, "labels.npy: has 50 rows, but the graph has 60"),
        ({"labels": SAMPLE.labels * 1e39}, "labels.npy: row 1: the label 1e+39 is too large"),
        ({"labels": np.tile([1, -1], (60, 1))}, "row 0: of several labels, each must be 0 or 1"),
        ({"train": [3, 59]}, "train.npy: row 1: training node 59 has no label"),
        ({"test": [50, 3]}, "test.npy: row 1: node 3 is in both the train and the test"),
    ],
)
def test_bad_arrays(rondo, changes, message):
    assert message in refusal(rondo, SAMPLE.write_numpy(rondo.folder / "s", **changes))


@pytest.mark.parametrize(
    "row, message",
    [
        (["7", 1, "", 1, 2, 3], "the row has 6 cells, but the others have 7"),
        (["7", 1, "", 1, "two", 3, 4], "column 5 ('b'): 'two' is not a number"),
        (["7", "", "train", 1, 2, 3, 4], "training node '7' has no label"),
        (["3", 1, "", 1, 2, 3, 4], "column 1 ('id'): node '3' is listed twice"),
    ],
)
def test_bad_tables(rondo, row, message):
    nodes, edges = SAMPLE.tables()
    nodes[8] = row
    assert f"nodes.csv:9: {message}" in refusal(rondo, **tables(rondo, nodes, edges))


@pytest.mark.parametrize(
    "layout, name",
    [("numpy", "features.npy"), ("ogb_text", "raw/edge.csv.gz"), ("ogb_binary", "raw/data.npz")],
)
def test_truncated_files(rondo, layout, name):
    path = getattr(SAMPLE, f"write_{layout}")(rondo.folder / "s") / name
    path.write_bytes(path.read_bytes()[:-30])
    error = refusal(rondo, "s")
    assert name in error and "truncated" in error


def test_a_size_in_a_header_is_not_trusted(rondo):
    path = SAMPLE.write_numpy(rondo.folder / "s") / "features.npy"
    path.write_bytes(path.read_bytes().replace(b"(60, 4), }" + b" " * 10, b"(600000000000, 4), }"))
    assert "truncated" in refusal(rondo, "s")


def test_an_edge_list_has_one_node_for_each_number(rondo):
    rows = ["source,target\n", "99999,1e+05\n", "100000,5.0\n", "5,1.2e+07\n"]
    assert "4 nodes" in imported(rondo, edges=rondo.write("e.csv", rows))[1]
    for cell in ["NA", "1.23E+11"]:
        rondo.write("e.csv", [*rows, f"5,{cell}\n"])
        error = only_error(rondo("gnn import --edges e.csv --output g.h5", code=2))
        assert f"e.csv:5: '{cell}'" in error
    rondo.write("e.csv", ["source,target\n", "NA,ZA\n", "ZA,BW\n"])
    assert "3 nodes" in imported(rondo, edges="e.csv")[1]


def test_an_import_does_not_replace_its_table(rondo):
    flags = tables(rondo, *SAMPLE.tables())
    before = (rondo.folder / "edges.csv").read_bytes()
    assert "the input" in only_error(rondo("gnn import --output edges.csv", code=2, **flags))
    assert (rondo.folder / "edges.csv").read_bytes() == before


@pytest.mark.parametrize(
    "layout, name, message",
    [
        ("ogb_typed_text", "raw/relations/tag___on___node/edge.csv.gz", "would be left out"),
        ("ogb_typed_text", "raw/node-feat/Tag/node-feat.csv.gz", "would be left out"),
        ("ogb_typed_text", "split/any/paper/test.csv.gz", "would be left out"),
        ("ogb_text", "split/any/val.csv", "would be left out"),
        ("ogb_text", "raw/edge.csv", "lies beside edge.csv.gz"),
        ("numpy", "val.npy", "both valid.npy and val.npy"),
    ],
)
def test_no_part_of_a_folders_graph_is_passed_over(rondo, layout, name, message):
    write_rows(getattr(SAMPLE, f"write_{layout}")(rondo.folder / "s") / name, [[0, 1]])
    error = refusal(rondo, "s")
    assert message in error and name.split("/")[-1] in error


def test_no_array_or_key_is_passed_over(rondo):
    source = SAMPLE.write_ogb_typed_binary(rondo.folder / "s")
    np.savez(source / "raw/node_feat.npz", nodes=SAMPLE.features)
    assert "node_feat.npz: its array 'nodes' would be left out" in refusal(rondo, "s")
    meta = SAMPLE.write_dgl(rondo.folder / "d") / "meta.yaml"
    meta.write_text(meta.read_text() + "edge_data:\n- file_name: more.csv\n")
    assert "meta.yaml:5: the key 'edge_data' is given twice" in refusal(rondo, "d")


@pytest.mark.parametrize(
    "layout, name",
    [("ogb_text", "raw/node_year.csv.gz"), ("dgl", "more.csv"), ("numpy", "features.npz")],
)
def test_extra_files_are_named(rondo, layout, name):
    source = getattr(SAMPLE, f"write_{layout}")(rondo.folder / "s")
    assert "warning" not in rondo("gnn import s --output g.h5").stderr
    write_rows(source / name, [1])
    assert f"{name} is not read" in rondo("gnn import s --output g.h5").stderr


def test_empty_rows_and_unused_columns_are_named(rondo):
    nodes, edges = SAMPLE.tables()
    edges = [["source", "target", "price"], *([*edge, 2] for edge in edges[1:]), [""] * 3]
    flags = tables(rondo, [*nodes[:9], [""] * 7, *nodes[9:], [""] * 7], edges)
    log = rondo("gnn import --output g.h5", **flags).stderr
    assert "nodes.csv: passed over 2 rows" in log and "edges.csv: passed over 1 row" in log
    assert "column 3 ('price') is left out" in log
    (rondo.folder / "g.h5").unlink()
    listed = rondo.write("list.txt", ["1\n", '""\n', "2\n"])
    assert "list.txt:2: the id is empty" in refusal(rondo, train_nodes=listed, **flags)


def test_many_dangling_edges_need_a_flag(rondo):
    nodes, edges = SAMPLE.tables()
    flags = tables(rondo, nodes[:50], edges)
    assert "more than 5%" in refusal(rondo, **flags)
    arrays, _ = imported(rondo, skip_dangling_edges=True, **flags)
    assert edges_of(arrays) == [(u, v) for u, v in SAMPLE.edges if max(u, v) < 49]


@pytest.mark.parametrize(
    "names, flag, dropping, keeping",
    [
        (["0", "1", "-1"], "missing_values", "-1", "nan"),
        (["a", "b", "N/A"], "missing_values", "N/A", "nan"),
        (["a", "b", "a|b"], "label_separator", "|", ";"),
    ],
)
def test_a_doubtful_class_is_asked_about(rondo, names, flag, dropping, keeping):
    nodes, edges = SAMPLE.tables(label_of=names.__getitem__)
    flags = tables(rondo, nodes, edges) | {"split": "0.6,0.2,0.2"}
    assert f"the label '{names[2]}' may be" in refusal(rondo, **flags)
    assert "2 classes" in imported(rondo, **flags, **{flag: dropping})[1]
    assert "3 classes" in imported(rondo, **flags, **{flag: keeping})[1]
