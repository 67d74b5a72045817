"""Run by gordo-client's own Python: what a Gordo user does, printed as JSON."""

import json
import sys

import pandas as pd
import requests
from gordo_client import Client

port, token = sys.argv[1:]
session = requests.Session()
session.headers["Authorization"] = f"Bearer {token}"
found = {}
for parquet in (False, True):
    client = Client(
        "demo",
        "127.0.0.1",
        int(port),
        "http",
        session=session,
        use_parquet=parquet,
        all_columns=True,
        n_retries=0,
    )
    results = client.predict(pd.Timestamp("2020-01-02T16:30:00Z"), pd.Timestamp("2020-01-03T00:20:01Z"))
    found["parquet" if parquet else "json"] = {
        name: {"errors": errors, "confidence": rows["total-anomaly-confidence"].to_numpy().ravel().tolist()}
        for name, rows, errors in results
    }
found["revisions"] = client.get_revisions()
found["machines"] = client.get_machine_names()
found["offsets"] = [each.build_metadata.model.model_offset for each in client.get_metadata().values()]
print(json.dumps(found))
