"""`gnn analyze` gives what NetworkX gives, in memory and from disk."""

import re

import networkx as nx
import numpy as np
import pytest
from graph_tasks import read_csv
from graphs import write_rows
from harness import Rondo, arrays_of, measures_memory, only_error

ANALYSES = ["pagerank", "components", "bfs", "triangles", "cores"]


def check(analysis, values, graph, source):
    """Compares each node's value with that in a weighted, directed graph."""
    simple = nx.Graph(graph)
    simple.remove_edges_from(list(nx.selfloop_edges(simple)))
    if analysis == "pagerank":
        ranks = {node: float(value) for node, value in values.items()}
        assert ranks == pytest.approx(nx.pagerank(graph, tol=1e-12, max_iter=500), abs=2e-6)
    elif analysis == "components":
        groups = [set() for _ in set(values.values())]
        for node, value in values.items():
            groups[int(value)].add(node)
        assert set(map(frozenset, groups)) == set(map(frozenset, nx.connected_components(simple)))
        assert sorted(groups, key=len, reverse=True) == groups
    else:
        expected = {"triangles": nx.triangles, "cores": nx.core_number}.get(
            analysis, lambda _: nx.shortest_path_length(graph, source)
        )(simple)
        assert {node: int(value) for node, value in values.items() if value} == expected


@pytest.mark.parametrize("analysis", ANALYSES)
@pytest.mark.parametrize("form", ["undirected", "directed", "typed"])
def test_results_equal_networkx(rondo, analysis, form):
    random = np.random.default_rng(0)
    pairs = (600 * random.random((1300, 2)) ** 2).astype(int)
    rows = [
        [f"n{u}", f"n{v}", random.integers(1, 9) / 4] for u, v in [*pairs, *pairs[:50], (700, 701)]
    ]
    if form != "directed":
        rows = [[*sorted(row[:2]), row[2]] for row in rows]
    write_rows(rondo.folder / "edges.csv", [["source", "target", "weight"], *rows])
    kinds = ("a", "b") if form == "typed" else ("node", "node")
    graph = nx.DiGraph()
    for u, v, weight in rows:
        ends = (kinds[0], u), (kinds[1], v)
        for one, other in {ends, ends if form == "directed" else ends[::-1]}:
            graph.add_edge(
                one, other, weight=weight + graph.get_edge_data(one, other, {"weight": 0})["weight"]
            )
    edges = f"{kinds[0]}:to:{kinds[1]}=edges.csv"
    rondo("gnn import --output graph.h5", edges=edges, directed=form == "directed" or None)
    flags = {"source": "n1", "source_type": kinds[0]} if analysis == "bfs" else {}
    rondo(f"gnn analyze {analysis} --graph graph.h5 --output out.csv --threads 3", **flags)
    written = read_csv(rondo.folder / "out.csv")
    values = {(row.get("type", "node"), row["id"]): [*row.values()][-1] for row in written}
    check(analysis, values, graph, (kinds[0], "n1"))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    program = Rondo(tmp_path_factory.mktemp("large"))
    program("gnn generate --nodes 100000 --edges 1500000 --features 0 --output graph.h5")
    return program


@measures_memory
@pytest.mark.parametrize("analysis", ANALYSES)
def test_neither_the_disk_nor_the_threads_change_a_result(large, analysis):
    words = f"gnn analyze {analysis} --graph graph.h5" + " --source 7" * (analysis == "bfs")
    large(words, output="memory.npy", threads=1)
    least = re.search(r"(\d+) ?MiB\D*$", only_error(large(words, memory_budget="1MiB", code=2)))[1]
    log = large(words, output="disk.npy", memory_budget=f"{least}MiB", threads=2).stderr
    assert "the edges stay on disk" in log
    values = np.load(large.folder / "memory.npy")
    assert np.array_equal(values, np.load(large.folder / "disk.npy"), equal_nan=True)
    assert values.shape[0] == 100_000


def test_a_result_joins_a_node_table_as_a_feature(rondo):
    rondo.write("edges.csv", ["source,target\n", "a,b\n", "b,c\n", "c,a\n", "c,d\n"])
    rondo.write("nodes.csv", ["note;id;label\n", "x, y;d;0\n", ";c;1\n", "z;b;1\n", "z;a;0\n"])
    rondo("gnn import --edges edges.csv --output graph.h5")
    rondo("gnn analyze cores --graph graph.h5 --nodes nodes.csv --output more.csv")
    expected = 'note,id,label,core\n"x, y",d,0,1\n,c,1,2\nz,b,1,2\nz,a,0,2\n'
    assert (rondo.folder / "more.csv").read_text() == expected
    rondo("gnn import --edges edges.csv --nodes more.csv --feature-columns core --output graph.h5")
    assert arrays_of(rondo.folder / "graph.h5")["nodes/0/features"].ravel().tolist() == [1, 2, 2, 2]
    assert "no node 'e'" in only_error(rondo("gnn analyze bfs --graph graph.h5 --source e", code=2))
