"""Runs in a pod: posts rows to a Service until /tmp/stop appears, then prints how each request ended."""

import json
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import httpx

url, token, body = sys.argv[1:]
results = []


def post(keep_alive):
    limits = httpx.Limits(max_keepalive_connections=1 if keep_alive else 0)
    with httpx.Client(headers={"Authorization": f"Bearer {token}"}, limits=limits, timeout=20) as client:
        while not Path("/tmp/stop").exists():
            try:
                reply = client.post(url, json=json.loads(body))
                results.append(
                    reply.headers["revision"] if reply.is_success else f"failed: {reply.status_code}"
                )
            except Exception as error:
                results.append(f"failed: {error!r}")
            time.sleep(0.02)


threads = [threading.Thread(target=post, args=(keep_alive,)) for keep_alive in (True, False)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(json.dumps(Counter(results)))
