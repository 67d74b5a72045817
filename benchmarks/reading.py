"""Reading and resampling a wide CSV, beside `pandas.read_csv` and `resample`. Each runs as a whole process.

python -m benchmarks.reading [MEGABYTES]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import run, show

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
rows = pd.read_csv(sys.argv[1], index_col="time", parse_dates=True)
np.save(sys.argv[2], rows.resample("10min").mean().to_numpy())
"""


def main(megabytes: int = 1000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        export, our_rows, their_rows = (Path(folder, name) for name in ("wide.csv", "ours.npy", "theirs.npy"))
        run([sys.executable, "-c", WRITE, export, megabytes])
        ours = run([sys.executable, "-c", TAGWATCH, export, our_rows])
        theirs = run([sys.executable, "-c", PANDAS, export, their_rows])
        np.testing.assert_allclose(np.load(our_rows), np.load(their_rows), rtol=1e-9)
    show(
        f"A wide CSV of {megabytes:,} MB, 20 tags at 1 Hz, into 10-minute means",
        "Tagwatch",
        "pandas",
        "Ratio",
    )
    show(*["---"] * 4)
    show("CPU", f"{ours.cpu:.1f} s", f"{theirs.cpu:.1f} s", f"{theirs.cpu / ours.cpu:.1f}")
    show(
        "Peak memory",
        f"{ours.megabytes:,.0f} MB",
        f"{theirs.megabytes:,.0f} MB",
        f"{theirs.megabytes / ours.megabytes:.1f}",
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
