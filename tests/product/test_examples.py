"""The examples and the getting-started page run as they are written."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import httpx

from tagwatch.spec.detectors import Detector
from tests.product.running import serving, tagwatch

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_every_detectors_example_trains_and_is_scored_live(tmp_path):
    assert {path.stem for path in (ROOT / "examples").glob("*.yaml")} == {"fleet", *Detector.choice}
    result = tagwatch("train", ROOT / "examples", "--store", tmp_path)
    assert (result.returncode, result.stdout.count(": trained")) == (0, len(Detector.choice))
    with serving("serve", "--store", tmp_path) as address:
        deadline = time.monotonic() + 60
        while not all(each["lastScored"] for each in httpx.get(f"{address}/v1/machines").json()["machines"]):
            assert time.monotonic() < deadline
            time.sleep(0.2)
        metrics = httpx.get(f"{address}/metrics").text
        for machine in httpx.get(f"{address}/v1/machines").json()["machines"]:
            assert f'tagwatch_alarm{{fleet="default",machine="{machine["name"]}"}}' in metrics
            assert "<svg" in httpx.get(f"{address}/machines/{machine['name']}").text


def test_getting_started_runs_as_written(tmp_path):
    page = "docs/getting-started.md"
    make_file, *python = blocks(page, "python")
    (tmp_path / "pump.yaml").write_text(blocks(page, "yaml")[0])
    commands = [
        line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("tagwatch ")
    ]
    script = "\n".join(line for line in commands if " serve " not in line)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([sys.executable, "-c", make_file], cwd=tmp_path, check=True)
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, check=True)
    printed = subprocess.run(
        [sys.executable, "-c", "\n".join(python)], cwd=tmp_path, check=True, capture_output=True
    )
    assert b"bearing temperature" in printed.stdout
    assert (tmp_path / "backtest.html").exists() and (tmp_path / "scored.csv").exists()


def test_every_link_in_the_docs_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in anchors, f"{page.name} links to {path}#{anchor}"
