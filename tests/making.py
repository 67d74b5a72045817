"""Small machines and frames for tests."""

import numpy as np

from tagwatch.frame import SECOND, Frame
from tagwatch.spec import resolve
from tagwatch.training.models import train_model

START = 1_767_225_600 * SECOND  # 2026-01-01
STEP = 600 * SECOND


def machine(tags, name="pump", **fields):
    return resolve(
        {"metadata": {"name": name}, "spec": {"source": {"path": "rows.csv"}, "tags": list(tags), **fields}}
    )


def frame(values, tags=None, time=None, running=None):
    values = np.asarray(values, dtype=float).reshape(len(values), -1)
    rows, width = values.shape
    time = START + STEP * np.arange(rows) if time is None else time
    running = np.ones(rows, bool) if running is None else running
    return Frame(time, tuple(tags or (f"t{n}" for n in range(width))), values, running)


def text_frame(cells, numbers=None, **more):
    rows, numbers = len(cells), numbers or {}
    text = {name: np.array(column, dtype=object) for name, column in {"code": cells, **more}.items()}
    values = np.array(list(numbers.values()), dtype=float).reshape(len(numbers), rows).T
    return Frame(START + STEP * np.arange(rows), tuple(numbers), values, np.ones(rows, bool), text)


def coupled(rows, tags, seed=0):
    """Tags that follow two load cycles, far from zero and at very different scales."""
    random = np.random.default_rng(seed)
    row = np.arange(rows)[:, None]
    loads = np.sin(2 * np.pi * row / np.array([67, 143]) + random.uniform(0, 6, 2))
    mixed = np.tanh(loads @ random.uniform(0.4, 0.9, (2, tags)) * random.choice([-1, 1], tags))
    scale = 10.0 ** (np.arange(tags) % 4 - 1)
    return (mixed + random.normal(0, 0.02, (rows, tags)) + 20) * scale


def trained(rows, **fields):
    return train_model(machine(rows.text.keys() - {"batch"} or rows.tags, **fields), rows)
