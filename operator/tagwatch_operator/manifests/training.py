"""A Fleet's training Jobs."""

from tagwatch_operator.manifests import pods
from tagwatch_operator.resources import (
    JOB,
    REVISIONS_ANNOTATION,
    TEMPLATE_ANNOTATION,
    Json,
    child,
    child_name,
    digest,
    labels,
)

_RESOURCES = {"requests": {"cpu": "500m", "memory": "1Gi"}, "limits": {"memory": "4Gi"}}
_KEEP_LOGS_SECONDS = 3600


def job(site: pods.Site, slot: int, revisions: list[str]) -> Json:
    labelled = site.spec.training.labels | labels(site.name, "trainer")
    name = child_name(site.name, "train", slot)
    manifest = child(JOB, site.resource, name, labelled, spec=_spec(site, revisions))
    manifest["metadata"]["annotations"] = {
        REVISIONS_ANNOTATION: " ".join(revisions),
        TEMPLATE_ANNOTATION: template_digest(site),
    }
    return manifest


def template_digest(site: pods.Site) -> str:
    """Changes with all that could let a Job start where an earlier one could not."""
    return digest(_spec(site, []))


def _spec(site: pods.Site, revisions: list[str]) -> Json:
    job_uid = {"fieldRef": {"fieldPath": "metadata.labels['batch.kubernetes.io/controller-uid']"}}
    container = {
        "args": ["train", *revisions],
        "env": [{"name": "TAGWATCH_JOB", "valueFrom": job_uid}],
        "resources": _RESOURCES,
    }
    told = {key: value for key, value in site.spec.document().items() if key in ("sources", "store")}
    return {
        # The operator retries, in smaller groups. Only an eviction is left to the Job.
        "backoffLimit": 0,
        "podFailurePolicy": {
            "rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]
        },
        "activeDeadlineSeconds": max(int(site.spec.training.timeout.seconds), 1),
        "ttlSecondsAfterFinished": _KEEP_LOGS_SECONDS,
        "template": pods.template(
            site, "trainer", site.spec.training, told, container, restartPolicy="Never"
        ),
    }
