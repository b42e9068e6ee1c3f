"""Made-up tables and graphs with a known signal, and a way to run a script beside them."""

import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
from harness import ENVIRONMENT

QUICK = {"num_passes": 2, "threads": 1, "verbose": False}


def clicks(rows=4000, seed=0):
    random = np.random.default_rng(seed)
    user, price = random.integers(40, size=rows), random.lognormal(2, 1, rows).round(2)
    city = random.choice(["Oslo", "São Paulo", "Pune"], rows)
    interest = np.sin(user) * 2 + (city == "Oslo") - np.log(price) / 2
    click = (random.random(rows) < 1 / (1 + np.exp(-interest))).astype(int)
    return pd.DataFrame({"click": click, "user_id": user + 2**60, "city": city, "price": price})


def arrays(nodes=600):
    """Returns features, edges as (2, E) without repeats, and three classes."""
    random = np.random.default_rng(0)
    labels = np.arange(nodes) % 3
    features = (random.normal(size=(nodes, 6)) + np.eye(3, 6)[labels]).astype(np.float32)
    source, target = random.integers(nodes, size=(2, nodes * 6))
    target = np.where(random.random(len(source)) < 0.8, target - target % 3 + source % 3, target)
    return features, np.unique(np.sort([source, target], axis=0), axis=1), labels


def tables(nodes=600):
    """Returns the same graph with shuffled rows, and with words as ids and classes."""
    features, edges, labels = arrays(nodes)
    names = np.array([f"n{i}" for i in range(nodes)])
    table = pd.DataFrame(features).add_prefix("f")
    table = table.assign(id=names, label=np.array(["red", "green", "blue"])[labels])
    pairs = pd.DataFrame({"source": names[edges[0]], "target": names[edges[1]]})
    return table.sample(frac=1, random_state=0), pairs


def script(folder, text, launcher=(), python=sys.executable, code=0, env=None):
    """Runs Python code in a new process, with this module's names, and returns its result."""
    head = f"import sys; sys.path += {sys.path!r}\n" if python == sys.executable else ""
    (folder / "script.py").write_text(head + textwrap.dedent(text))
    result = subprocess.run(
        [*launcher, python, "-B", "script.py"],
        cwd=folder,
        env=ENVIRONMENT | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == code, result.stdout + result.stderr
    return result
