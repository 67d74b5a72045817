"""Runs the benchmarks named, or else all that need no cluster. docs/benchmarks.md says what each measures."""

import subprocess
import sys

ALL = (
    "training",
    "optimiser_step",
    "serving",
    "detectors",
    "commands",
    "sources",
    "reading",
    "live",
    "accuracy",
)

failed = []
for name in sys.argv[1:] or ALL:
    print(f"\n## {name}\n", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
