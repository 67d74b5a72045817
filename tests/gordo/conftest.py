"""Gordo's own recorded project, moved in as a user would move it: imported, trained and served."""

import json
from pathlib import Path

import pandas as pd
import pytest
import yaml

from tests.product.running import serving, tagwatch

VECTORS = Path(__file__).parents[1] / "golden" / "vectors"
TOKEN = "the-fleets-token"


def case(name):
    return json.loads((VECTORS / f"{name}.json").read_text())


def table(frame):
    return pd.DataFrame(frame["data"], pd.to_datetime(frame["index"]).rename("time"), frame["columns"])


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    folder, machines = tmp_path_factory.mktemp("gordo"), []
    for name in ("diff-smm", "diff-target-tags"):
        recorded = case(name)
        pd.concat([table(recorded["training_frame"]), table(recorded["scoring_frame"])]).to_csv(
            folder / f"{name}.csv"
        )
        (machine,) = recorded["config"]["machines"]
        machine["dataset"]["data_provider"]["file_path"] = f"{name}.csv"
        # Gordo also trains on the bin in which the period ends.
        machine["dataset"]["train_end_date"] = "2020-01-02T16:30:00+00:00"
        machines.append(machine)
    (folder / "project.yaml").write_text(yaml.safe_dump({"machines": machines}))
    (folder / "fleet.yaml").write_text(
        tagwatch("import-gordo", "project.yaml", "--fleet", "demo", cwd=folder).stdout
    )
    trained = tagwatch("train", "fleet.yaml", "--store", "store", cwd=folder)
    assert trained.returncode == 0, trained.stderr
    return folder


@pytest.fixture(scope="session")
def address(project):
    with serving("serve", "--store", project / "store", TAGWATCH_TOKEN=TOKEN) as served_at:
        yield served_at
