"""How a Machine's labels are named on its metrics. The server and the operator must agree."""

import re
from collections.abc import Iterable, Mapping

# Tagwatch's own labels, and those that Prometheus sets.
_TAKEN = frozenset(
    {"fleet", "fleet_namespace", "machine", "tag", "state", "revision", "le", "quantile"}
    | {"job", "instance", "namespace", "pod", "container", "endpoint", "service", "alertname", "severity"}
)


def label_name(key: str) -> str:
    """`example.com/site` becomes `example_com_site`, and `machine` becomes `label_machine`."""
    name = re.sub(r"\W", "_", key, flags=re.ASCII)
    return name if name[:1].isalpha() and name not in _TAKEN else f"label_{name}"


def copied_labels(keys: Iterable[str], labels: Mapping[str, str]) -> dict[str, str]:
    """The labels that a Fleet's `metricLabels` put on one machine's metrics."""
    return {label_name(key): labels[key] for key in keys if key in labels}
