"""Generates the log of ranking.py: Criteo-like rows with a second label and a history."""

from pathlib import Path

import numpy as np
from click_rows import FIELDS, NUMBERS, Rows, load

HISTORY_LENGTH = 30
# The third categorical column has millions of values, and stands for the item.
ITEM = 2


def extra_columns(rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns each row's purchase, the rows whose items make its history, and that one's length."""
    random, count = np.random.default_rng(0), len(rows.labels)
    purchases = rows.labels * (random.random(count) < 0.3)
    earlier = random.integers(count, size=(count, HISTORY_LENGTH))
    return purchases, earlier, random.integers(1, HISTORY_LENGTH + 1, count)


def write_table(
    log: Path, table: Path, schema: Path, has_purchase: bool, has_history: bool
) -> None:
    """Writes the rows for Rondo, with a schema that gives it the peer's inputs."""
    purchases, earlier, lengths = extra_columns(load(log))
    lines = log.read_text().splitlines()
    items = np.array([line.split("\t")[1 + NUMBERS + ITEM] or "none" for line in lines])
    with table.open("w") as file:
        for i, line in enumerate(lines):
            purchase = [f"{purchases[i]:.0f}"] if has_purchase else []
            history = ["|".join(items[earlier[i, : lengths[i]]])] if has_history else []
            print(line, *purchase, *history, sep="\t", file=file)
    columns = ['name = "click", kind = "label"']
    columns += [f'name = "I{i}", kind = "numeric", encoding = "log1p"' for i in range(NUMBERS)]
    columns += [f'name = "C{i}", kind = "categorical"' for i in range(FIELDS)]
    columns += ['name = "purchase", kind = "label"'] * has_purchase
    columns += [f'name = "seen", kind = "multi-valued", history-of = "C{ITEM}"'] * has_history
    schema.write_text(
        "min-count = 1\ncolumns = [\n" + "".join(f"{{ {c} }},\n" for c in columns) + "]\n"
    )
