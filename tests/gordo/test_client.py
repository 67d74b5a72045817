"""The unmodified gordo-client, in an environment of its own."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from tests.gordo.conftest import TOKEN, case
from tests.tools import CACHE, conda_bin

# It needs pandas 1.5, which has no wheel for a newer Python, and imports what newer setuptools lack.
PYTHON, PACKAGES = "python=3.11", ("gordo-client==6.3.0", "gordo-core==0.3.6", "numpy<2", "setuptools<81")


@pytest.fixture(scope="module")
def client_python():
    environment = CACHE / "gordo-client-6.3.0"
    python, finished = environment / "bin" / "python", environment / ".installed"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{environment}.lock"):
        if not finished.exists():
            base = sys.executable if sys.version_info[:2] == (3, 11) else conda_bin(PYTHON) / "python"
            subprocess.run([base, "-m", "venv", "--clear", environment], check=True)
            subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", *PACKAGES], check=True)
            finished.touch()
    return python


def test_gordo_client_lists_reads_metadata_and_predicts_in_both_formats(client_python, address, project):
    command = [
        client_python,
        "-I",
        Path(__file__).parent / "client_session.py",
        address.rpartition(":")[2],
        TOKEN,
    ]
    ran = subprocess.run(command, cwd=project, capture_output=True, text=True, timeout=120)
    assert ran.returncode == 0, ran.stderr
    found = json.loads(ran.stdout)
    assert found["revisions"]["latest"] == "1"
    assert (found["machines"], found["offsets"]) == (["diff-smm", "diff-target-tags"], [0, 0])
    for name in found["machines"]:
        gordos = [row[-1] for row in case(name)["anomaly_frame"]["data"]]
        for form in ("json", "parquet"):
            assert found[form][name]["errors"] == []
            assert found[form][name]["confidence"][-len(gordos) :] == pytest.approx(gordos, rel=1e-6)
