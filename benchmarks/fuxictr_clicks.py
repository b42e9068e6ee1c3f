"""Trains a Rondo recipe in FuxiCTR, as the baseline of recipes.py. Prints one line of JSON.

FuxiCTR's package on PyPI has the layers, the loader and the training loop, but not DeepFM or DCNv2,
so this file builds those two models. Encoding the rows is not timed.
"""

import argparse
import json
import resource
import tempfile
import time
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from fuxictr.features import FeatureMap
from fuxictr.pytorch import layers
from fuxictr.pytorch.dataloaders import RankDataLoader
from fuxictr.pytorch.models import BaseModel
from fuxictr.pytorch.torch_utils import seed_everything

NUMBERS, FIELDS = 13, 39
SPLITS = ["train", "valid", "test"]


class Model(BaseModel):  # type: ignore[misc, unused-ignore]
    def __init__(
        self, features: FeatureMap, recipe: dict[str, Any], folder: str, bf16: bool
    ) -> None:
        super().__init__(
            features,
            early_stop_patience=recipe["patience"],
            embedding_regularizer=recipe["embedding-l2"],
            reduce_lr_on_plateau="plateau-factor" in recipe,
            verbose=0,
            model_root=folder,
            metrics=["AUC"],
        )
        width, hidden = recipe["embedding-size"], recipe["hidden"]
        draw = f"partial(nn.init.normal_, std={recipe['embedding-deviation']})"
        self.bf16, self.is_deepfm = bf16, recipe["model"] == "deepfm"
        self.embed = layers.FeatureEmbedding(features, width, draw)
        self.deep = layers.MLP_Block(
            FIELDS * width,
            hidden,
            dropout_rates=recipe["dropout"],
            batch_norm=recipe.get("batch-norm", False),
        )
        if self.is_deepfm:
            self.shallow = layers.FactorizationMachine(features)
        else:
            self.shallow = layers.CrossNetV2(FIELDS * width, recipe["cross-layers"])
        self.output = torch.nn.Linear(hidden[-1] + (0 if self.is_deepfm else FIELDS * width), 1)
        self.compile(recipe["optimizer"], "binary_crossentropy", recipe["learning-rate"])
        self.reset_parameters()

    def forward(self, batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        inputs = self.get_inputs(batch)
        fields = self.embed(inputs)
        flat = fields.flatten(1)
        with torch.autocast("cpu", dtype=torch.bfloat16, enabled=self.bf16):
            if self.is_deepfm:
                logits = self.shallow(inputs, fields) + self.output(self.deep(flat))
            else:
                logits = self.output(torch.cat([self.shallow(flat), self.deep(flat)], dim=1))
        return {"y_pred": logits.float().sigmoid()}


def encode(data: Path, min_count: int, folder: str) -> FeatureMap:
    """Writes each split in FuxiCTR's format. Id 0 is padding, and rare tokens get the last id."""
    tables = {}
    for split in SPLITS:
        table = pd.read_csv(
            data / f"{split}.txt", sep="\t", header=None, dtype=str, na_filter=False
        )
        for column in range(1, 1 + NUMBERS):
            x = table[column].replace("", "0").astype(float)
            table[column] = np.where(x > 2, np.log(x.clip(lower=2)) ** 2, x).astype(int)
        tables[split] = table
    features = FeatureMap("clicks", folder)
    arrays = {split: {"label": tables[split][0].astype(int).to_numpy()} for split in SPLITS}
    for column in range(1, 1 + FIELDS):
        counts = tables["train"][column].value_counts()
        ids = {token: 1 + i for i, token in enumerate(counts.index[counts >= min_count])}
        size = len(ids) + 2
        spec = {"source": "", "type": "categorical", "padding_idx": 0, "vocab_size": size}
        features.features[f"f{column}"] = spec
        for split in SPLITS:
            arrays[split][f"f{column}"] = (
                tables[split][column].map(ids).fillna(size - 1).to_numpy(int)
            )
    for split in SPLITS:
        np.savez(Path(folder, split), **arrays[split])
    features.labels, features.num_fields = ["label"], FIELDS
    features.set_column_index()
    return features


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with train.txt, valid.txt and test.txt")
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--min-count", type=int, required=True)
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    recipe = tomllib.loads(args.config.read_text())
    torch.set_num_threads(args.threads)
    seed_everything(args.seed)
    with tempfile.TemporaryDirectory() as folder:
        features = encode(args.data, args.min_count, folder)
        loading = {f"{split}_data": f"{folder}/{split}.npz" for split in SPLITS}
        train, valid, test = RankDataLoader(
            features, batch_size=recipe["batch-size"], num_workers=0, **loading
        )
        model = Model(features, recipe, folder, args.precision == "bf16")
        Path(model.model_dir).mkdir()
        start = time.perf_counter()
        model.fit(train, recipe["num-passes"], valid, recipe.get("clip-norm", float("inf")))
        seconds = time.perf_counter() - start
        figures = {"seconds": seconds, "examples": (model._epoch_index + 1) * train.num_samples}
        figures["peak_rss_mib"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(json.dumps(figures | {"auc": model.evaluate(test)["AUC"]}))


if __name__ == "__main__":
    main()
