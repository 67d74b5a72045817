"""Runs the real `tagwatch` command, as a user would."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

import pandas as pd
import yaml

from tests import making

COMMAND = [sys.executable, "-m", "tagwatch"]
TAGS = ["flow", "head", "motor current"]


def tagwatch(*arguments, cwd=None):
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, timeout=300
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert "Warning" not in result.stderr, result.stderr
    return result


@contextmanager
def serving(*arguments, command=COMMAND, cwd=None, **environment):
    """Yields the address of `tagwatch serve` or `tagwatch demo`, on a free loopback port."""
    with subprocess.Popen(
        [*command, *map(str, arguments), "--port", "0"],
        stdout=subprocess.PIPE,
        text=True,
        cwd=cwd,
        env=os.environ | environment,
    ) as process:
        try:
            for line in process.stdout:
                if address := re.search(r"http://\S+(?=/)", line):
                    yield address[0]
                    break
            else:
                raise AssertionError(f"the server ended with {process.wait()}")
        finally:
            process.terminate()
        assert process.wait(30) == 0


def readings(rows=1200, tags=TAGS, end=None):
    end = end or pd.Timestamp("2026-03-01", tz="UTC")
    time = pd.date_range(end=end, periods=rows, freq="10min", name="time")
    return pd.DataFrame(making.coupled(rows, len(tags)), index=time, columns=tags)


def machine_yaml(name, path="pump.csv", **spec):
    spec = {"source": {"path": path}, "tags": TAGS, "detector": {"linear": {}}} | spec
    document = {
        "apiVersion": "tagwatch.dev/v1alpha1",
        "kind": "Machine",
        "metadata": {"name": name},
        "spec": spec,
    }
    return "---\n" + yaml.safe_dump(document)
