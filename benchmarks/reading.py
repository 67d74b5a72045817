"""Reading and resampling a wide CSV, beside `pandas.read_csv` and `resample`. Each runs as a whole process.

python -m benchmarks.reading [MEGABYTES]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

TAGS = [f"tag-{number:02}" for number in range(20)]

WRITE = f"""
import sys, numpy as np, pyarrow as pa, pyarrow.csv
random, rows, first = np.random.default_rng(0), 100_000, 1_700_000_000
with open(sys.argv[1], "wb") as file:
    while file.tell() < int(sys.argv[2]) * 10**6:
        columns = {{tag: random.normal(10.0 ** (n % 4), 3, rows).round(4) for n, tag in enumerate({TAGS})}}
        table = pa.table({{"time": np.arange(first, first + rows).astype("datetime64[s]"), **columns}})
        pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=not file.tell()))
        first += rows
"""
TAGWATCH = f"""
import sys, pathlib, numpy as np
from tagwatch import data
from tagwatch.spec import resolve
path = pathlib.Path(sys.argv[1])
spec = {{"tags": {TAGS}, "resolution": "10m", "source": {{"path": path.name}}}}
machine = resolve({{"metadata": {{"name": "pump"}}, "spec": spec}})
prepared = data.read_training(machine, data.open_source(machine.source, data.Access(path.parent)), None, None)
np.save(sys.argv[2], prepared.frame.values)
"""
PANDAS = """
import sys, numpy as np, pandas as pd
np.save(sys.argv[2], pd.read_csv(sys.argv[1], index_col="time", parse_dates=True).resample("10min").mean().to_numpy())
"""
COMPARE = "import sys, numpy as np; np.testing.assert_allclose(*map(np.load, sys.argv[1:]), rtol=1e-9)"


def run(program: str, *arguments: object) -> tuple[float, float]:
    """CPU seconds and peak megabytes. This process imports nothing large, since a child starts at its size."""
    process = subprocess.Popen([sys.executable, "-c", program, *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        raise SystemExit("a step of the benchmark failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(megabytes: int = 1000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        export, ours, theirs = (Path(folder, name) for name in ("wide.csv", "ours.npy", "theirs.npy"))
        run(WRITE, export, megabytes)
        our_cpu, our_memory = run(TAGWATCH, export, ours)
        their_cpu, their_memory = run(PANDAS, export, theirs)
        run(COMPARE, ours, theirs)
    print(f"A wide CSV of {megabytes:,} MB, 20 tags at 1 Hz, into 10-minute means (both give the same rows)")
    print(f"  CPU     Tagwatch {our_cpu:6.1f} s   pandas {their_cpu:6.1f} s   {their_cpu / our_cpu:.1f}x")
    print(
        f"  memory  Tagwatch {our_memory:6.0f} MB  pandas {their_memory:6.0f} MB  {their_memory / our_memory:.1f}x"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
