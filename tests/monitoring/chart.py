import json
import subprocess
from pathlib import Path

import yaml

from tests.tools import HELM, conda_bin

ROOT = Path(__file__).parents[2]


def render(helm=3, namespaces=(), **monitoring):
    """The chart's monitoring objects, by kind."""
    command = [
        conda_bin(HELM[helm]) / "helm",
        "template",
        "tagwatch",
        ROOT / "charts" / "tagwatch",
        "-n",
        "system",
    ]
    values = json.dumps({"monitoring": monitoring, "namespaces": namespaces})
    command += ["--values", "-", "--show-only", "templates/monitoring.yaml"]
    ran = subprocess.run(command, input=values, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return {document["kind"]: document for document in yaml.safe_load_all(ran.stdout) if document}
