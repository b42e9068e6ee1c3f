"""Computes the features that a Rondo graph model gets from a graph file, with NumPy and h5py.

    python graph_features.py infer_model/model.h5 graph.h5 features.npz

The output has a float32 array [nodes, features] for each node type with features, under the type's
name. docs/formats.md defines the encodings. Of the many spellings that Rondo reads, this script
knows ISO 8601 times, and lists whose items hold no separator or quote.
"""

import json
import re
import string
import sys
from datetime import UTC, datetime
from typing import Any

import h5py
import numpy as np

Json = dict[str, Any]
MISSING = {"", *r"na n/a #n/a <na> nan -nan nat null (null) #null! nil none \n ? -".split()}
NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")
BOOLEANS = dict.fromkeys(["true", "t", "yes", "y"], 1) | dict.fromkeys(["false", "f", "no", "n"], 0)


def read_columns(file: h5py.File, array: str, features: int) -> list[Json]:
    """Without the array, a type's features are one matrix that stays as it is."""
    if array in file:
        return list(json.loads(file[array][()].tobytes()))
    return [{"name": "", "kind": "numbers", "width": features, "size": features}] * (features > 0)


def read_matrix(group: h5py.Group, nodes: int, width: int) -> np.ndarray:
    if "features" in group:
        return group["features"][()]
    matrix = np.zeros((nodes, width), np.float32)
    if "feature_counts" in group:
        rows = np.repeat(np.arange(nodes), group["feature_counts"][()])
        matrix[rows, group["feature_indices"][()]] = group["feature_values"][()]
    return matrix


class Cells:
    """One stored column. A cell is its text if it has any, and otherwise its row of `numbers`."""

    def __init__(self, numbers: np.ndarray, texts: list[str] | None = None):
        self.numbers, self.texts = numbers, texts or []

    def spelled(self) -> list[str]:
        def spell(row: np.ndarray) -> str:
            items = [str(x).removesuffix(".0") for x in row]
            return "" if np.isnan(row).all() else items[0] if len(row) == 1 else str(items)

        texts = self.texts or [""] * len(self.numbers)
        return [text or spell(row) for text, row in zip(texts, self.numbers, strict=True)]


def read_cells(group: h5py.Group, nodes: int, columns: list[Json]) -> list[Cells]:
    ends = np.cumsum([column["width"] for column in columns])
    matrix = read_matrix(group, nodes, ends[-1])
    texts = group["text"][()].tobytes().decode().split("\0")[:-1] if "text" in group else []
    step = len(texts) // nodes
    places = iter(range(step))
    return [
        Cells(numbers, texts[next(places) :: step] if column.get("text") else None)
        for column, numbers in zip(columns, np.split(matrix, ends[:-1], axis=1), strict=True)
    ]


def items_of(text: str, separator: str) -> list[str]:
    if text[:1] + text[-1:] in ("[]", "{}", "()"):
        text, separator = text[1:-1], "," if "," in text else " "
    items = (item.strip(" '\"") for item in text.split(separator))
    return [re.sub(r"^(-?\d+)\.0*$", r"\1", item) for item in items if item]


def parse(text: str, encoding: Json) -> list[float]:
    if text.lower() in MISSING or text == "[]":
        return [np.nan] * encoding.get("size", 1)
    if encoding.get("flag") and not NUMBER.fullmatch(text):
        return [BOOLEANS.get(text.lower(), np.nan)]
    if encoding["kind"] == "time":
        time = datetime.fromisoformat(text)
        return [time.replace(tzinfo=time.tzinfo or UTC, microsecond=0).timestamp()]
    items = [item.lower() for item in items_of(text, ",")]
    return [np.nan if item in MISSING else float(BOOLEANS.get(item, item)) for item in items]


def encode_numbers(cells: Cells, encoding: Json) -> np.ndarray:
    if encoding["kind"] == "time" or cells.texts or cells.numbers.shape[1] != encoding["size"]:
        raw = np.array([parse(text, encoding) for text in cells.spelled()])
    else:
        raw = cells.numbers
    is_gap = np.isnan(raw)
    values = np.where(is_gap, encoding["fills"], raw) if is_gap.any() else raw.copy()
    for i, scale in enumerate(encoding.get("scales", [])):
        if scale["from"]:
            values[:, i] = np.interp(values[:, i], scale["from"], scale["to"])
    parts = [values]
    if encoding.get("marks_gaps"):
        parts.append(is_gap.any(axis=1, keepdims=True))
    # 1 January 1970 was a Thursday, and Monday is 0.
    for part, seconds, offset, period in [("hour", 3600, 0, 24), ("weekday", 86400, 3, 7)]:
        if encoding.get(part):
            angle = 2 * np.pi * ((np.nan_to_num(raw) // seconds + offset) % period) / period
            parts += [np.where(is_gap, 0, np.sin(angle)), np.where(is_gap, 0, np.cos(angle))]
    return np.hstack(parts)


def encode_tokens(cells: Cells, encoding: Json) -> np.ndarray:
    numbers = {token: number for number, token in enumerate(encoding["tokens"])}
    own, base = encoding["own"], encoding["base"]
    features = np.zeros((len(cells.numbers), own + 2 * base))
    for row, text in zip(features, cells.spelled(), strict=True):
        tokens = [text]
        if encoding["kind"] == "list":
            tokens = items_of(text, encoding["separator"])
        elif encoding["kind"] == "words":
            words = text.encode().lower().split()
            tokens = [word.decode().strip(string.punctuation) for word in words]
        for token in tokens:
            number = numbers.get(token, numbers.get("") if token.lower() in MISSING else None)
            if number is not None and number < own:
                row[number] = 1
            elif number is not None:
                row[[own + (number - own) % base, own + base + (number - own) // base]] = 1
    if "scales" not in encoding:
        return features
    (scale,), (fill,) = encoding["scales"], encoding["fills"]
    values = [float(text) if NUMBER.fullmatch(text) else fill for text in cells.spelled()]
    return np.column_stack([features, np.interp(values, scale["from"], scale["to"])])


def match(wanted: list[Json], stored: list[Json], cells: list[Cells]) -> list[Cells | None]:
    """Returns the graph's cells for each of the model's columns."""
    if wanted[0]["name"] and stored[0]["name"]:
        by_name = {column["name"].lower(): own for column, own in zip(stored, cells, strict=True)}
        return [by_name.get(column["name"].lower()) for column in wanted]
    if len(wanted) == len(stored):
        return list(cells)
    matrix = np.hstack([own.numbers for own in cells])
    ends = np.cumsum([column["width"] for column in wanted])
    return [Cells(numbers) for numbers in np.split(matrix, ends[:-1], axis=1)]


def encode_features(graph_path: str, model_path: str | None = None) -> dict[str, np.ndarray]:
    """Returns each type's features. Without a model, it uses the graph's own encodings."""
    result = {}
    with h5py.File(graph_path) as graph, h5py.File(model_path or graph_path) as model:
        given, trained = (json.loads(f.attrs["metadata"])["graph"]["types"] for f in (graph, model))
        for t, kind in enumerate(given):
            if not trained[t]["features"] or not kind["nodes"]:
                continue
            array = f"inputs/type{t}/columns" if model_path else f"nodes/{t}/columns"
            wanted = read_columns(model, array, trained[t]["features"])
            stored = read_columns(graph, f"nodes/{t}/columns", kind["features"])
            cells = read_cells(graph[f"nodes/{t}"], kind["nodes"], stored)
            parts = []
            for encoding, own in zip(wanted, match(wanted, stored, cells), strict=True):
                if encoding["kind"] == "none":
                    continue
                if own is None:
                    raise ValueError(f"{graph_path}: lacks the column {encoding['name']!r}")
                encode = encode_tokens if "tokens" in encoding else encode_numbers
                parts.append(encode(own, encoding).astype(np.float32))
            result[kind["name"]] = np.hstack(parts)
    return result


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    np.savez(sys.argv[3], **encode_features(sys.argv[2], sys.argv[1]))
