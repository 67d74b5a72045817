import json
import re
import subprocess
from pathlib import Path

import yaml

from tests.servers import wait_for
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


def check_dashboard(prometheus, *, of_operator, **variables):
    """Every query about the operator's metrics, or else about the servers', returns data."""
    dashboard = json.loads(render(dashboard={"enabled": True})["ConfigMap"]["data"]["tagwatch.json"])
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    queries += [
        re.sub(r"label_values\((.*), \w+\)", r"\1", each["query"])
        for each in dashboard["templating"]["list"][1:]
    ]
    queries = [each for each in queries if bool(re.search("fleet_namespace|_operator_", each)) == of_operator]
    assert queries
    variables |= {"fleet": "default", "__rate_interval": "1m"}
    for query in queries:
        filled = re.sub(r"\$(\w+)", lambda match: variables[match[1]], query)

        def values(filled=filled):
            result = prometheus.post("/api/v1/query", data={"query": filled}).json()["data"]["result"]
            return [each for each in result if each["value"][1] != "NaN"]

        wait_for(values, seconds=30, failure=lambda filled=filled: filled)
