"""Graphs from several tables, the questions about them, and the formats of `gnn infer`."""

import csv
import gzip
import re

import numpy as np
import pytest
from graphs import Sample, write_rows
from harness import SMALL_GRAPH, arrays_of, metadata_of, only_error, table_of

ACCOUNTS = [
    ["account_id", "age", "is_fraud"],
    *([f"A{i}", 20 + 7 * i % 11, i % 2] for i in range(30)),
]
SHOPS = [["size", "shop_id"], *([i / 2, f"S{i}"] for i in range(5))]
PAYS = [[f"A{i % 30}", f"S{i % 4}"] for i in range(40)]
NODES = "--nodes account=a.csv shop=s.csv --label-column is_fraud"


@pytest.fixture
def write(rondo):
    def write(**tables):
        for name, rows in tables.items():
            write_rows(rondo.folder / f"{name}.csv", rows)

    write(a=ACCOUNTS, s=SHOPS, p=[["account_id", "shop_id"], *PAYS])
    return write


def imported(rondo, words):
    """Returns the types by name, and each relation's edges as pairs of the user's ids."""
    rondo(f"gnn import --output g.h5 {words}")
    arrays, graph = arrays_of(rondo.folder / "g.h5"), metadata_of(rondo.folder / "g.h5")["graph"]

    def id_of(kind, node):
        if f"nodes/{kind}/id_text" not in arrays:
            return str(node)
        begin, end = arrays[f"nodes/{kind}/id_offsets"][node : node + 2]
        return bytes(arrays[f"nodes/{kind}/id_text"][begin:end]).decode()

    relations = {}
    for number, relation in enumerate(graph["relations"]):
        source, target = relation["source"], relation["target"]
        counts = np.diff(arrays[f"edges/{number}/offsets"]).astype(int)
        ends = arrays[f"edges/{number}/sources"].tolist(), np.repeat(range(len(counts)), counts)
        name = f"{graph['types'][source]['name']}:{relation['name']}:"
        relations[name + graph["types"][target]["name"]] = {
            (id_of(source, u), id_of(target, v)) for u, v in zip(*ends, strict=True)
        }
    return {kind["name"]: kind for kind in graph["types"]}, relations


def refusal(rondo, words):
    return only_error(rondo(f"gnn import --output g.h5 {words}", code=2))


def pairs(rows):
    return {(str(u), str(v)) for u, v in rows}


def test_several_tables_make_a_heterograph(rondo, write):
    follows, uses = [["A1", "A2"], ["A3", "A1"]], [["A1", "D7"], ["A2", "D7"], ["A2", "D8"]]
    write_rows(rondo.folder / "logs/day=1/part-0.csv", [["account_id", "shop_id"], *PAYS[:9]])
    write_rows(rondo.folder / "day=2/part-0.csv", [["account_id", "shop_id"], *PAYS[9:20]])
    write(
        late=[["amount", "shop_id", "account_id"], *([1.5, v, u] for u, v in PAYS[20:])],
        f=[["follower", "followee"], *follows],
        u=[["account_id", "device_id"], *uses, ["nobody", "D9"]],
        t=[["shopId", "deviceId"], ["S0", "D8"], ["S1", "D1"]],
    )
    words = (
        f"{NODES} --edges account:pays:shop=logs/day=1,day=2 --edges account:pays:shop=late.csv "
        "account:follows:account=f.csv account:uses:device=u.csv,shop:uses:device=t.csv"
    )
    types, relations = imported(rondo, words)
    assert {name: kind["nodes"] for name, kind in types.items()} == {
        "account": 30,
        "device": 3,
        "shop": 5,
    }
    assert types["account"]["classes"] == ["0", "1"] and not types["shop"]["classes"]
    assert relations["account:pays:shop"] == pairs(PAYS)
    assert relations["shop:rev_pays:account"] == pairs((v, u) for u, v in PAYS)
    assert relations["account:follows:account"] == pairs(follows)
    assert relations["account:uses:device"] == pairs(uses)
    assert relations["device:rev_uses:shop"] == {("D8", "S0"), ("D1", "S1")}
    assert len(relations) == 8
    log = rondo(f"gnn import --output g.h5 {words}").stderr
    assert "late.csv: column 1 ('amount') is left out" in log


def test_a_listed_reverse_is_not_added_and_a_type_may_be_empty(rondo, write):
    write(
        r=[["shop_id", "account_id"], ["S4", "A0"]], c=[["card_id"]], h=[["account_id", "card_id"]]
    )
    types, relations = imported(
        rondo,
        f"{NODES} --nodes card=c.csv --edges account:pays:shop=p.csv shop:rev_pays:account=r.csv "
        "account:holds:card=h.csv",
    )
    assert relations["shop:rev_pays:account"] == {("S4", "A0")} and len(relations) == 4
    assert types["card"]["nodes"] == 0 and not relations["account:holds:card"]


def test_flags_apply_to_the_tables_that_have_their_columns(rondo, write):
    write(
        a=[["age", "who", "is_fraud"], *([age, name, label] for name, age, label in ACCOUNTS[1:])],
        s=[["code", "age", "label"], *([f"S{i}", i, f"shop {i}"] for i in range(5))],
        p=[["note", "at", "payer"], *(["x", v, u] for u, v in PAYS)],
        train=[["age", "account_id"], [1, "A3"], [2, "A4"]],
    )
    types, relations = imported(
        rondo,
        f"{NODES} --edges account:pays:shop=p.csv --id-column who --source-column payer "
        "--target-column pays=at --ignore-columns shop=age,note --train-nodes train.csv",
    )
    assert relations["account:pays:shop"] == pairs(PAYS)
    assert types["account"]["features"] > 0 and types["account"]["split_sizes"] == [2, 0, 0]
    assert types["shop"]["features"] == 0 and not types["shop"]["classes"]


@pytest.mark.parametrize(
    "words, message",
    [
        ("--ignore-columns colour", "there is no column 'colour' in a.csv or s.csv or p.csv"),
        ("--keep-columns shop=age", "s.csv:1: none of the 2 columns is 'age' (--keep-columns)"),
        ("--feature-columns shops=size", "no table has the name 'shops'"),
        ("--id-column account_id,age", "say which it is, as in --id-column account=account_id"),
        ("--source-column payer", "--source-column: there is no column 'payer' in p.csv"),
        ("--edges p.csv", "so this one needs one too: --edges SOURCE:RELATION:TARGET=p.csv"),
        ("--edges pays=p.csv", "'pays' is not SOURCE:RELATION:TARGET"),
        ("--edges account:likes:shops=p.csv", "'shops' and 'shop' would be two node types"),
        ("--nodes day=7", "7: there is no such file or folder, and no day=7 either"),
        ("--train-nodes /dev/null", "/dev/null: the file lists no node"),
        ("--nodes store=s.csv", "s.csv: no --edges has its type 'store'"),
    ],
)
def test_mistakes_in_flags(rondo, write, words, message):
    assert message in refusal(rondo, f"{NODES} --edges account:pays:shop=p.csv {words}")


def test_an_import_does_not_replace_a_named_table(rondo, write):
    result = rondo(f"gnn import {NODES} --edges account:pays:shop=p.csv --output p.csv", code=2)
    assert "would overwrite the input p.csv" in only_error(result)


def test_swapped_ends_are_a_question(rondo, write):
    write(p=[["source", "target"], *([v, u] for u, v in PAYS)])
    words = f"{NODES} --edges account:pays:shop=p.csv"
    error = refusal(rondo, words)
    assert "p.csv:2: column 1 ('source'): account 'S0' is not in a.csv" in error
    answer = error[error.index("--source-column") :]
    assert imported(rondo, f"{words} {answer}")[1]["account:pays:shop"] == pairs(PAYS)


@pytest.mark.parametrize(
    "header, row, message",
    [
        ("id,payer,payee", lambda i: [i % 9, i % 3, i % 4], "may be the id of the row itself"),
        ("ticket,payer,payee", lambda i: [i, i % 3, i % 4], "('ticket') never repeats a value"),
        ("payer_id,stars,payee_id", lambda i: [i % 3, i % 5, i % 4], "not named like an id"),
        ("payer,amount,payee", lambda i: [i % 3, i / 2, i % 4], "has the fraction '0.5'"),
        ("payer,day,shop_id", lambda i: [i % 3, i % 7, i % 4], "but the other is unclear"),
    ],
)
def test_first_columns_that_are_no_ends(rondo, write, header, row, message):
    write(p=[[header], *map(row, range(20))])
    assert message in refusal(rondo, "--edges account:pays:shop=p.csv")


def test_triples_are_not_read_as_pairs(rondo, write):
    write(t=[[f"e{i % 7}", f"r{i % 2}", f"e{i % 5}"] for i in range(20)])
    assert "have no id in common" in refusal(rondo, "--edges entity:link:entity=t.csv")


def test_a_first_column_that_is_no_id(rondo, write):
    write(p=[["number", "shop_id"], [1, "S0"], [2, "S0"]])
    words = "--nodes account=a.csv --edges account:pays:shop=p.csv"
    write(a=[["rank", "number"], [1, 2], [2, 1]])
    assert "pass --id-column account=rank or --id-column account=number" in refusal(rondo, words)
    write(a=[["", "age"], [1, 2], [2, 1]])
    assert "no column is called account_id or id" in refusal(rondo, words)


COUNTED = np.random.default_rng(0).integers(40, size=(200, 2))
SPARSE = COUNTED * 1009
APART = [[f"u{u}", f"i{v}"] for u, v in COUNTED]


@pytest.mark.parametrize(
    "header, rows",
    [
        ("follower_id,followee_id", COUNTED),
        ("citing_paper,cited_paper", COUNTED),
        ("userId1,userId2", COUNTED),
        ("user_id,friend_id", COUNTED),
        ("paper,cited_paper", COUNTED),
        ("u,v", COUNTED),
        ("winner,loser", SPARSE),
        ("buyer_id,seller_id", [[f"p{u}", f"p{v}"] for u, v in COUNTED]),
    ],
)
def test_ends_of_one_kind(rondo, write, header, rows):
    write(e=[[header], *rows])
    assert imported(rondo, "--edges e.csv --directed")[1] == {"node:edge:node": pairs(rows)}


@pytest.mark.parametrize(
    "header, rows, nodes",
    [
        ("user_id,item_id", COUNTED, ""),
        ("userid,itemid", APART, ""),
        ("from_user,to_item", COUNTED, ""),
        ("user,item,stars", [[u, v // 2, 5] for u, v in COUNTED], "--nodes n.csv"),
    ],
)
def test_ends_of_two_kinds_are_a_question(rondo, write, header, rows, nodes):
    write(e=[[header], *rows], n=[["id", "label"], *([i, i % 2] for i in range(40))])
    two, one = re.findall("`(.*?)`", refusal(rondo, f"--edges e.csv {nodes}"))
    edges = pairs(row[:2] for row in rows)
    assert imported(rondo, f"{two} --directed")[1] == {"user:edge:item": edges}
    assert imported(rondo, f"{one} --directed")[1] == {"node:edge:node": edges}


def test_a_role_beside_a_kind_needs_ids_that_agree(rondo, write):
    write(e=[["artist_id,follower_id"], *([u // 2, v] for u, v in COUNTED)])
    assert "`--edges artist:edge:follower=e.csv`" in refusal(rondo, "--edges e.csv")


@pytest.mark.parametrize("null", ["", "NULL", r"\N"])
def test_rows_without_an_id_need_a_flag(rondo, write, null):
    write(p=[["account_id", "coupon_id"], ["A1", "C1"], ["A2", null], ["A3", null]])
    words = "--nodes account=a.csv --edges account:uses:coupon=p.csv"
    error = refusal(rondo, words)
    assert "p.csv:3: " in error and "column 2 ('coupon_id')" in error
    relations = imported(rondo, words + " --skip-dangling-edges")[1]
    assert relations["coupon:rev_uses:account"] == {("C1", "A1")}


def labelled(write, cells):
    write(n=[["id", "label"], *enumerate(cells)], e=[["source", "target"], [0, 1]])
    return "--nodes n.csv --edges e.csv"


@pytest.mark.parametrize(
    "cells, flags, classes, labels",
    [
        (["True", "false", "TRUE", "<NA>"], "", ["0", "1"], [1, 0, 1, -1]),
        (["1.0", "0", "true", r"\N"], "", ["0", "1"], [1, 0, 1, -1]),
        (["true", "false", "partly"], "", ["false", "partly", "true"], [2, 0, 1]),
        (["2.0", "0.0", "-1.0"], "--missing-values=-1", ["0", "2"], [1, 0, -1]),
        (["a", "b", "Unknown", "unknown"], "--missing-values unknown", ["a", "b"], [0, 1, -1, -1]),
        (["a", "A", "0.5"], "--keep-columns label", ["0.5", "A", "a"], [2, 1, 0]),
        (['"(0, 1)"', "[1 0]"], "", ["0", "1"], [1, 0]),
        (['"[""a"",""b""]"', "['b']", "[]"], "", ["a", "b"], [[1, 1], [0, 1], [-1, -1]]),
    ],
)
def test_labels_in_any_spelling(rondo, write, cells, flags, classes, labels):
    assert imported(rondo, f"{labelled(write, cells)} {flags}")[0]["node"]["classes"] == classes
    stored = arrays_of(rondo.folder / "g.h5")["nodes/0/labels"]
    assert np.array_equal(stored, np.array(labels).astype(stored.dtype))


@pytest.mark.parametrize(
    "cells, message",
    [
        (["Spam", "ham", "spam"], "'spam' differs from 'Spam' only in letter case"),
        (["1", "1", "2.5"], "'2.5' is a fraction"),
        (["a", "unknown", "?"], "pass --missing-values='?,unknown' if it means none"),
    ],
)
def test_doubtful_labels(rondo, write, cells, message):
    error = refusal(rondo, labelled(write, cells))
    assert "n.csv:4: column 2 ('label'): the label" in error and message in error


def test_folders_with_several_graphs_are_named(rondo):
    folder = Sample().write_dgl(rondo.folder / "d")
    write_rows(folder / "nodes.csv", [["graph_id", "node_id"], [0, 0], [1, 0]])
    assert "nodes.csv:3: column 1 ('graph_id'): this DGL dataset has several" in refusal(rondo, "d")
    write_rows(rondo.folder / "tu/raw/MUTAG_graph_indicator.txt", [1, 2])
    assert "is a TU dataset" in refusal(rondo, "tu")


def test_infer_writes_the_format_that_is_named(rondo, write):
    write(a=[ACCOUNTS[0], *([name, age, 5 + 2 * label] for name, age, label in ACCOUNTS[1:])])
    imported(rondo, f"{NODES} --edges account:pays:shop=p.csv")
    rondo("gnn train --graph g.h5 --model rgcn --num-passes 1", **SMALL_GRAPH)
    write(some=[["note", "account_id"], ["x", "A9"], ["y", "A2"], ["z", "A9"]])
    infer = "gnn infer --graph g.h5 --model-path models --nodes some.csv --print"

    for kind, names in [
        ("predictions", ["prediction"]),
        ("probabilities", ["5", "7"]),
        ("embeddings", [f"embedding_{i}" for i in range(16)]),
    ]:
        ids, values = table_of(rondo(f"{infer} {kind}").stdout, header=kind == "probabilities")
        assert ids == ["A9", "A2", "A9"]
        rondo(f"{infer} {kind} --output out.csv.gz", ranks=2 if kind == "probabilities" else 1)
        with gzip.open(rondo.folder / "out.csv.gz", "rt") as file:
            header, *rows = csv.reader(file)
        assert header == ["id", *names] and [row[0] for row in rows] == ids
        assert np.allclose(np.array([row[1:] for row in rows], float), values, atol=1e-5)
        rondo(f"{infer} {kind} --output out.npy")
        assert np.allclose(np.load(rondo.folder / "out.npy").reshape(3, -1), values, atol=1e-5)
