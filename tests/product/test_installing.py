"""Tagwatch installs from a wheel and from git, and its demo then runs with the checkout out of reach."""

import shutil
import site
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from tests.product.running import serving

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True, **options
    ).stdout


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_demo_runs_from_a_new_environment(tmp_path, way):
    if way == "git" and not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("this is not a git checkout")
    python = tmp_path / "env" / "bin" / "python"
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    package = f"git+file://{ROOT}"
    if way == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("tagwatch-*.whl")
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", package)
    # The dependencies are borrowed, to save a gigabyte. Our editable install does not come along.
    packages = Path(run(python, "-c", "import site; print(site.getsitepackages()[0])").strip())
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    assert run(python, "-c", "import tagwatch; print(tagwatch.__file__)", cwd=tmp_path).startswith(
        str(packages)
    )

    with serving("demo", command=[python.with_name("tagwatch")], cwd=tmp_path) as address:
        deadline = time.monotonic() + 60
        while not httpx.get(f"{address}/v1/machines/pump-3").json()["alarmSince"]:
            assert time.monotonic() < deadline
            time.sleep(0.2)
        assert "<b>bearing temperature</b>" in httpx.get(f"{address}/machines/pump-3").text
        assert httpx.get(f"{address}/static/style.css").status_code == 200
