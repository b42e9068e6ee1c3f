"""One small graph, written in each layout that Rondo imports."""

import gzip

import numpy as np

SPLITS = ["train", "valid", "test"]


def write_rows(path, rows, separator=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = "".join(separator.join(map(str, np.atleast_1d(row))) + "\n" for row in rows)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


class Sample:
    """A graph whose edges stay within a class. Node 0 is isolated, and the last has no label."""

    def __init__(self, nodes=60):
        random = np.random.default_rng(0)
        self.count = nodes
        self.labels = np.append(np.arange(nodes - 1) % 3, np.nan)
        self.features = random.normal(size=(nodes, 4)).round(2)
        self.features[np.arange(nodes), np.arange(nodes) % 3] += 1
        sources = random.integers(3, nodes - 3, 4 * nodes)
        targets = random.integers(1, nodes // 3 - 1, 4 * nodes) * 3 + sources % 3
        self.edges = np.unique(np.stack([sources, targets], 1), axis=0)
        self.splits = dict(zip(SPLITS, np.split(np.arange(nodes - 1), [30, 45]), strict=True))

    def write_numpy(self, folder, **changes):
        folder.mkdir(exist_ok=True)
        arrays = {"edges": self.edges.T.copy(), "features": self.features, "labels": self.labels}
        for name, array in (arrays | self.splits | changes).items():
            np.save(folder / name, array)
        return folder

    def write_ogb_splits(self, folder):
        for name, nodes in self.splits.items():
            write_rows(folder / f"{name}.csv.gz", nodes)

    def write_ogb_text(self, folder):
        files = {"edge": self.edges, "node-feat": self.features, "node-label": self.labels}
        files |= {"num-node-list": [self.count], "num-edge-list": [len(self.edges)]}
        for name, rows in files.items():
            write_rows(folder / f"raw/{name}.csv.gz", rows)
        self.write_ogb_splits(folder / "split/any")
        return folder

    def write_ogb_binary(self, folder):
        self.write_ogb_splits(folder / "split/any")
        (folder / "raw").mkdir()
        counts = {"num_nodes_list": [self.count], "num_edges_list": [len(self.edges)]}
        arrays = {"edge_index": self.edges.T, "node_feat": self.features, **counts}
        np.savez_compressed(folder / "raw/data.npz", **arrays)
        np.savez(folder / "raw/node-label.npz", node_label=self.labels[:, None])
        return folder

    def write_ogb_typed_text(self, folder):
        raw = folder / "raw"
        write_rows(raw / "num-node-dict.csv.gz", [["node", "tag"], [self.count, 2]])
        write_rows(
            raw / "triplet-type-list.csv.gz", [["node", "to", "node"], ["tag", "of", "node"]]
        )
        for name, edges in [("node___to___node", self.edges), ("tag___of___node", [])]:
            write_rows(raw / "relations" / name / "edge.csv.gz", edges)
            write_rows(raw / "relations" / name / "num-edge-list.csv.gz", [len(edges)])
        write_rows(raw / "node-feat/node/node-feat.csv.gz", self.features)
        write_rows(raw / "node-label/node/node-label.csv.gz", self.labels)
        self.write_ogb_splits(folder / "split/any/node")
        return folder

    def write_ogb_typed_binary(self, folder):
        self.write_ogb_splits(folder / "split/any/node")
        (raw := folder / "raw").mkdir()
        edges = {"node___to___node": self.edges.T, "tag___of___node": np.zeros((2, 0), int)}
        np.savez(raw / "num_nodes_dict.npz", tag=[2], node=[self.count])
        np.savez(raw / "edge_index_dict.npz", **edges)
        np.savez(raw / "num_edges_dict.npz", **{key: [e.shape[1]] for key, e in edges.items()})
        np.savez(raw / "node_feat.npz", node=self.features)
        np.savez(raw / "node-label.npz", node=self.labels)
        return folder

    def label_of(self, node):
        return "" if np.isnan(self.labels[node]) else self.labels[node]

    def write_dgl(self, folder):
        rows = [["", "node_id", "label", "train_mask", "val_mask", "test_mask", "feat", "feat_x"]]
        for node in range(self.count):
            masks = [node in self.splits[name] for name in SPLITS]
            vector = f'"{self.features[node].tolist()}"'
            rows.append([node, node, self.label_of(node), *masks, vector, ""])
        write_rows(folder / "nodes.csv", rows)
        write_rows(folder / "edges.csv", [["src_id", "dst_id"], *self.edges])
        meta = "node_data:\n- file_name: nodes.csv\nedge_data:\n- file_name: edges.csv\n"
        (folder / "meta.yaml").write_text(meta)
        return folder

    def tables(self, id_of=str, label_of=str):
        """The rows of a node table and an edge table, with headers."""
        split_of = {node: name for name, nodes in self.splits.items() for node in nodes}
        nodes = [["id", "label", "split", "a", "b", "c", "d"]]
        for node, row in enumerate(self.features):
            label = "" if self.label_of(node) == "" else label_of(int(self.labels[node]))
            nodes.append([id_of(node), label, split_of.get(node, ""), *row])
        return nodes, [["one", "other"], *([id_of(u), id_of(v)] for u, v in self.edges)]

    def write_linqs(self, folder, name):
        rows = [[f"p{node}", *row, "ABC"[node % 3]] for node, row in enumerate(self.features)]
        write_rows(folder / f"{name}.content", rows, "\t")
        write_rows(folder / f"{name}.cites", [[f"p{v}", f"p{u}"] for u, v in self.edges], "\t")
        return folder
