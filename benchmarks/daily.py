#!/usr/bin/env python3
"""Compares daily warm starts with training afresh on all days so far, on a simulated log.

Each day brings new items, whose popularity then fades. A click depends on the user, the item and
the price, and with --tastes also on the user's taste for the item and its category. Both models of
a day are tested on the next day. All flags are the defaults. See docs/benchmarks.md.
"""

import argparse
import json
import tempfile
from pathlib import Path

import h5py
import numpy as np
from turns import rondo_alone

USERS, CATEGORIES, TASTES = 3000, 20, 3
NEW_ITEMS_A_DAY, EARLIER_DAYS, HALF_LIFE_DAYS, LIFE_DAYS = 100, 10, 3, 10


def write_days(folder: Path, days: int, rows: int, seed: int, has_tastes: bool) -> list[Path]:
    random = np.random.default_rng(seed)
    items = NEW_ITEMS_A_DAY * (EARLIER_DAYS + days)
    born = np.arange(items) // NEW_ITEMS_A_DAY - EARLIER_DAYS
    activity, appeal = random.lognormal(0, 1, USERS), random.lognormal(0, 1, items)
    user_bias, item_bias = random.normal(0, 0.7, USERS), random.normal(0, 0.7, items)
    category, price = random.integers(CATEGORIES, size=items), random.lognormal(2, 1, items)
    taste = random.normal(0, 0.6, (USERS, TASTES)) * has_tastes
    style = random.normal(0, 0.6, (CATEGORIES, TASTES))[category]
    style += random.normal(0, 0.3, (items, TASTES))
    paths = []
    for day in range(days):
        age = day - born
        shown = appeal * 0.5 ** (age / HALF_LIFE_DAYS) * ((age >= 0) & (age < LIFE_DAYS))
        user = random.choice(USERS, rows, p=activity / activity.sum())
        item = random.choice(items, rows, p=shown / shown.sum())
        paid = (price[item] * random.lognormal(0, 0.2, rows)).round(2)
        logit = user_bias[user] + item_bias[item] + (taste[user] * style[item]).sum(1)
        click = random.random(rows) < 1 / (1 + np.exp(0.5 + 0.3 * np.log(paid) - logit))
        lines = map("{:d},u{},i{},c{},{}\n".format, click, user, item, category[item], paid)
        paths.append(folder / f"day{day + 1:02}.csv")
        paths[-1].write_text("click,user,item,category,price\n" + "".join(lines))
    return paths


def train_and_test(run: Path, train: list[Path], test: Path, **flags: object) -> float:
    """Returns the test AUC."""
    names = " ".join(f"--train-data-path={path}" for path in train)
    rondo_alone(f"ctr train --overwrite {names}", model_output_dir=run, **flags)
    rondo_alone("ctr test", model_path=run, data_path=test, summary=run / "test.json")
    return float(json.loads((run / "test.json").read_text())["auc"])


def table_rows(run: Path) -> int:
    with h5py.File(max(run.glob("*.h5"))) as file:
        return len(file["model/embedding"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--rows", type=int, default=20_000, help="a day")
    parser.add_argument("--seed", type=int, default=0, help="of the log")
    parser.add_argument("--tastes", action="store_true", help="users differ in the items they like")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        days = write_days(folder, args.days + 1, args.rows, args.seed, args.tastes)
        print("| Day | Warm start | Afresh | Difference | Rows, warm | Rows, afresh |")
        print("|---" * 6 + "|")
        gaps = []
        for day in range(1, args.days + 1):
            start = {"warm_start": folder / f"run{day - 1}"} if day > 1 else {}
            warm = train_and_test(folder / f"run{day}", [days[day - 1]], days[day], **start)
            afresh = train_and_test(folder / "afresh", days[:day], days[day])
            gaps.append(warm - afresh)
            rows = [table_rows(folder / run) for run in (f"run{day}", "afresh")]
            print(
                f"| {day} | {warm:.4f} | {afresh:.4f} | {gaps[-1]:+.4f} | {rows[0]} | {rows[1]} |"
            )
        print(
            f"\nThe difference is {np.mean(gaps):+.4f} on average, and {min(gaps):+.4f} at worst."
        )


if __name__ == "__main__":
    main()
