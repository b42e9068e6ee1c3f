"""A made-up log with several targets and a history, and the models that train on it."""

import csv

import numpy as np

ITEM_BIAS, USER_BIAS = np.random.default_rng(99).normal(size=(2, 1000))
BOTH = {"label_column": "click,buy"}
ALL = {"label_column": "click,minutes,shelf,buy", "sequence_column": "seen=item"}
# Each has the flags that only its own run needs.
MODELS = {
    "finalmlp": {"label_column": "share", "hidden": "8,4"},
    "dcnv3": {"label_column": "shelf", "cross_layers": 2},
    "din": {"label_column": "rating", "sequence_column": "seen=item", "hidden": "8,4"},
    "mmoe": ALL | {"hidden": "8,4", "experts": 2, "target_weights": "1,0.5,2,1"},
    "ple": BOTH | {"hidden": "6,5,4", "batch_norm": True},
    "esmm": BOTH | {"hidden": "8,4"},
}
ITEMS = range(30)
LABELS = ["click", "buy", "rating", "minutes", "shelf", "share"]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def make_log(rows, seed=0, items=ITEMS):
    """Returns the columns by name. `buy` is known only after a click, and is NaN otherwise."""
    random = np.random.default_rng(seed)
    user, item = random.integers(30, size=rows), random.choice(items, rows)
    liking = USER_BIAS[user] + ITEM_BIAS[item]
    click = random.random(rows) < sigmoid(liking)
    buy = random.random(rows) < sigmoid(2 * ITEM_BIAS[item + 500])
    seen = (random.choice(items, count) for count in random.integers(5, size=rows))
    return {
        "user": [f"u{value}" for value in user],
        "item": [f"i{value}" for value in item],
        "price": random.lognormal(size=rows).round(2),
        "seen": ["|".join(f"i{value}" for value in values) for values in seen],
        "click": click.astype(int),
        "buy": np.where(click, buy, np.nan),
        "rating": (1000 + 10 * liking + random.normal(0, 5, rows)).round(1),
        "minutes": (random.exponential(size=rows) * np.exp(liking)).round(2),
        "shelf": np.array(["low", "middle", "top"])[np.digitize(liking, [-0.6, 0.6])],
        "share": sigmoid(liking).round(3),
    }


def save(path, columns, labels=LABELS):
    """Writes the columns, with only these of the labels."""
    names = [name for name in columns if name in labels or name not in LABELS]
    cells = (["" if cell != cell else cell for cell in columns[name]] for name in names)
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([names, *zip(*cells, strict=True)])
    return path


def flags_for(model, folder, rows=600):
    """Writes a log for one of `MODELS`, and returns the flags that train on it."""
    flags = MODELS[model] | {"model": model, "embedding_size": 3, "batch_size": 100}
    labels = flags["label_column"].split(",")
    return flags | {"train_data_path": save(folder / "log.csv", make_log(rows), labels)}


def read_csv(path):
    with open(path, newline="") as file:
        names, *rows = csv.reader(file)
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))


def auc_of(scores, labels):
    above = scores[labels == 1][:, None] - scores[labels == 0]
    return ((above > 0) + (above == 0) / 2).mean()
