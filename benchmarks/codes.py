"""Data for the sequence detector: made-up part codes, and the HDFS protocol."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import tagwatch

_NORMAL_TEST_BLOCKS = 553_366  # which the sample stands for


def part_codes(rows: int, distinct: int) -> list[str]:
    """Four-part codes, a few of them common and most of them rare, each of which occurs."""
    random = np.random.default_rng(0)
    catalogue: dict[str, None] = {}
    while len(catalogue) < distinct:
        parts = [
            [f"{letter}{number}" for number in (size * random.random(distinct) ** 3).astype(int)]
            for letter, size in zip("ABCD", (40, 200, 600, 1500), strict=True)
        ]
        catalogue |= dict.fromkeys(map(" ".join, zip(*parts, strict=True)))
    popularity = 1 / np.arange(10, distinct + 10)
    drawn = random.choice(distinct, rows - distinct, p=popularity / popularity.sum())
    codes = list(catalogue)
    return [codes[index] for index in random.permutation(np.append(drawn, np.arange(distinct)))]


def hdfs_f1(folder: Path, settings: dict[str, Any], seed: int) -> dict[str, float]:
    def blocks(name: str) -> pd.DataFrame:
        return pd.DataFrame(
            {"events": [line.split(",")[-1] for line in (folder / name).read_text().splitlines()]}
        )

    spec = {
        "tags": ["events"],
        "detector": {"sequence": settings},
        "training": {"seed": seed},
        "alarm": {"falseAlarmRate": 0.001},
    }
    model = tagwatch.train(blocks("hdfs_train"), spec)
    abnormal, normal = (
        model.score(blocks(name))["alarm"] for name in ("hdfs_test_abnormal", "hdfs_normal_sample")
    )
    found, false = abnormal.sum(), normal.mean() * _NORMAL_TEST_BLOCKS
    return {
        "f1": 2 * found / (found + len(abnormal) + false),
        "recall": abnormal.mean(),
        "far": normal.mean(),
    }
