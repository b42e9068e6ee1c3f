"""Trains a click model on a pandas frame, and then tests, uses, saves and loads it."""

import tempfile

import numpy as np
import pandas as pd

import rondo

# In these made-up rows, a click depends on the user, the item and the price.
random = np.random.default_rng(0)
user, item = random.integers(300, size=(2, 30_000))
price = random.lognormal(2, 1, len(user)).round(2)
interest = random.normal(size=300)[user] + random.normal(size=300)[item] - np.log(price) / 2
clicked = random.random(len(user)) < 1 / (1 + np.exp(-interest))
log = pd.DataFrame({"user_id": user, "item_id": item, "price": price, "click": clicked})
earlier, later = log[:25_000], log[25_000:]

model = rondo.ctr.train(earlier, label_column="click")
print("AUC:", model.test(later)["auc"])
print("Three rows:", model.predict(later[:3]))

with tempfile.TemporaryDirectory() as folder:
    model.save(folder)
    print("One row:", rondo.load(folder).predict({"user_id": 7, "item_id": 42, "price": 9.5}))
