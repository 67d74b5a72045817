"""A Fleet's servers: their Deployment, Service, disruption budget and token."""

from tagwatch_operator.manifests import pods
from tagwatch_operator.resources import (
    BUDGET,
    DEPLOYMENT,
    HTTP_PORT,
    METRICS_PORT,
    SECRET,
    SERVICE,
    Json,
    child,
    child_name,
    labels,
    selector,
)

_RESOURCES = {"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"memory": "2Gi"}}
_PORTS = {"http": HTTP_PORT, "metrics": METRICS_PORT}


def token_secret(site: pods.Site, token: str) -> Json:
    labelled = labels(site.name, "server")
    return child(SECRET, site.resource, site.token_secret, labelled, stringData={"token": token})


def deployment(site: pods.Site) -> Json:
    serving = site.spec.serving
    container = {
        "args": ["serve"],
        "ports": [{"name": name, "containerPort": port} for name, port in _PORTS.items()],
        "resources": _RESOURCES,
        "startupProbe": _probe("/readyz", period=1, failures=600),
        "readinessProbe": _probe("/readyz", period=5, failures=3),
        "livenessProbe": _probe("/healthz", period=10, failures=6),
    }
    told = {
        key: value for key, value in site.spec.document().items() if key in ("sources", "store", "defaults")
    }
    told["serving"] = {"metricLabels": serving.metric_labels}
    own = {"matchLabels": selector(site.name, "server")}
    spread = {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": own,
    }
    spec = {
        "replicas": serving.replicas,
        "revisionHistoryLimit": 2,
        "selector": own,
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
        "template": pods.template(
            site, "server", serving, told, container, topologySpreadConstraints=[spread]
        ),
    }
    labelled = serving.labels | labels(site.name, "server")
    return child(DEPLOYMENT, site.resource, child_name(site.name, "server"), labelled, spec=spec)


def service(site: pods.Site) -> Json:
    ports = [{"name": name, "port": port, "targetPort": name} for name, port in _PORTS.items()]
    spec = {"selector": selector(site.name, "server"), "ports": ports}
    return child(SERVICE, site.resource, child_name(site.name), labels(site.name, "server"), spec=spec)


def url(site: pods.Site) -> str:
    return f"http://{child_name(site.name)}.{site.namespace}.svc:{HTTP_PORT}"


def wants_budget(site: pods.Site) -> bool:
    """A lone server, or servers tied to one node, would block that node's drain for ever."""
    return site.spec.serving.replicas > 1 and not site.one_node


def budget(site: pods.Site) -> Json:
    spec = {
        "maxUnavailable": 1,
        "selector": {"matchLabels": selector(site.name, "server")},
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
    }
    return child(
        BUDGET, site.resource, child_name(site.name, "server"), labels(site.name, "server"), spec=spec
    )


def _probe(path: str, *, period: int, failures: int) -> Json:
    return {
        "httpGet": {"path": path, "port": "metrics"},
        "periodSeconds": period,
        "timeoutSeconds": 5,
        "failureThreshold": failures,
    }
